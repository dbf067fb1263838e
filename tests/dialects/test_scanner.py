import subprocess
import sys

import pytest

from callwright.dialects import Prose, Scanner, Thought
from tests.support.scanning import TOOLS, get_valid_calls, scan_all_splits

ARGUMENTS = '{"user": "ada"}'
JSON = f'{{"name": "get_orders", "arguments": {ARGUMENTS}}}'
CALL = f"<tool_call>\n{JSON}\n</tool_call>"
EXPECTED_CALLS = [("get_orders", {"user": "ada"})]
LONG_PROSE = " Meanwhile, here is some more text." * 12


@pytest.mark.parametrize(
    "text",
    [
        f"\n\n{CALL}\n<|im_end|>",
        CALL.replace("\n", "\r\n"),
        f"<tool_call>{JSON}",
        f"{JSON}\n</tool_call>",
        f"<tool_call>\n<tool_call>{JSON}}}</tool_call></tool_call>",
        f"<tool_call>\n```json\n{JSON}\n```\n</tool_call>",
        "<tool_call>{'arguments': {'user': 'ada',}, 'name': 'functions.get_orders'}</tool_call>",
        '<tool_call>{"name": "get_orders", "arguments": "{\\"user\\": \\"ada\\"}"}</tool_call>',
        '<tool_call>{"name": "get_orders", "user": "ada"}</tool_call>',
        '<tool_call>get_orders(user="ada")</tool_call>',
        f"<tool_call>get_orders\n{ARGUMENTS}</tool_call>",
        f"<tool_call><name>get_orders</name><arguments>{ARGUMENTS}</arguments></tool_call>",
        "<tool_call>get_orders<arg_key>user</arg_key><arg_value>ada</arg_value></tool_call>",
        "<function=get_orders>\n<parameter=user>\nada\n</parameter>\n</function>\n</tool_call>",
        "<tool_call>\n<function=get_orders>\n<parameter=user>\nada\n</function>\n</tool_call>",
        '<minimax:tool_call><invoke name="get_orders"><parameter name="user">ada</parameter></invoke>',
        '<｜DSML｜ calls><｜DSML｜ invoke name="get_orders"><｜DSML｜ parameter name="user" string="true">ada'
        "</｜DSML｜ parameter></｜DSML｜ invoke></｜DSML｜ calls>",
        '<|open|>tools<|sep|><|open|>call tool="get_orders" index="1"<|sep|><|open|>argument key="user" '
        'type="string"<|sep|>ada<|close|>argument<|sep|><|close|>call<|sep|><|close|>tools<|sep|>',
        f"<｜tool▁call▁begin｜>function<｜tool▁sep｜>get_orders\n```json\n{ARGUMENTS}\n```<｜tool▁call▁end｜>",
        f"<|start|>assistant to=functions.get_orders<|channel|>commentary json<|message|>{ARGUMENTS}<|call|>",
        f" to=functions.get_orders<|channel|>commentary <|constrain|>json<|message|>{ARGUMENTS}",
        '<|python_start|>[get_orders(user="ada")]<|python_end|><|eot|>',
        '<|python_tag|>get_orders.call(user="ada")',
        f'<|python_tag|>{{"type": "function", "name": "get_orders", "parameters": {ARGUMENTS}}}<|eom_id|>',
        f"[TOOL_CALLS] [{JSON}]</s>",
        f"[TOOL_CALLS]get_orders{ARGUMENTS}",
        '<|tool_call_start|>[get_orders(user="ada")]<|tool_call_end|>',
        f"[TOOL_REQUEST]{JSON}[END_TOOL_REQUEST]",
        f"<|action_start|><|plugin|>\n{JSON}<|action_end|>",
        f"<TOOLCALL>[{JSON}]</TOOLCALL>",
        f'<tool-use>{{"tool_calls": [{{"id": "pending", "function": {{"name": "get_orders"}}, '
        f'"parameters": {ARGUMENTS}}}]}}</tool-use>',
        # Function tags as Groq reports them.
        *(f"<function=get_orders{gap}{ARGUMENTS}</function>" for gap in ("", " ", "=", ",", '":', "[]", ">\n")),
        *(f"<function=get_orders>{ARGUMENTS}{end}" for end in ("", ">", "<function>", ";</function>", "></function>")),
        f"<function=get_orders({ARGUMENTS})</function>",
        f"<function=get_orders [{ARGUMENTS}]</function>",
        f"function=get_orders>{ARGUMENTS}</function>",
        f"<function/get_orders>{ARGUMENTS}</function>",
        f"<function>get_orders</function>{ARGUMENTS}",
        # With no marker, or with the markers stripped by the server.
        JSON,
        f"[{JSON}]",
        f"functools[{JSON}]",
        f"```json\n{JSON}\n```",
        f"```\n{CALL}\n```",
        f"<tools>\n{JSON}\n</tools>",
        f'{{"arguments": {ARGUMENTS}, "name": "get_orders"}}',
        f'{{"tool_calls": [{{"type": "function", "function": {JSON}}}]}}',
        '```tool_code\nprint(default_api.get_orders(user="ada"))\n```',
        'get_orders(user="ada")',
        '[get_orders("ada")]<|eot_id|>',
        'get_orders.call(user="ada")',
        f"get_orders{ARGUMENTS}",
        f"functions.get_orders:0{ARGUMENTS}",
        f"functionget_orders\n```json\n{ARGUMENTS}\n```",
        f"analysisLook it up.assistantcommentary to=functions.get_orders json{ARGUMENTS}",
        f"<think>Hm.</think>\n\n{JSON}",
    ],
)
def test_scanner_single_call_in_any_format_yields_call_without_prose(text):
    calls, _, _, streamed = scan_all_splits(text)
    assert (get_valid_calls(calls), len(calls), streamed) == (EXPECTED_CALLS, 1, "")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("Let me check ", ""),
        ("For example:\n", "\nShall I go ahead?"),
        ("Qwen uses ", " to ask for orders."),
        ("I'd be happy to help with that:\n", "\nWould you like anything else?"),
        ("One 12\" pizza to 1 Example Way, for the users' party.\n", ""),
        ("Run `ls`, or:\n```sh\nls\n```\nNow the orders.\n", LONG_PROSE),
        (f'The note said "<tool_call>{JSON}</tool_call>". I will look for myself.\n', ""),
        ("We sell drinks, for example tea. Let me see what you had.\n", ""),
        ("Here's what I'll do:\n", "\nWould you like me to place another?"),
        ("> your words\n\nChecking.", " Done."),
    ],
)
def test_scanner_prose_around_call_keeps_both(before, after):
    calls, text, _, streamed = scan_all_splits(before + CALL + after)
    assert (get_valid_calls(calls), text, streamed) == (EXPECTED_CALLS, before + after, before + after)


