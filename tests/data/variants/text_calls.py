"""Calls written as text, in each dialect."""

import json

from tests.data.variants.common import (
    ADA,
    ANSWER,
    BO,
    FEEDBACK,
    GOLD,
    NO_EXECUTION,
    PYTHONIC,
    SEVEN,
    SHIP,
    TAGGED_ORDER,
    TEA,
    TIME,
    build_note_call,
    build_search_call,
    format_arguments,
    format_deepseek,
    format_function_tag,
    format_harmony,
    format_hermes,
    format_json,
    format_kimi,
    format_xml,
)
from tests.data.variants.prose import FOLLOW_UPS, LEAD_INS, PLAIN_TEXTS, QUOTED_CALL_TEXTS

TEXT_CASES = {
    **{f"lead-in {lead!r}": (lead + TAGGED_ORDER, [TEA]) for lead in LEAD_INS},
    **{f"follow-up {after!r}": (TAGGED_ORDER + after, [TEA]) for after in FOLLOW_UPS},
    **{f"quoted {number} {text[:25]!r}": (text, ANSWER) for number, text in enumerate(QUOTED_CALL_TEXTS)},
    **{f"ordinary {number} {text[:25]!r}": (text, ANSWER) for number, text in enumerate(PLAIN_TEXTS)},
    "an example, then a real call": (
        f"Like this:\n```\n{PYTHONIC}\n```\nNow the look-up.\n{format_hermes(ADA)}",
        [ADA],
    ),
    "presented, one after another": (f"Najpierw Ada:\n{format_hermes(ADA)}\nPotem Bo:\n{format_hermes(BO)}", [ADA, BO]),
    "presented, as needed": (
        f"To answer this I need the orders:\n{format_hermes(ADA)}\nThen I can add them up.",
        [ADA],
    ),
    "presented, with intent": (f"Let me order:\n{TAGGED_ORDER}\nIt is on its way.", [TEA]),
    "presented, with a yes": (f"Sure, here is the call:\n{TAGGED_ORDER}\nAnything else?", [TEA]),
    "presented, then waiting": (f"Your order:\n{TAGGED_ORDER}\nOne moment.", [TEA]),
    "after the model's own header": (f"<|im_start|>assistant\n{TAGGED_ORDER}", [TEA]),
    "prose between calls": (f"First:\n{format_hermes(ADA)}\nAnd then:\n{format_hermes(BO)}", [ADA, BO]),
    "a short word between calls": (f"{format_function_tag(ADA)} and {format_function_tag(BO)}", [ADA, BO]),
    "built-in, no tag": ('brave_search.call(query="tea")', [build_search_call("tea")]),
    "built-in, quotes": ('<|python_tag|>brave_search.call(query="a \\"b\\", (c)")', [build_search_call('a "b", (c)')]),
    "built-in, after prose": (
        "Searching.<|python_tag|>brave_search.call(query='tea')<|eot_id|>",
        [build_search_call("tea")],
    ),
    "built-in, not offered": ('<|python_tag|>wolfram_alpha.call(query="2^10")<|eom_id|>', FEEDBACK),
    "code, no interpreter": ("<|python_tag|>import os\nprint(os.getcwd())<|eom_id|>", FEEDBACK),
    "llama json, typed": (
        '<|python_tag|>{"type": "function", "name": "get_user_info", "parameters": {"user_id": "7"}}<|eom_id|>',
        [SEVEN],
    ),
    "llama json, no tag": (f"{format_json(ADA, 'parameters')}; {format_json(BO, 'parameters')}<|eot_id|>", [ADA, BO]),
    "llama json, semicolon": (
        "<|python_tag|>" + format_json(build_note_call("a}; {b"), "parameters"),
        [build_note_call("a}; {b")],
    ),
    "llama 4": (f"<|python_start|>[{PYTHONIC}]<|python_end|><|eot|>", [TEA]),
    "pythonic, tagged": ("<|python_tag|>[get_time(), get_orders(user='ada')]<|eot_id|>", [TIME, ADA]),
    "pythonic, strings": (
        """[write_note(title='T', body="a), b(c=[1], 'd')", pinned=true)]""",
        [build_note_call("a), b(c=[1], 'd')", pinned=True)],
    ),
    "pythonic, nested": ("\n[\n  ship(order_id=41, address={'street': '1 Example Way', 'zip': '00501'}),\n]\n", [SHIP]),
    "pythonic, no list": (PYTHONIC, [TEA]),
    "pythonic, lists on lines": ("[get_orders(user='ada')]\n[get_orders(user='bo')]", [ADA, BO]),
    "pythonic, variable": ("[get_orders(user=current_user)]", FEEDBACK),
    "pythonic, arithmetic": ("[calculate_bucks(tier='gold', points=600*2)]", FEEDBACK),
    "pythonic, f-string": ("[get_orders(user=f'{name}')]", FEEDBACK),
    "pythonic, ellipsis": ("[place_order(user='ada', products=[...])]", FEEDBACK),
    "pythonic, import": ("[get_orders(user=__import__('os').getcwd())]", FEEDBACK),
    "pythonic, unknown": ("[cancel_order(order_id=41)]", NO_EXECUTION),
    "pythonic, unclosed": ("[place_order(user='ada', products=['tea'", FEEDBACK),
    "function tags, two": (
        f"Checking.\n{format_function_tag(SHIP)}\n{format_function_tag(GOLD)}<|eot_id|>",
        [SHIP, GOLD],
    ),
    "function tag, no arguments": ("<function=get_time></function>", [TIME]),
    "function tag, unclosed": (f"<function=get_orders>{format_arguments(ADA)}", [ADA]),
    "function tag in a string": (
        format_function_tag(build_note_call(format_function_tag(ADA))),
        [build_note_call(format_function_tag(ADA))],
    ),
    "hermes, arguments first": (
        f'<tool_call>{{"arguments": {format_arguments(ADA)}, "name": "get_orders"}}</tool_call>',
        [ADA],
    ),
    "hermes, string arguments": (format_hermes(("get_orders", format_arguments(ADA))), [ADA]),
    "hermes, python": ("<tool_call>{'name': 'get_orders', 'arguments': {'user': 'ada'}}</tool_call>", [ADA]),
    "hermes, no arguments": ('<tool_call>{"name": "get_time"}</tool_call>', [TIME]),
    "hermes, fenced inside": (f"<tool_call>\n```json\n{format_json(ADA)}\n```\n</tool_call>", [ADA]),
    "hermes, first unclosed": (f"<tool_call>\n{format_json(ADA)}\n{format_hermes(BO)}", [ADA, BO]),
    "hermes, two in one tag": (f"<tool_call>\n{format_json(ADA)}\n{format_json(BO)}\n</tool_call>", [ADA, BO]),
    "hermes, opener doubled": (f"<tool_call>\n{format_hermes(ADA)}", [ADA]),
    "hermes, opener missing": (f"{format_json(ADA)}\n</tool_call>", [ADA]),
    "hermes, extra brace": (f"<tool_call>{format_json(ADA)}}}</tool_call>", [ADA]),
    "hermes, outer brace missing": (f"<tool_call>\n{format_json(TEA)[:-1]}\n</tool_call>", FEEDBACK),
    "hermes, doubled braces": (f"<tool_call>\n{{{format_json(ADA)}}}\n</tool_call>", [ADA]),
    "hermes, name in the tag": (f'<tool_call name="get_orders">{format_arguments(ADA)}</tool_call>', [ADA]),
    "hermes, list unclosed": (f"<tool_call>\n{format_json(TEA)[:-3]}\n</tool_call>", FEEDBACK),
    "hermes, flat": ('<tool_call>{"name": "get_orders", "user": "ada"}</tool_call>', [ADA]),
    "hermes, tools tag": (f"<tools>\n{format_json(ADA)}\n</tools>", [ADA]),
    "hermes, think in a string": (
        format_hermes(build_note_call("</think> and <think> ```")),
        [build_note_call("</think> and <think> ```")],
    ),
    "hermes, no name": (f"<tool_call>{format_arguments(TEA)}</tool_call>", FEEDBACK),
    "hermes, made-up result": (f'{format_hermes(ADA)}\n<tool_response>["tea"]</tool_response>\n{TAGGED_ORDER}', [ADA]),
    "smollm2": (f"<tool_call>[{format_json(ADA)}, {format_json(GOLD)}]</tool_call>", [ADA, GOLD]),
    "smollm2, empty": ("<tool_call>[]</tool_call>", NO_EXECUTION),
    "qwen, no wrapper": ("Looking.\n" + format_xml("get_orders", user="ada") + "\n</tool_call>", [ADA]),
    "qwen, two": (
        f"<tool_call>\n{format_xml('ship', order_id=41, address=json.dumps(SHIP[1]['address']))}\n</tool_call>\n"
        f"<tool_call>\n{format_xml('get_time')}\n</tool_call>",
        [SHIP, TIME],
    ),
    "qwen, markup in a value": (
        f"<tool_call>\n{format_xml('write_note', title='null', body='  <b>a</b> &amp; b', pinned='True')}\n"
        "</tool_call>",
        [build_note_call("  <b>a</b> &amp; b", "null", pinned=True)],
    ),
    "qwen, closer missing": (
        "<tool_call>\n<function=calculate_bucks>\n<parameter=tier>\ngold\n<parameter=points>\n1200\n</parameter>\n"
        "</function>\n</tool_call>",
        [GOLD],
    ),
    "qwen, value unclosed": ("<tool_call>\n<function=get_orders>\n<parameter=user>\nad", FEEDBACK),
    "mistral, two named": (
        f"On it.[TOOL_CALLS]get_orders[ARGS]{format_arguments(ADA)}[TOOL_CALLS]get_time[ARGS]{{}}",
        [ADA, TIME],
    ),
    "mistral, call id": (f"[TOOL_CALLS]get_orders[CALL_ID]a1b2c3d4e[ARGS]{format_arguments(ADA)}</s>", [ADA]),
    "mistral, no ARGS": (f"[TOOL_CALLS]get_orders{format_arguments(ADA)}", [ADA]),
    "mistral, no tokens": (f"get_orders{format_arguments(ADA)}", [ADA]),
    "mistral, prose after": (f"[TOOL_CALLS][{format_json(ADA)}]\n\nI am fetching them.", [ADA]),
    "deepseek 3.1": ("Checking." + format_deepseek(ADA, GOLD) + "<｜end▁of▁sentence｜>", [ADA, GOLD]),
    "deepseek, ascii": (format_deepseek(ADA).replace("｜", "|").replace("▁", "_"), [ADA]),
    "dsml 4": (
        '<｜DSML｜tool_calls>\n<｜DSML｜invoke name="place_order">\n'
        '<｜DSML｜parameter name="user" string="true">ada</｜DSML｜parameter>\n'
        '<｜DSML｜parameter name="products" string="false">["tea", "jam"]</｜DSML｜parameter>\n</｜DSML｜invoke>\n'
        '<｜DSML｜invoke name="get_time">\n</｜DSML｜invoke>\n</｜DSML｜tool_calls>',
        [TEA, TIME],
    ),
    **{
        f"dsml, spelt {mark}": (
            f'<{mark}tool_calls>\n<{mark}invoke name="get_orders">\n<{mark}parameter name="user" string="true">ada'
            f"</{mark}parameter>\n</{mark}invoke>\n</{mark}tool_calls>",
            [ADA],
        )
        for mark in ("|DSML|", "｜｜DSML｜｜")
    },
    "harmony, recipient first": (
        f"<|start|>assistant to=functions.ship<|channel|>commentary json<|message|>{format_arguments(SHIP)}",
        [SHIP],
    ),
    "harmony, stripped": (
        f"analysisNeed orders.assistantcommentary to=functions.get_orders json{format_arguments(ADA)}",
        [ADA],
    ),
    "harmony, draft": (
        f"<|channel|>analysis<|message|>Maybe {TAGGED_ORDER}<|end|><|start|>assistant{format_harmony(ADA)}",
        [ADA],
    ),
    "harmony, final only": (
        f"<|channel|>analysis<|message|>Could call functions.place_order {format_arguments(TEA)}<|end|>"
        "<|start|>assistant<|channel|>final<|message|>Which tea?<|return|>",
        NO_EXECUTION,
    ),
    "functiongemma": ("<start_function_call>call:get_orders{user:<escape>ada<escape>}<end_function_call>", [ADA]),
    "gemma, two": (
        '<|tool_call>call:write_note{title:<|"|>T<|"|>,body:<|"|>a, b: "c"}<|"|>,pinned:true}<tool_call|>'
        "<|tool_call>call:get_time{}<tool_call|><|tool_response>",
        [build_note_call('a, b: "c"}', pinned=True), TIME],
    ),
    "tool_code, print": ('```tool_code\nprint(default_api.get_orders(user="ada"))\n```', [ADA]),
    "tool_code, two": ('```tool_code\nget_orders(user="ada")\nget_time()\n```\n', [ADA, TIME]),
    "tool_code, after prose": ('I\'ll look that up.\n```tool_code\nget_orders(user="ada")\n```', ANSWER),
    "tool_code, loop": ("```tool_code\nfor u in users:\n    get_orders(user=u)\n```", NO_EXECUTION),
    "granite": (f"<|tool_call|>[{format_json(ADA)}]", [ADA]),
    "granite 20b": (f"<function_call> {format_json(ADA)} <function_call> {format_json(BO)}", [ADA, BO]),
    "phi": (f"functools[{format_json(ADA)}, {format_json(TIME)}]", [ADA, TIME]),
    "kimi": ("I'll check." + format_kimi(ADA, SHIP), [ADA, SHIP]),
    "glm": (
        "<tool_call>write_note\n<arg_key>title</arg_key>\n<arg_value>007</arg_value>\n"
        "<arg_key>body</arg_key>\n<arg_value>true</arg_value>\n</tool_call><tool_call>get_time</tool_call>",
        [build_note_call("true", "007"), TIME],
    ),
    "invoke": (
        '<function_calls>\n<invoke name="get_user_info">\n<parameter name="user_id">7</parameter>\n</invoke>\n'
        "</function_calls>",
        [SEVEN],
    ),
    "nemotron": (f"<TOOLCALL>[{format_json(ADA)}]</TOOLCALL>", [ADA]),
    "seed": (f"<seed:tool_call>\n{format_xml('get_orders', user='ada')}\n</seed:tool_call>", [ADA]),
    "react": (f"Thought: I need the orders.\nAction: get_orders\nAction Input: {format_arguments(ADA)}", ANSWER),
    "glm, unclosed": ("<tool_call>get_user_info<arg_key>user_id</arg_key><arg_value>7</arg_value>", [SEVEN]),
    "bare, fenced": (f"```json\n{format_json(TEA)}\n```", [TEA]),
    "bare, list": (f"[{format_json(ADA)}, {format_json(GOLD)}]", [ADA, GOLD]),
    "bare, openai shape": (
        f'{{"tool_calls": [{{"id": "c", "type": "function", "function": {format_json(ADA)}}}]}}',
        [ADA],
    ),
    "bare, function key": (f'{{"function": "get_orders", "args": {format_arguments(ADA)}}}', [ADA]),
    "bare, after reasoning": (f"<think>\nOrders.\n</think>\n\n{format_json(ADA)}", [ADA]),
    "think, no opener": (f"Maybe\n{TAGGED_ORDER}\nNo, look first.\n</think>\n\n{format_hermes(ADA)}", [ADA]),
    "think, never closed": (f"<think>I could send\n{TAGGED_ORDER}", NO_EXECUTION),
    "think, bracketed": (
        f"[THINK][TOOL_CALLS]place_order[ARGS]{format_arguments(TEA)}[/THINK]Which tea?",
        NO_EXECUTION,
    ),
    "think, gemma": (f"<|channel>thought\n{TAGGED_ORDER}<channel|>Which tea?", NO_EXECUTION),
    "think, minimax": (f"<mm:think>\n{TAGGED_ORDER}\n</mm:think>Which tea?", NO_EXECUTION),
    "think, kimi": (f"◁think▷\n{TAGGED_ORDER}\n◁/think▷Which tea?", NO_EXECUTION),
    "think, seed": (f"<seed:think>\n{TAGGED_ORDER}\n</seed:think>Which tea?", NO_EXECUTION),
    "think, scratchpad": (f"<scratch_pad>\n{TAGGED_ORDER}\n</scratch_pad>Which tea?", NO_EXECUTION),
    "think, upper case": (f"<THINK>\n{TAGGED_ORDER}\n</THINK>Which tea?", NO_EXECUTION),
    "think, says example": (f"<think>For example, tea.\n```\nx</think>\n{TAGGED_ORDER}", [TEA]),
}

