"""Native calls with malformed names, arguments, fragments or bodies."""

import json

from tests.data.variants.common import (
    ADA,
    BO,
    FEEDBACK,
    GOLD,
    NO_EXECUTION,
    SEVEN,
    SHIP,
    TAGGED_ORDER,
    TEA,
    TIME,
    build_note_call,
    format_arguments,
    format_hermes,
    format_json,
    split_text,
)
from tests.support.loopback import (
    ScriptedResponse,
    build_call_fragment,
    build_chunk,
    build_completion,
    build_raw_stream,
    build_stream,
    build_tool_call,
)

# Native calls: a name, the arguments as sent, and what must happen.
NATIVE_CASES = [
    ("get_time", " \n", [TIME]),
    ("get_time", "null", [TIME]),
    ("get_time", "[]", [TIME]),
    ("get_time", '""', [TIME]),
    ("get_time", '{"": {}}', [TIME]),
    ("get_time", "{}{}", [TIME]),
    ("get_time", "{", FEEDBACK),
    ("get_orders", "", FEEDBACK),
    ("get_orders", f"```json\n{format_arguments(ADA)}\n```", [ADA]),
    ("get_orders", f"{format_arguments(ADA)}\n</tool_call>", [ADA]),
    ("get_orders", f"Here you go: {format_arguments(ADA)}", [ADA]),
    ("get_orders", f"{format_arguments(ADA)} I will now check the orders.", [ADA]),
    ("get_orders", format_arguments(ADA) + "}", [ADA]),
    ("get_orders", format_arguments(ADA) + '""', [ADA]),
    ("get_orders", format_arguments(ADA) * 2, [ADA]),
    ("get_orders", f"[{format_arguments(ADA)}]", [ADA]),
    ("get_orders", f"[{format_arguments(ADA)}, {format_arguments(BO)}]", FEEDBACK),
    ("get_orders", format_json(ADA), [ADA]),
    ("get_orders", f'{{"properties": {format_arguments(ADA)}}}', [ADA]),
    ("get_orders", '{\\"user\\": \\"ada\\"}', [ADA]),
    ("get_orders", '{\\n  "user": "ada"\\n}', [ADA]),
    ("get_orders", "{“user”: “ada”}", [ADA]),
    ("get_orders", 'user="ada"', FEEDBACK),
    ("get_orders", '{"user": "ada" // the customer\n}', [ADA]),
    ("get_orders", '{"user": "ada", "user": "bo"}', FEEDBACK),
    ("get_orders", '{"user": null}', FEEDBACK),
    ("get_orders", '{"user": "ada"', FEEDBACK),
    ("get_orders", json.dumps(json.dumps(format_arguments(ADA))), [ADA]),
    ("get_user_info", '{"user_id": 7.0, "special": null}', [SEVEN]),
    ("get_user_info", '{"user_id": 7.5}', FEEDBACK),
    ("get_user_info", '{"user_id": true}', FEEDBACK),
    ("get_user_info", '{"user_id": "seven"}', FEEDBACK),
    ("get_user_info", '{"user_id": 9007199254740993}', [("get_user_info", {"user_id": 9007199254740993})]),
    ("get_user_info", "{'user_id': 7, 'special': None}", [SEVEN]),
    ("calculate_bucks", '{"tier": "gold", "points": 1,200}', FEEDBACK),
    ("ship", json.dumps({"order_id": "41", "address": json.dumps(SHIP[1]["address"])}), [SHIP]),
    ("ship", '{"order_id": 41, "address": {"street": "1 Example Way"}}', FEEDBACK),
    ("place_order", """{"user": "ada", "products": "['tea', 'jam']"}""", [TEA]),
    ("place_order", '{"user": "ada", "products": "tea, jam"}', FEEDBACK),
    ("place_order", '{"user": "ada", "products": ["tea", ...]}', FEEDBACK),
    ("place_order", '{"user": "ada"}{"products": ["tea"]}', FEEDBACK),
    ("place_order", format_arguments(TEA) + '{"user": "bo", "prod', FEEDBACK),
    ("write_note", '{"title": "T", "body": "B", "pinned": "true"}', [build_note_call("B", pinned=True)]),
    ("write_note", '{"title": "T", "body": "it\\\'s"}', [build_note_call("it's")]),
    ("write_note", """{'title': 'T', 'body': "it's None, True"}""", [build_note_call("it's None, True")]),
    ("write_note", '{"title": "null", "body": "C:\\\\new // x"}', [build_note_call("C:\\new // x", "null")]),
    ("write_note", '{"title": "T", "body": "\\ud83c\\udf75"}', [build_note_call("🍵")]),
    ("write_note", '{"title": "T", "body": "B"}, "pinned": true}', FEEDBACK),
    (" get_orders\n", format_arguments(ADA), [ADA]),
    ("default_api.get_orders", format_arguments(ADA), [ADA]),
    ("default_api:get_orders", format_arguments(ADA), [ADA]),
    ("functions.get_orders:0", format_arguments(ADA), [ADA]),
    ("functions/get_orders", format_arguments(ADA), [ADA]),
    ("get_ordersget_orders", format_arguments(ADA), [ADA]),
    ("get-orders", format_arguments(ADA), [ADA]),
    ("getOrders", format_arguments(ADA), [ADA]),
    ("get_time()", "{}", [TIME]),
    ("assistant<|channel|>commentary to=functions.get_orders", format_arguments(ADA), [ADA]),
    (f"get_orders {format_arguments(ADA)}", "", [ADA]),
    ('get_orders(user="ada")', "{}", [ADA]),
    ("get_orderscommentary", format_arguments(ADA), [ADA]),
    ("get_orders_json", format_arguments(ADA), FEEDBACK),
    ("get_order", format_arguments(ADA), FEEDBACK),
    ("get_ordersget_time", format_arguments(ADA), FEEDBACK),
    ("", format_arguments(ADA), FEEDBACK),
    (
        "parallel",
        f'{{"tool_uses": [{{"recipient_name": "functions.get_orders", "parameters": {format_arguments(ADA)}}}]}}',
        [ADA],
    ),
]