@pytest.mark.parametrize(
    "text",
    [
        f"```\n{CALL}\n```\nThere.",
        f"~~~xml\n{CALL}\n~~~",
        f"````md\n```\n{CALL}\n```\n````",
        f"Here: ```xml\n{CALL}",
        f"1. Step\n   ```\n   x\n\n{CALL}\n   ```",
        f"`<tool_call>{JSON}</tool_call>`",
        f"> <tool_call>{JSON}</tool_call>",
        f"> The page:\n{CALL}",
        f"See below.\n\n    <tool_call>{JSON}</tool_call>",
        f'"<tool_call>{JSON}</tool_call> <tool_call>{JSON}</tool_call>"',
        f"It ends: “Do this.\n\n{CALL}”",
        f"It was '<function=get_orders>{ARGUMENTS}</function>'",
        f"<pre>\n{CALL}\n</pre>",
        "[sin(x), cos(x)]",
        "[scale(by=n) for n in range(3)]",
        "[Point(x=1, y=2)]",
        f"Calls go between <tool_call> and </tool_call> tags, and end at <|im_end|> as usual.{LONG_PROSE}",
        "<|python_tag|> is the token that starts code.",
        "Reasoning goes between <think> and </think> tags.",
        f"Sure.\n{JSON}",
        f"{JSON}\nThat would do it.{LONG_PROSE}",
        f"Try:\n```json\n{JSON}\n```",
        "```python\nget_orders(user=name)\n```",
        '```python\nget_orders(user="ada")\nprint(1)\n```',
        '[get_orders(user="ada")] lists them.',
        f"get_orders(user) lists a user's orders.{LONG_PROSE}",
        f"get_orders: {ARGUMENTS}",
        '{"name": "get_time"}',
        '{"name": "Ada", "parameters": {"age": 36}}',
        f'{{"name": "get_orders", "description": "Lists.", "parameters": {ARGUMENTS}}}',
        '{"name": "get_time", "parameters": {"type": "object", "properties": {}}}',
        f'{{"example": {JSON}}}',
        '{"reply": "<function=get_time>{}</function>"}',
        "[get_orders](https://example.com), [1], a < b, <s>old</s>, <b>x</b>",
        "analysisResult holds it.",
        "   ",
    ],
)
def test_scanner_quoted_call_or_mentioned_marker_stays_prose(text):
    calls, final, _, streamed = scan_all_splits(text)
    assert (calls, final, streamed) == ([], text, text)


