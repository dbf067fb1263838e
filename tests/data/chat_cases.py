"""Native calls as compatible servers and gateways are reported to send them.

Each of `CHAT_CASES` is the expected calls and a response. The expected results are model-labelled.
"""

import json

from tests.support.loopback import (
    build_call_fragment,
    build_chunk,
    build_completion,
    build_raw_stream,
    build_stream,
    build_tool_call,
)

AL = '{"user": "Al"}'
BO = '{"user": "Bo"}'
HEAD = '{"user": '
TAIL = '"Al"}'
ORDERS = "get_orders"
ONE_CALL = [(ORDERS, {"user": "Al"})]
TIME_CALL = [("get_time", {})]
TWO_CALLS = [*ONE_CALL, (ORDERS, {"user": "Bo"})]
DONE = "data: [DONE]\n\n"
CALL_CHUNK = build_chunk(build_call_fragment(AL, 0, "a", ORDERS))


def build_choice(index, delta, finish=None, **extra):
    return {"choices": [{"index": index, "delta": delta, "finish_reason": finish, **extra}]}


def merge_choices(*responses):
    return {"choices": [response["choices"][0] | {"index": index} for index, response in enumerate(responses)]}


_FRAGMENT_CASES = {
    "no index, fragments": (
        TWO_CALLS,
        build_call_fragment(HEAD, None, "a", ORDERS),
        build_call_fragment(TAIL, None),
        build_call_fragment("", None, "b", ORDERS),
        build_call_fragment(BO, None),
    ),
    "no index, interleaved by id": (
        TWO_CALLS,
        *(
            build_call_fragment(HEAD, None, "a", ORDERS),
            build_call_fragment(HEAD, None, "b", ORDERS),
            build_call_fragment(TAIL, None, "a"),
            build_call_fragment('"Bo"}', None, "b"),
        ),
    ),
    "no index, no id": (
        TWO_CALLS,
        build_call_fragment(AL, None, "", ORDERS),
        build_call_fragment(BO, None, "", ORDERS),
    ),
    "one index, no id, heads apart": (
        TWO_CALLS,
        build_call_fragment("", 0, "", ORDERS),
        build_call_fragment(AL),
        build_call_fragment("", 0, "", ORDERS),
        build_call_fragment(BO),
    ),
    "one index, one id, two names": (
        ONE_CALL + TIME_CALL,
        build_call_fragment(AL, 0, "a", ORDERS),
        build_call_fragment("{}", 0, "a", "get_time"),
    ),
    "one index, no arguments first": (
        TIME_CALL + ONE_CALL,
        build_call_fragment("", 0, "a", "get_time"),
        build_call_fragment(AL, 0, "b", ORDERS),
    ),
    "one index, equal calls": (
        ONE_CALL + ONE_CALL,
        build_call_fragment(AL, 0, "a", ORDERS),
        build_call_fragment(AL, 0, "b", ORDERS),
    ),
    "one id, two indexes": (
        TWO_CALLS,
        build_call_fragment(HEAD, 0, "a", ORDERS),
        build_call_fragment(HEAD, 1, "a", ORDERS),
        build_call_fragment(TAIL, 0, "a"),
        build_call_fragment('"Bo"}', 1, "a"),
    ),
    "head on the old index": (
        TWO_CALLS,
        build_call_fragment(AL, 0, "a", ORDERS),
        build_call_fragment(HEAD, 0, "b", ORDERS),
        build_call_fragment('"Bo"}', 1),
    ),
    "head on the old index, whole tail": (
        TWO_CALLS,
        build_call_fragment(AL, 0, "a", ORDERS),
        build_call_fragment("", 0, "b", ORDERS),
        build_call_fragment(BO, 1),
    ),
    "index counts fragments": (
        ONE_CALL,
        build_call_fragment("", 0, "a", ORDERS),
        build_call_fragment(HEAD, 1),
        build_call_fragment('"A', 2),
        build_call_fragment('l"}', 3),
    ),
    "index counts, name repeats": (
        ONE_CALL,
        build_call_fragment("", 0, "a", ORDERS),
        build_call_fragment(HEAD, 1, "a", ORDERS),
        build_call_fragment(TAIL, 2, "a", ORDERS),
    ),
    "index counts, id changes": (
        ONE_CALL,
        build_call_fragment("", 0, "a", ORDERS),
        build_call_fragment(HEAD, 1, "b"),
        build_call_fragment(TAIL, 2, "c"),
    ),
    "index negative": (ONE_CALL, build_call_fragment(HEAD, -1, "a", ORDERS), build_call_fragment(TAIL, -1)),
    "index only on the head": (
        TWO_CALLS,
        build_call_fragment("", 0, "a", ORDERS),
        build_call_fragment(AL, None),
        build_call_fragment("", 1, "b", ORDERS),
        build_call_fragment(BO, None),
    ),
    "index missing on the head": (
        TWO_CALLS,
        build_call_fragment("", None, "a", ORDERS),
        build_call_fragment(AL, 0),
        build_call_fragment("", None, "b", ORDERS),
        build_call_fragment(BO, 1),
    ),
    "tails all on index 0": (
        TWO_CALLS,
        build_call_fragment("", 0, "a", ORDERS),
        build_call_fragment(AL, 0),
        build_call_fragment("", 1, "b", ORDERS),
        build_call_fragment(HEAD, 0),
        build_call_fragment('"Bo"}', 0),
    ),
    "name last": (
        ONE_CALL,
        build_call_fragment(HEAD, 0, "a"),
        build_call_fragment(TAIL),
        build_call_fragment("", 0, None, ORDERS),
    ),
    "name last, twice": (
        TWO_CALLS,
        build_call_fragment(AL, 0, "a"),
        build_call_fragment("", 0, None, ORDERS),
        build_call_fragment(BO, 1, "b"),
        build_call_fragment("", 1, None, ORDERS),
    ),
    "summary with a new id": (
        ONE_CALL,
        build_call_fragment(HEAD, 0, "a", ORDERS),
        build_call_fragment(TAIL),
        build_call_fragment(AL, 0, "b", ORDERS),
    ),
    "summary encoded twice": (
        ONE_CALL,
        build_call_fragment(HEAD, 0, "a", ORDERS),
        build_call_fragment(TAIL, 0, "a"),
        build_call_fragment(json.dumps(AL), 0, "a", ORDERS),
    ),
    "summary, no id ever": (
        ONE_CALL,
        build_call_fragment(HEAD, 0, None, ORDERS),
        build_call_fragment(TAIL),
        build_call_fragment('{"user":"Al"}', 0, None, ORDERS),
    ),
    "equal calls, both in pieces": (
        ONE_CALL + ONE_CALL,
        build_call_fragment(HEAD, 0, "a", ORDERS),
        build_call_fragment(TAIL),
        build_call_fragment(HEAD, 0, "b", ORDERS),
        build_call_fragment(TAIL),
    ),
    "equal calls, no id": (
        ONE_CALL + ONE_CALL,
        build_call_fragment(AL, 0, None, ORDERS),
        build_call_fragment(AL, 1, None, ORDERS),
    ),
    "revised under one id": ([], build_call_fragment(AL, 0, "a", ORDERS), build_call_fragment(BO, 0, "a", ORDERS)),
    "two calls, new id and name each time": (
        TWO_CALLS,
        *(
            build_call_fragment(text, 0, id, ORDERS)
            for text, id in zip((HEAD, TAIL, "", HEAD, '"Bo"}'), "abcde", strict=True)
        ),
    ),
    "id last": (
        TWO_CALLS,
        build_call_fragment("", 0, None, ORDERS),
        build_call_fragment(AL, 0, "a"),
        build_call_fragment(BO, 0, "b", ORDERS),
    ),
    "name grows": (
        ONE_CALL,
        build_call_fragment("", 0, "a", "get"),
        build_call_fragment("", 0, "a", ORDERS),
        build_call_fragment(AL),
    ),
    "name once more at the end": (
        TIME_CALL,
        build_call_fragment("{}", 0, "", "get_time"),
        build_call_fragment("", 0, "", "get_time"),
    ),
    "new id and name each time": (
        TIME_CALL,
        *(build_call_fragment(text, 0, id, "get_time") for text, id in zip(("", "{}", ""), "abc", strict=True)),
    ),
    "blank strings in fragments": (
        ONE_CALL,
        build_call_fragment(HEAD, 0, "a", ORDERS),
        build_call_fragment(TAIL, 0, "", ""),
    ),
    "an empty extra entry": (
        ONE_CALL,
        build_call_fragment(AL, 0, "a", ORDERS),
        build_call_fragment("", 1, "", ""),
        {"tool_calls": [None, {}]},
    ),
    "whole call again": (
        ONE_CALL,
        build_call_fragment(HEAD, 0, "a", ORDERS),
        build_call_fragment(TAIL),
        build_call_fragment(AL, 0, "a", ORDERS),
    ),
    "whole call again, respaced": (
        ONE_CALL,
        build_call_fragment(AL, 0, "a", ORDERS),
        build_call_fragment('{"user":"Al"}', 1, "a", ORDERS),
    ),
    "whole call again, no id": (
        ONE_CALL,
        build_call_fragment(HEAD, 0, "a", ORDERS),
        build_call_fragment(TAIL),
        build_call_fragment('{"user":"Al"}', 0, None, ORDERS),
    ),
    "start, then everything": (ONE_CALL, build_call_fragment(HEAD, 0, "a", ORDERS), build_call_fragment(AL)),
    "placeholder, then cumulative": (
        ONE_CALL,
        build_call_fragment("{}", 0, "a", ORDERS),
        build_call_fragment(HEAD),
        build_call_fragment(AL),
    ),
    "placeholder last": (ONE_CALL, build_call_fragment(AL, 0, "a", ORDERS), build_call_fragment("{}")),
    "null for arguments": (
        ONE_CALL,
        build_call_fragment(None, 0, "a", ORDERS),
        build_call_fragment(AL),
        build_call_fragment(None),
    ),
    "object for arguments": (ONE_CALL, build_call_fragment({}, 0, "a", ORDERS), build_call_fragment({"user": "Al"})),
    "half an emoji each": (
        [(ORDERS, {"user": "🍕"})],
        build_call_fragment(HEAD + '"\ud83c', 0, "a", ORDERS),
        build_call_fragment('\udf55"}'),
    ),
    "an escape cut in two": (
        [(ORDERS, {"user": '"}é'})],
        build_call_fragment(HEAD + '"\\', 0, "a", ORDERS),
        build_call_fragment('"}'),
        build_call_fragment("\\u00"),
        build_call_fragment('e9"}'),
    ),
    "two legacy calls": (
        TIME_CALL + ONE_CALL,
        *({"function_call": build_tool_call(*c)["function"]} for c in TIME_CALL + ONE_CALL),
    ),
    "legacy copy": (
        ONE_CALL,
        {"function_call": {"name": ORDERS, "arguments": AL}},
        build_call_fragment(AL, 0, "a", ORDERS),
    ),
    "text between fragments": (
        ONE_CALL,
        build_call_fragment(HEAD, 0, "a", ORDERS),
        "Looking.",
        build_call_fragment(TAIL),
    ),
    "revised arguments": ([], build_call_fragment(AL, 0, "a", ORDERS), build_call_fragment(BO)),
    "a lost fragment": ([], build_call_fragment(HEAD, 0, "a", ORDERS), build_call_fragment('l"}')),
    "no name at all": ([], build_call_fragment(AL, 0, "a")),
    "call in the reasoning": ([], {"reasoning_content": '<tool_call>{"name": "get_time"}</tool_call>'}),
}
CHAT_CASES = {name: (calls, build_stream(*deltas)) for name, (calls, *deltas) in _FRAGMENT_CASES.items()} | {
    "finish before the arguments": (
        ONE_CALL,
        build_raw_stream(
            build_choice(0, build_call_fragment("", 0, "a", ORDERS), "tool_calls"),
            build_choice(0, build_call_fragment(AL)),
            DONE,
        ),
    ),
    "blank finish reasons": (
        ONE_CALL,
        build_raw_stream(
            build_choice(0, build_call_fragment(HEAD, 0, "a", ORDERS), ""),
            build_choice(0, build_call_fragment(TAIL), ""),
            DONE,
        ),
    ),
    "no [DONE]": (ONE_CALL, build_raw_stream(CALL_CHUNK, build_choice(0, None, "tool_calls"))),
    "usage is the only end": (
        ONE_CALL,
        build_raw_stream(CALL_CHUNK, {"choices": [], "usage": {"prompt_tokens": "many"}}),
    ),
    "final message repeats": (
        ONE_CALL,
        build_raw_stream(CALL_CHUNK, build_completion(calls=[build_tool_call(ORDERS, AL, "b")]), DONE),
    ),
    "call only in the final message": (
        ONE_CALL,
        build_raw_stream(build_chunk({"content": "Hm."}), build_completion("Hm.", [build_tool_call(ORDERS, AL)])),
    ),
    "choice index counts": (
        ONE_CALL,
        build_raw_stream(
            build_choice(0, build_call_fragment(HEAD, 0, "a", ORDERS)),
            build_choice(1, build_call_fragment(TAIL)),
            build_choice(2, {}, "stop"),
        ),
    ),
    "choice index counts calls": (
        TWO_CALLS,
        build_raw_stream(
            build_choice(1, build_call_fragment(AL, 0, "a", ORDERS)),
            build_choice(2, build_call_fragment(BO, 1, "b", ORDERS)),
            DONE,
        ),
    ),
    "a second candidate": (
        ONE_CALL,
        build_raw_stream(
            CALL_CHUNK,
            build_choice(1, build_call_fragment("", 0, "b", ORDERS)),
            build_choice(1, build_call_fragment(BO)),
            DONE,
        ),
    ),
    "two whole candidates": (
        ONE_CALL,
        merge_choices(*(build_completion(calls=[build_tool_call(ORDERS, entry)]) for entry in (AL, BO))),
    ),
    "text and call as choices": (
        ONE_CALL,
        merge_choices(
            build_completion("Hm.", finish="tool_calls"), build_completion(calls=[build_tool_call(ORDERS, AL)])
        ),
    ),
    "keep-alives": (
        ONE_CALL,
        build_raw_stream("\ufeffdata:\n\n", "event: ping\ndata: ping\n\n", "data: null\n\n", CALL_CHUNK, DONE),
    ),
    "data twice": (ONE_CALL, build_raw_stream("data: " + CALL_CHUNK, "data: " + DONE)),
    "one event on many lines": (
        ONE_CALL,
        build_raw_stream(CALL_CHUNK.replace('"delta"', '\n: note\ndata: "delta"'), DONE),
    ),
    "no blank lines": (ONE_CALL, build_raw_stream(CALL_CHUNK[:-1], DONE[:-2])),
    "bare lines of JSON": (ONE_CALL, build_raw_stream(CALL_CHUNK[6:-1], build_chunk({}, "stop")[6:-1])),
    "JSON sent as a stream": (
        ONE_CALL,
        build_raw_stream(json.dumps(build_completion(calls=[build_tool_call(ORDERS, AL)]), indent=1)),
    ),
    "a call after [DONE]": (
        ONE_CALL,
        build_raw_stream(CALL_CHUNK + DONE + build_chunk(build_call_fragment(BO, 1, "b", ORDERS))),
    ),
    "no end at all": ([], build_raw_stream(CALL_CHUNK)),
    "a broken event": (
        [],
        build_raw_stream(
            build_chunk(build_call_fragment(HEAD + '"A', 0, "a", ORDERS)),
            'data: ents":"b"}}]}\n\n',
            build_chunk(build_call_fragment('l"}')),
            DONE,
        ),
    ),
    "event: error": ([], build_raw_stream(CALL_CHUNK, 'event: error\ndata: {"message": "lost"}\n\n', DONE)),
    "error: field": ([], build_raw_stream(CALL_CHUNK, 'error: {"code": 500, "message": "lost"}\n\n', DONE)),
    "error as words": ([], build_raw_stream(CALL_CHUNK, "data: Internal Server Error\n\n", DONE)),
    "error in a list": ([], build_raw_stream(CALL_CHUNK, [{"error": {"code": 503}}], DONE)),
    "error in a choice": ([], build_raw_stream(CALL_CHUNK, build_choice(0, {}, error={"code": 502}), DONE)),
    "error from Groq": ([], build_raw_stream(CALL_CHUNK, {"x_groq": {"error": "over capacity"}}, DONE)),
    "finish is an error": ([], build_raw_stream(CALL_CHUNK, build_choice(0, {}, "network_error"), DONE)),
    "finish is malformed": ([], build_raw_stream(CALL_CHUNK, build_choice(0, {}, "MALFORMED_FUNCTION_CALL"), DONE)),
    "length under tool_calls": (
        [],
        build_raw_stream(CALL_CHUNK, build_choice(0, {}, "tool_calls", native_finish_reason="length"), DONE),
    ),
    "length, then stop": ([], build_raw_stream(CALL_CHUNK, build_chunk({}, "length"), build_chunk({}, "stop"), DONE)),
    "length, brackets closed": ([], build_completion(calls=[build_tool_call(ORDERS, AL)], finish="length")),
    "length in a number": (
        [],
        build_completion(calls=[build_tool_call("get_user_info", "user_id=78")], finish="MAX_TOKENS"),
    ),
    "length in the second call": (
        ONE_CALL,
        build_completion(calls=[build_tool_call(ORDERS, AL), build_tool_call(ORDERS, HEAD, "b")], finish="length"),
    ),
    "one entry, not a list": (ONE_CALL, build_completion(tool_calls=build_tool_call(ORDERS, AL))),
    "a list as text": (ONE_CALL, build_completion(tool_calls=json.dumps([build_tool_call(ORDERS, AL)]))),
    "flat entry": (ONE_CALL, build_completion(calls=[{"id": 7, "name": ORDERS, "args": {"user": "Al"}}])),
    "arguments beside function": (ONE_CALL, build_completion(calls=[{"function": {"name": ORDERS}, "arguments": AL}])),
    "fragments left apart": (
        ONE_CALL,
        build_completion(
            calls=[build_tool_call(ORDERS, ""), build_tool_call("", HEAD, ""), build_tool_call("", TAIL, "")]
        ),
    ),
    "one call listed twice": (ONE_CALL, build_completion(calls=[build_tool_call(ORDERS, AL)] * 2)),
    "name only in the id": (ONE_CALL, build_completion(calls=[build_tool_call("", AL, "functions.get_orders:0")])),
    "tool_use part": (
        ONE_CALL,
        build_completion([{"type": "tool_use", "id": "a", "name": ORDERS, "input": {"user": "Al"}}]),
    ),
    "empty legacy field": (
        ONE_CALL,
        build_completion(calls=[build_tool_call(ORDERS, AL)], function_call={"name": "", "arguments": ""}),
    ),
    "NaN in an object": (
        [],
        build_completion(calls=[{"name": "get_user_info", "args": {"user_id": 1, "special": float("nan")}}]),
    ),
}
_NAME_AND_ARGUMENT_CASES = [
    *[
        (ONE_CALL, name, AL)
        for name in (" get_orders\n", "`get_orders`", "functions.get_orders:0", "function=get_orders>")
    ],
    *[
        (ONE_CALL, name, AL)
        for name in ("Get_Orders", "get_orders.call", "get_ordersget_orders", "get_orders()", "get_orders\n</function")
    ],
    *[(ONE_CALL, name, "") for name in (f"get_orders{AL}", f"get_orders({AL})", f"get_orders {AL}")],
    *[(ONE_CALL, name, {"name": ORDERS, "arguments": {"user": "Al"}}) for name in (ORDERS, "tool_call", "")],
    (ONE_CALL, f'{{"name": "get_orders", "arguments": {AL}}}', "{}"),
    (ONE_CALL, ORDERS, {"parameters": AL}),
    (ONE_CALL, ORDERS, {"type": "object", "properties": {"user": "Al"}}),
    ([], ORDERS, {"type": "object", "properties": {"user": {"type": "string"}}}),
    (ONE_CALL, ORDERS, {ORDERS: {"user": "Al"}}),
    (ONE_CALL, ORDERS, f"```json\n{AL}\n```"),
    (TIME_CALL, "get_time", {"": {}}),
    ([], "get_order", AL),
    ([], 'get_time(zone="UTC")', ""),
    ([], "get_orders_v2", AL),
    ([], "get_timeget_orders", "{}" + AL),
    ([], f"get_orders{AL}", BO),
    ([], 'get_time<|message|>{"zone": "UTC"}', ""),
    ([], "delete_all", {"name": ORDERS, "arguments": {"user": "Al"}}),
    ([], "get_time", {"name": ORDERS, "arguments": {}}),
    ([], ORDERS, {"arguments": {"user": "Al"}, "user": "Bo"}),
    ([], ORDERS, '{"user": "Al", "user": "Bo"}'),
    ([], ORDERS, '{"user": "Al"'),
    ([], ORDERS, "Al"),
]
for calls, name, arguments in _NAME_AND_ARGUMENT_CASES:
    call = build_tool_call(name, arguments)
    CHAT_CASES[f"whole {name} {arguments}"] = calls, build_completion(calls=[call])
    CHAT_CASES[f"streamed {name} {arguments}"] = (
        calls,
        build_stream(build_call_fragment("", 0, "a", name), *map(build_call_fragment, call["function"]["arguments"])),
    )
