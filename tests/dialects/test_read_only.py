"""Replies in the layout of each family's chat template, or of vLLM's parser where llama.cpp has no template."""

import pytest

from callwright import Agent
from callwright.testing import ScriptedModel
from tests.support.scanning import get_valid_calls, scan_all_splits

ARGUMENTS = '{"body": "7", "count": 3}'
JSON = f'{{"name": "note", "arguments": {ARGUMENTS}}}'
DRAFT = f"<tool_call>{JSON}</tool_call>"
ATEM = (
    '<atem:function_calls>\n<atem:invoke name="note">\n<atem:parameter name="body">7</atem:parameter>\n'
    '<atem:parameter name="count">3</atem:parameter>\n</atem:invoke>\n</atem:function_calls>'
)
COMMAND_ACTION = f'Action:\n```json\n[\n{{"tool_name": "note", "parameters": {ARGUMENTS}}}\n]```\n'
INKLING = f'note<|content_invoke_tool_json|>{{"name":"note","args":{ARGUMENTS}}}<|end_message|>'
OLALA = f'<call id="a1"><name>note</name><arguments>{ARGUMENTS}</arguments></call>'


def format_minimax(elements):
    return f'<tool_call>\n<invoke name="note">{elements}</invoke>\n</tool_call>'.replace("<", "]<]minimax[>[<")


def format_key_values(tag):
    pairs = (("arg_key", "body"), ("arg_value", "7"), ("arg_key", "count"), ("arg_value", "3"))
    return "".join(f"<{tag.format(name)}>{value}</{tag.format(name)}>\n" for name, value in pairs)


CALL_REPLIES = [
    f'<|tools_prefix|>[{{"note": {ARGUMENTS}}}]<|tools_suffix|>',
    f'<|inner_prefix|>Hm.<|tools_prefix|>[{{"note": {ARGUMENTS}}}]<|tools_suffix|>',
    COMMAND_ACTION,
    f"<|CHATBOT_TOKEN|>\n{COMMAND_ACTION}",
    f"<|message_sep|>\n\nfunction call<|role_sep|>\n{JSON}<|message_sep|>\n\n",
    f"<|function_call|>{JSON}<|message_sep|>\n\n",
    f"</mm:think>{format_minimax('<body>7</body><count>3</count>')}[e~[\n",
    "<|channel_end|><|channel_start|>final<|content|><|channel_end|><|channel_start|>tools<|content|>"
    f"<toolcalls>{OLALA}</toolcalls><|channel_end|>",
    f" to=note<|message|>{ATEM}<|eot|>",
    f" to=self<|message|>Hm.<|eom|><|start|>assistant to=note<|message|>{ATEM}<|eot|>",
    '<function name="note"><param name="body"><![CDATA[7]]></param><param name="count">3</param></function>',
    f"<tool_calls>\n<tool_call>note<tool_sep>\n{format_key_values('{}')}</tool_call>\n</tool_calls>",
    f"<tool_calls:opensource>\n<tool_call:opensource>note<tool_sep:opensource>\n{format_key_values('{}:opensource')}"
    "</tool_call:opensource>\n</tool_calls:opensource><｜hy_eos:opensource｜>",
    INKLING,
    f"<|content_text|><|end_message|><|message_model|>{INKLING}<|content_model_end_sampling|>",
    f"<|tool_calls|><|tool_call:begin|>a1<|tool_call:name|>note<|tool_call:args|>{ARGUMENTS}<|tool_call:end|><|calls|>",
    f"<longcat_tool_call>\n{JSON}\n</longcat_tool_call>",
    f"<ifm|tool_calls>\n<ifm|tool_call>{JSON}</ifm|tool_call>\n</ifm|tool_calls><|ifm|im_end|>",
    f"<ifm|tool_calls>\n<ifm|tool_call>note\n{format_key_values('ifm|{}')}</ifm|tool_call>\n</ifm|tool_calls>".replace(
        "<ifm|arg_value>3", "<ifm|arg_type>integer</ifm|arg_type>\n<ifm|arg_value>3"
    ),
    '<｜tool_calls_begin｜><｜tool_call_begin｜>function<｜tool_sep｜><steptml:invoke name="note">'
    '<steptml:parameter name="body">7</steptml:parameter><steptml:parameter name="count">3</steptml:parameter>'
    "</steptml:invoke><｜tool_call_end｜><｜tool_calls_end｜>",
]


@pytest.mark.parametrize("text", CALL_REPLIES)
def test_scanner_family_call_yields_call_without_prose(text):
    calls, _, _, streamed = scan_all_splits(text)
    assert (get_valid_calls(calls), len(calls), streamed.strip()) == ([("note", {"body": "7", "count": 3})], 1, "")