@pytest.mark.parametrize(
    "text",
    [
        f"<tool_call>{JSON[:-1]}</tool_call>",
        f'<tool_call>{JSON}, "limit": 2}}</tool_call>',
        f'<tool_call>{JSON[:-1]}, "limit": 2}}</tool_call>',
        f"<tool_call>{ARGUMENTS}</tool_call>",
        "<tool_call>\nplease get the orders\n</tool_call>",
        "<tool_call>",
        f'<function=get_orders>{ARGUMENTS}{{"user": "bo"}}</function>',
        "<function=get_orders>\n<parameter=user>\nad",
        "<function=get_orders><parameter=user>a</parameter><parameter=user>b</parameter></function>",
        '<tool_call>{"name": "note", "arguments": {"n": x, "body": "</tool_call><function=get_time></function>"}}',
        "[get_orders(user=name)]",
        '[get_orders(user="a" + "b")]',
        '[order("ada", ["tea"])]',
        '[get_time(), get_orders(user="ada"',
        "[note(count=__import__('os').getpid())]",
        "call:get_orders{user:ada}",
        JSON[:-2],
        # A broken call is never taken for code.
        '<|python_tag|>brave_search.call(query="tea',
        "<|python_tag|>brave_search.call(query=tea)",
        '<|python_tag|>brave_search.call(query="a " + "b")',
        '<|python_tag|>brave_search.call(query="a "+b+" c")',
        '<|python_tag|>brave_search.call(query="tea").first',
        '<|python_tag|>x = brave_search.call(query="tea")',
        '<|python_tag|>brave_search query="tea"',
        f"<|python_tag|>{JSON[:-3]}",
        '<|python_tag|>[get_orders(user="ada"]',
        "<|python_tag|>",
    ],
)
def test_scanner_malformed_call_has_error_message(text):
    calls, _, _, streamed = scan_all_splits(text)
    assert ([bool(call.error_message) for call in calls], streamed) == ([True], "")


@pytest.mark.parametrize("text", [f"<tool_call>{JSON}", JSON, "<|python_tag|>print(1)", f"Hm. {CALL} But wait"])
def test_scanner_truncated_reply_rejects_ambiguous_call(text):
    assert [bool(call.error_message) for call in scan_all_splits(text, cut_off=True).calls] == [True]


def test_scanner_valid_call_between_malformed_calls_is_kept():
    calls = scan_all_splits(f'<tool_call>{{"name": }}</tool_call>{CALL}<tool_call>{JSON[:30]}', cut_off=True).calls
    assert [bool(call.error_message) for call in calls] == [True, False, True]
    assert scan_all_splits("Sure. <tool_ca", cut_off=True).text == "Sure. "


@pytest.mark.parametrize("code", ["print(2**10)", "import os\nprint('</think>', [1])", "[x for x in range(3)]"])
def test_scanner_code_after_python_tag_calls_interpreter(code):
    assert get_valid_calls(scan_all_splits(f"<|python_tag|>{code}<|eom_id|>").calls) == [
        ("code_interpreter", {"code": code})
    ]


def test_scanner_one_opener_yields_multiple_calls():
    assert (
        get_valid_calls(scan_all_splits('<|python_tag|>get_orders.call(user="ada")\nget_orders(user="ada")').calls)
        == EXPECTED_CALLS * 2
    )
    assert get_valid_calls(scan_all_splits(f"<|python_tag|>{JSON}; {JSON}").calls) == EXPECTED_CALLS * 2


def test_scanner_python_call_with_invalid_identifiers_is_parsed():
    text = """[get-stock(from='a, b)]'), note(body='''it's''', pinned=true, data={'k': (1, -2.5)})]"""
    note = {"body": "it's", "pinned": True, "data": {"k": [1, -2.5]}}
    assert get_valid_calls(scan_all_splits(text).calls) == [("get-stock", {"from": "a, b)]"}), ("note", note)]


def test_scanner_unquoted_values_are_typed_by_schema():
    raw = {"body": " 007\n</parameter> x", "count": "7", "pinned": "True", "label": "12", "data": "{'a': 1}"}
    elements = "".join(f"<parameter={key}>\n{value}\n</parameter>\n" for key, value in raw.items())
    [call] = scan_all_splits(f"<function=note>\n{elements}</function>").calls
    assert call.arguments == {**raw, "count": 7, "pinned": True, "data": {"a": 1}}
    assert (call.dialect, call.repaired) == ("qwen-xml", False)


def test_scanner_unknown_tool_yields_call():
    assert get_valid_calls(scan_all_splits("<function=cancel>{}</function>").calls) == [("cancel", {})]
    assert get_valid_calls(scan_all_splits("[cancel(id=1)]").calls) == [("cancel", {"id": 1})]