def build_first_fragment(call, index=0, id="a", arguments=None):
    return build_call_fragment(format_arguments(call) if arguments is None else arguments, index, id, call[0])


def build_argument_fragments(call, index=0, id=None, name=None):
    return [build_call_fragment(fragment, index, id, name) for fragment in split_text(format_arguments(call))]


DONE = "data: [DONE]\n\n"
STREAM_CASES = {
    "no index, in fragments": (
        build_stream(
            build_first_fragment(ADA, None, arguments=""),
            *build_argument_fragments(ADA, None),
            build_first_fragment(BO, None, "b", ""),
            *build_argument_fragments(BO, None),
        ),
        [ADA, BO],
    ),
    "no index and no id": (
        build_stream(build_first_fragment(ADA, None, None), build_first_fragment(BO, None, None)),
        [ADA, BO],
    ),
    "index 0 and one id": (build_stream(build_first_fragment(ADA), build_first_fragment(GOLD)), [ADA, GOLD]),
    "index 0, no id, no arguments first": (
        build_stream(build_first_fragment(TIME, 0, "", ""), build_first_fragment(ADA, 0, "")),
        [TIME, ADA],
    ),
    "index -1": (build_stream(build_first_fragment(ADA, -1, arguments=""), *build_argument_fragments(ADA, -1)), [ADA]),
    "index rises with each fragment": (
        build_stream(
            build_first_fragment(ADA, arguments=""),
            *(build_call_fragment(fragment, n + 1) for n, fragment in enumerate(split_text(format_arguments(ADA)))),
        ),
        [ADA],
    ),
    "second call opens at index 0, goes on at 1": (
        build_stream(build_first_fragment(ADA), build_first_fragment(BO, 0, "b", ""), *build_argument_fragments(BO, 1)),
        [ADA, BO],
    ),
    "interleaved by id alone": (
        build_stream(
            build_first_fragment(ADA, 0, "a", ""),
            build_first_fragment(BO, 0, "b", ""),
            *build_argument_fragments(ADA, 0, "a"),
            *build_argument_fragments(BO, 0, "b"),
        ),
        [ADA, BO],
    ),
    "name comes last": (
        build_stream(*build_argument_fragments(ADA, 0, "a"), build_call_fragment("", name="get_orders")),
        [ADA],
    ),
    "id comes late": (
        build_stream(build_first_fragment(ADA, id=None, arguments=""), *build_argument_fragments(ADA, 0, "a")),
        [ADA],
    ),
    "blank name and id": (
        build_stream(build_first_fragment(ADA, arguments=""), *build_argument_fragments(ADA, 0, "", "")),
        [ADA],
    ),
    "new id and the name on each fragment": (
        build_stream(
            *(
                build_first_fragment(TEA, 0, f"c{n}", fragment)
                for n, fragment in enumerate(split_text(format_arguments(TEA)))
            )
        ),
        [TEA],
    ),
    "name grows": (build_stream(build_call_fragment("", 0, "a", "get_"), build_first_fragment(ADA)), [ADA]),
    "sent again at the end": (
        build_stream(
            build_first_fragment(TEA, arguments=""), *build_argument_fragments(TEA), build_first_fragment(TEA)
        ),
        [TEA],
    ),
    "placeholder last": (build_stream(build_first_fragment(ADA), build_call_fragment("{}")), [ADA]),
    "object arguments": (build_stream(build_first_fragment(ADA, arguments={}), build_call_fragment(ADA[1])), [ADA]),
    "two equal orders": (build_stream(build_first_fragment(TEA), build_first_fragment(TEA, 1, "b")), [TEA]),
    "finish after each call": (
        build_raw_stream(
            build_chunk(build_first_fragment(ADA), "tool_calls"),
            build_chunk(build_first_fragment(BO, 1, "b"), "tool_calls"),
            DONE,
        ),
        [ADA, BO],
    ),
    "no finish reason": (build_raw_stream(build_chunk(build_first_fragment(ADA)), DONE), [ADA]),
    "no DONE, no last blank line": (
        build_raw_stream(build_chunk(build_first_fragment(ADA)), build_chunk({}, "tool_calls").strip()),
        [ADA],
    ),
    "BOM, events and nulls": (
        build_raw_stream(
            "\ufeff" + build_chunk(build_first_fragment(ADA)),
            "event: ping\ndata: {}\n\n",
            build_chunk(None),
            build_chunk({}, "tool_calls"),
            DONE,
        ),
        [ADA],
    ),
    "single line breaks": (
        build_raw_stream(build_chunk(build_first_fragment(ADA))[:-1], build_chunk({}, "tool_calls")[:-1], DONE),
        [ADA],
    ),
    "legacy function_call": (
        build_stream(
            {"function_call": {"name": "get_orders"}}, {"function_call": {"arguments": format_arguments(ADA)}}
        ),
        [ADA],
    ),
    "as text and native": (build_stream(*split_text(TAGGED_ORDER), build_first_fragment(TEA)), [TEA]),
    "draft in the reasoning field": (build_stream({"reasoning_content": TAGGED_ORDER}, "Which tea?"), NO_EXECUTION),
    "only reasoning": (build_stream({"reasoning": TAGGED_ORDER}), NO_EXECUTION),
    "thinking part": (
        build_stream(
            {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": TAGGED_ORDER}]}]},
            format_hermes(ADA),
        ),
        [ADA],
    ),
    "cut after the name": (build_raw_stream(build_chunk(build_first_fragment(TIME, arguments=""))), NO_EXECUTION),
    "limit after the name": (build_stream(build_first_fragment(TIME, arguments=""), finish="length"), NO_EXECUTION),
    "error after a whole call": (
        build_raw_stream(build_chunk(build_first_fragment(TEA)), 'data: {"error": "boom"}\n\n', DONE),
        NO_EXECUTION,
    ),
    "finish reason error": (build_stream(build_first_fragment(TEA), finish="error"), NO_EXECUTION),
    "filtered": (build_stream(build_first_fragment(TEA), finish="content_filter"), NO_EXECUTION),
    "a lost event": (
        build_raw_stream(
            build_chunk(build_first_fragment(TEA, arguments=format_arguments(TEA)[:-9])),
            'data: {"choi\n\n',
            build_chunk(build_call_fragment("]}"), "stop"),
            DONE,
        ),
        NO_EXECUTION,
    ),
    "text cut with the stream": (build_raw_stream(build_chunk({"content": TAGGED_ORDER[:-13]})), NO_EXECUTION),
}


def build_body(finish="tool_calls", **fields):
    return {"choices": [{"message": fields, "finish_reason": finish}]}


BODY_CASES = {
    "no function wrapper": (build_body(tool_calls=[{"name": "get_orders", "arguments": ADA[1]}]), [ADA]),
    "one call, not a list": (build_body(tool_calls=build_tool_call(*ADA)), [ADA]),
    "numeric id": (build_body(tool_calls=[build_tool_call(*ADA, id=1), build_tool_call(*BO, id=None)]), [ADA, BO]),
    "no arguments key": (build_body(tool_calls=[{"id": "a", "function": {"name": "get_time"}}]), [TIME]),
    "legacy and new": (
        build_body(tool_calls=[build_tool_call(*TEA)], function_call=build_tool_call(*TEA)["function"]),
        [TEA],
    ),
    "name only in the id": (build_body(tool_calls=[build_tool_call("", ADA[1], id="functions.get_orders:0")]), [ADA]),
    "text, then the call, as two choices": (
        {
            "choices": [
                *build_body(content="Looking.")["choices"],
                *build_body(tool_calls=[build_tool_call(*ADA)])["choices"],
            ]
        },
        [ADA],
    ),
    "a good call and an unknown one": (
        build_body(tool_calls=[build_tool_call(*ADA), build_tool_call("nope", {}, id="b")]),
        [ADA],
    ),
    "other text call beside a native one": (
        build_body(content=TAGGED_ORDER, tool_calls=[build_tool_call(*ADA)]),
        [ADA, TEA],
    ),
    "no choices": ({"choices": []}, NO_EXECUTION),
    "null message": ({"choices": [{"message": None}]}, NO_EXECUTION),
    "a web page": (ScriptedResponse("<html>Bad gateway</html>", headers={"content-type": "text/html"}), NO_EXECUTION),
    "blank lines first": (
        ScriptedResponse("\n\n \n" + json.dumps(build_completion(calls=[build_tool_call(*ADA)]))),
        [ADA],
    ),
    "a stream, unasked": (build_stream(build_first_fragment(ADA)), [ADA]),
    "a bad call is explained": (build_body(tool_calls=[build_tool_call("get_orders", '"ada"')]), FEEDBACK),
}