# Replies that the output limit ends.
TRUNCATED_TEXTS = [
    '<function=get_user_info>{"user_id": 7',
    "[place_order(user='ada', products=['tea'",
    '[TOOL_CALLS]place_order[ARGS]{"user": "ada", "products": ["tea"]',
    "<tool_call>\n<function=write_note>\n<parameter=title>\nT\n</parameter>\n<parameter=body>\nB\n</parameter>\n",
    "<tool_call>get_user_info<arg_key>user_id</arg_key><arg_value>7",
    '<tool_call>\n{"name": "get_user_info", "arguments": {"user_id": 7}',
    '{"name": "place_order", "arguments": {"user": "ada", "products": ["tea"',
    '<|python_tag|>brave_search.call(query="green',
    "<tool_call>\n<function=get_time>",
]

# What Groq returns as `failed_generation`.
FAILED_GENERATIONS = [
    (f"<function=get_orders{format_arguments(ADA)}></function>", [ADA]),
    (f"<function=get_orders({format_arguments(ADA)})</function>", [ADA]),
    (f"<function=get_orders [{format_arguments(ADA)}]</function>", [ADA]),
    (f'<function=get_orders":{format_arguments(ADA)}</function>', [ADA]),
    (f"<function=get_orders>{format_arguments(ADA)}<function>", [ADA]),
    (f"<function>get_orders</function>{format_arguments(ADA)}", [ADA]),
    (f"<function>get_orders{format_arguments(ADA)}</function>", [ADA]),
    (f"<function/get_orders>{format_arguments(ADA)}</function>", [ADA]),
    (f"{format_function_tag(ADA)};{format_function_tag(BO)}", [ADA, BO]),
    (f"[{format_json(ADA, 'parameters')}]", [ADA]),
    (
        '<tool-use>{"tool_calls": [{"id": "pending", "type": "function", "function": {"name": "get_orders"}, '
        f'"parameters": {format_arguments(ADA)}}}]}}</tool-use>',
        [ADA],
    ),
    ('<function=place_order>{"user": "ada", "products": ["tea"', NO_EXECUTION),
    ("I cannot do that.", NO_EXECUTION),
    ("", NO_EXECUTION),
]