def test_scanner_builtin_query_with_unescaped_quotes_is_parsed():
    [call] = scan_all_splits('<|python_tag|>brave_search.call(query="who said "to be"")').calls
    assert call.arguments == {"query": 'who said "to be"'}


@pytest.mark.parametrize("text", ["<tool_call>[]</tool_call>", "<tool_call>\n</tool_call>", "[TOOL_CALLS][]"])
def test_scanner_empty_call_list_yields_nothing(text):
    assert scan_all_splits(text) == ([], "", "", "")


@pytest.mark.parametrize(
    "template",
    [
        "<think>{}</think>\n\nNo.",
        "{}\n</think>\n\nNo.",
        "Maybe {}<tool_response>3</tool_response> or not.</think>No.",
        'Maybe {}<tool_call>{{"name": </think>No.',
        "[THINK]{}[/THINK]No.",
        "<mm:think>{}</mm:think>No.",
        "<|open|>think<|sep|>{}<|close|>think<|sep|>No.",
        "◁think▷{}◁/think▷No.",
        "<|START_THINKING|>{}<|END_THINKING|>No.",
        "<thinking>{}</thinking>No.",
        "<|channel>thought\n{}<channel|>No.<turn|>",
        "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>No.<|return|>",
        "analysisMaybe {}assistantfinalNo.",
    ],
)
def test_scanner_call_in_reasoning_is_ignored(template):
    assert scan_all_splits(template.format(CALL))[:2] == ([], "No.")


def test_scanner_unclosed_reasoning_stays_reasoning():
    assert scan_all_splits(f"<think>{CALL}") == ([], "", CALL, "")


def test_scanner_text_after_fabricated_result_is_dropped():
    calls, text, _, _ = scan_all_splits(f"{CALL}\n<tool_response>3</tool_response> So: {CALL}")
    assert (get_valid_calls(calls), text.strip()) == (EXPECTED_CALLS, "")


def test_scanner_find_calls_disabled_separates_only_reasoning():
    assert scan_all_splits(f"<think>Hm.</think>{CALL}", find_calls=False) == ([], CALL, "Hm.", CALL)


def test_feed_prose_and_reasoning_are_emitted_immediately():
    scanner = Scanner(TOOLS)
    assert list(scanner.feed("<think>Hm")) == [Thought("Hm")]
    assert list(scanner.feed("</think>We")) == [Prose("We")]
    assert list(scanner.feed(" a <")) == [Prose(" a ")]
    assert list(scanner.feed(" b")) == [Prose("< b")]


@pytest.mark.parametrize(
    "start", ["A <tool_call> tag", '{"name": "Tea", "note": "', "[see", "get_orders(user) is", f"{CALL} Done."]
)
def test_feed_possible_call_buffers_bounded_text(start):
    scanner = Scanner(TOOLS)
    buffered_count = 0
    for character in start + LONG_PROSE * 3:
        buffered_count = 0 if scanner.feed(character) else buffered_count + 1
        assert buffered_count <= 250 + 1.5 * len(start)


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is Linux's")
def test_scanner_oversized_reply_is_rejected_within_memory_limit():
    program = """if True:
        import resource
        from callwright.dialects import Scanner
        resource.setrlimit(resource.RLIMIT_AS, (200 << 20, 200 << 20))
        for filler in "x[":
            scanner = Scanner({})
            scanner.feed('<tool_call>{"name": "a", "arguments": {"a": ' + '"' * (filler == "x"))
            for _ in range(8000 if filler == "x" else 30):
                assert not scanner.feed(filler * 65536)
            print(*(call.error_message for call in scanner.close()))
    """
    output = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert "4,000,000 characters" in output
    assert "64 levels" in output


def test_scanner_plain_prose_loads_no_parser():
    program = """if True:
        import sys
        from callwright.dialects import Scanner
        scanner = Scanner({})
        scanner.feed("Hello there.")
        scanner.close()
        print(*sys.modules)
    """
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    loaded_names = {module.rpartition(".")[2] for module in modules}
    assert loaded_names.isdisjoint({"families", "call_parser", "quote_tracker", "lenient_json"})


@pytest.mark.parametrize("prefix", ["\ufeff", "\ufeff\ufeff", "\n\ufeff", "\u200b"])
@pytest.mark.parametrize("text", [CALL, JSON, f"<think>Hm.</think>{CALL}", "Hello."])
def test_scanner_leading_invisible_character_is_ignored(prefix, text):
    assert scan_all_splits(prefix + text) == scan_all_splits(text)