@pytest.mark.parametrize(
    "template",
    [
        "<|open|>think<|sep|>{}<|close|>think<|sep|><|open|>response<|sep|>No.<|close|>response<|sep|>",
        "<|inner_prefix|>{}<|inner_suffix|>No.",
        "{}<|END_THINKING|><|START_RESPONSE|>No.<|END_RESPONSE|>",
        "{}\n[BEGIN FINAL RESPONSE]\nNo.[END FINAL RESPONSE]",
        "{}</think:opensource>No.",
        "<ifm|think_fast>{}</ifm|think_fast>No.",
        "<longcat_think>{}</longcat_think>No.",
        "<|plamo:begin_think:plamo|>{}<|plamo:end_think:plamo|>No.",
        "<|think|>{}<|end|><|begin|>assistant<|content|>No.",
        " to=self<|message|>{}<|eom|><|start|>assistant to=user<|message|>No.",
        "<|content_thinking|>{}<|end_message|><|message_model|><|content_text|>No.<|end_message|>",
        "{}<|channel_end|><|channel_start|>final<|content|>No.<|channel_end|>",
    ],
)
@pytest.mark.parametrize("find_calls", [True, False])
def test_scanner_family_reasoning_is_removed_with_its_draft(template, find_calls):
    assert scan_all_splits(template.format(DRAFT), find_calls=find_calls)[:2] == ([], "No.")


def test_scanner_apertus_call_before_end_of_reasoning_is_ignored():
    assert scan_all_splits(f"{CALL_REPLIES[1]}Wait.<|inner_suffix|>No.")[:2] == ([], "No.")


def test_scanner_minimax_nested_elements_become_arrays_and_objects():
    text = format_minimax("<data><item>1</item><rows><item><n>2</n></item><item>x</item></rows></data><body></body>")
    expected_arguments = {"data": {"item": 1, "rows": [{"n": 2}, "x"]}, "body": ""}
    assert get_valid_calls(scan_all_splits(text).calls) == [("note", expected_arguments)]


@pytest.mark.parametrize(
    "text",
    [
        format_minimax("<body>7<count>3</count>"),
        format_minimax("<body>7</count>"),
        format_minimax("<data>" * 100),
        f"<|start|>assistant to=get_time<|message|>{ATEM}",
        '<function name="note"><param name="body"><![CDATA[7</param></function>',
        '<|tools_prefix|>[{"note": {}, "get_time": {}}]<|tools_suffix|>',
    ],
)
def test_scanner_malformed_family_call_has_error_message(text):
    calls, _, _, streamed = scan_all_splits(text)
    assert ([bool(call.error_message) for call in calls], streamed) == ([True], "")


def test_scanner_unreadable_body_that_names_tool_mid_line_has_error_message():
    calls, text, _, _ = scan_all_splits("Checking. <tool_call>please run note for me</tool_call>")
    assert ([bool(call.error_message) for call in calls], text) == ([True], "Checking. ")


def run_reply(reply):
    def get_stock(sku: str) -> str:
        return "3"

    result = Agent(ScriptedModel(reply, "Three."), [get_stock]).run("How many?")
    return [(record.name, record.status) for record in result.calls], result.text


@pytest.mark.parametrize(
    "reply",
    [
        '<acme_call>get_stock {"sku": "A1"}</acme_call>',
        'Checking.\n<|acme_begin|>{"name": "get_stock", "arguments": {"sku": "A1"}}<|acme_end|>',
        '<acme:invoke tool="get_stock"><sku>A1</sku></acme:invoke>',
        "<use_tool>\n<name>get_stock</name>\n<sku>A1</sku>\n</use_tool>",
        "<get_stock>\n<sku>A1</sku>\n</get_stock>",
        "<acme_call>get_stock sku=A1</acme_call>",
        "[ACME_CALL]get_stock|sku=A1",
    ],
)
def test_run_unknown_call_format_is_returned_to_model(reply):
    assert run_reply(reply) == ([("get_stock", "refused")], "Three.")


@pytest.mark.parametrize(
    "reply",
    [
        "<p>get_stock returns a count.</p>",
        "Use <code>get_stock</code>.",
        "[NOTE] get_stock is slow.",
        "<action>I will not use get_stock.</action>",
        '<acme_call>other_tool {"sku": "A1"}</acme_call>',
        'Like this:\n```\n<acme_call>get_stock {"sku": "A1"}</acme_call>\n```',
    ],
)
def test_run_markup_that_is_no_unquoted_call_is_answer(reply):
    assert run_reply(reply) == ([], reply)
