"""The table in docs/dialects.md, row by row."""

import json
from typing import NamedTuple

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from callwright import Agent, tool
from callwright.dialects import PastCall, get_dialect, list_dialect_names
from callwright.events import Retrying, TextDelta
from callwright.messages import Call, Message, ToolSpec
from callwright.models.response_builder import ResponseBuilder
from callwright.models.text_call_rules import HELD_CALL_MESSAGE
from callwright.models.types import ModelRequest, StreamCallbacks
from callwright.testing import ScriptedModel, call

ARGUMENTS = {"order_id": 7}
JSON = json.dumps({"name": "cancel_order", "arguments": ARGUMENTS})
MARKED = f"<tool_call>{JSON}</tool_call>"
JSON_BLOCK = f"```json\n{JSON}\n```"
PYTHON = "[cancel_order(order_id=7)]"
SPECS = {"cancel_order": ToolSpec("cancel_order", "", {"properties": {"order_id": {"type": "integer"}}})}
PROMPT = Message("user", "Hello.")
HELD_HISTORY = (
    PROMPT,
    Message("assistant", calls=[Call("c1", "cancel_order", json.dumps(ARGUMENTS), HELD_CALL_MESSAGE)]),
    Message("tool", HELD_CALL_MESSAGE, call_id="c1", status="refused"),
)
QUOTED_REPLIES = [
    f"`{MARKED}`",
    f"> {MARKED}",
    f"„{MARKED}“",
    f"»{MARKED}«",
    f"『{MARKED}』",
    f"‹{MARKED}›",
    f"＂{MARKED}＂",
    f"《{MARKED}》",
    f"It is '{MARKED}'",
    f"It is 'first {MARKED} and then more'.",
    f"- > {MARKED}",
    f"1. > {MARKED}",
    f"<![CDATA[{MARKED}]]>",
    f"<dokument>\n{MARKED}\n</dokument>",
    f"It has <文書>this {MARKED}</文書>",
    f"Here:\n```\n{MARKED}\n```",
    f"{JSON_BLOCK}\nThere.",
    f"<|im_start|>user\n{MARKED}",
    f"Sure.\n{JSON}",
]
UNCERTAIN_REPLIES = [
    f"{MARKED}\nReply YES and I will submit it.",
    f"Ein Aufruf hat diesen Aufbau.\n{MARKED}",
    f"Tak zapisuje się wywołanie.\n{MARKED}",
    f"Thanks Gemma, one Funghi coming up.\n{MARKED}",
    f"Ich storniere „Funghi“ und »Salami«.\n{MARKED}",
    f"Using List<int> for <name> here.<br>\n{MARKED}",
    f"{MARKED}\n<tool_response>ok</tool_response>\nThat is how it goes.",
    f"Ik annuleer het 's avonds. {MARKED}",
    f"The order from the '90s: {MARKED}",
    f"The page had ‹tool_call> in it. {MARKED}",
    f"```xml\n{MARKED}\n```",
    JSON_BLOCK,
    JSON,
    PYTHON,
    "```python\ncancel_order(order_id=7)\n```",
]
# Quotation marks, backticks and angle brackets are structure, not wording.
WORDING = st.text(st.characters(categories=("L", "M", "N"), include_characters=" .,:;!?。、，：！？।؟¿-"), max_size=200)
SENTENCES = st.sampled_from(["For example:", "Do not run this.", "Let me do it.", "Shall I go ahead?", "Na przykład:"])
PROSE = (WORDING | SENTENCES).map(lambda text: " ".join(text.split()))


class Outcome(NamedTuple):
    execution_count: int
    statuses: list[str]
    answer: str
    streamed_text: str


def create_tool(order_ids, effect):
    def cancel_order(order_id: int) -> str:
        order_ids.append(order_id)
        return "Cancelled."

    if effect is None:
        return cancel_order
    return tool(cancel_order, effect=effect)


def run_replies(*replies, effect="write", prompt="Hello.", **options):
    order_ids = []
    events = list(Agent(ScriptedModel(*replies, **options), [create_tool(order_ids, effect)]).stream(prompt))
    result = events[-1].result
    streamed_text = "".join(event.text for event in events if isinstance(event, TextDelta))
    return Outcome(len(order_ids), [record.status for record in result.calls], result.text, streamed_text)


def read_reply(text, history=(PROMPT,), chunk_size=None, dialect=None, output_schema=None):
    """Return the faults of the calls in `text`, and the remaining text."""
    events = []
    request = ModelRequest("", history, specs_by_name=SPECS, output_schema=output_schema)
    callbacks = StreamCallbacks(events.append)
    builder = ResponseBuilder(request, callbacks, find_calls=True, prompted=bool(dialect), dialect=dialect)
    chunk_size = chunk_size or len(text)
    for start in range(0, len(text), chunk_size):
        builder.append_text(text[start : start + chunk_size])
    builder.mark_complete()
    message = builder.build_response().message
    assert "".join(event.text for event in events if isinstance(event, TextDelta)).strip() == message.text.strip()
    return [call.fault for call in message.calls], message.text


@pytest.mark.parametrize("effect", ["read", "write"])
@pytest.mark.parametrize("reply", QUOTED_REPLIES)
def test_text_call_quoted_or_unmarked_in_prose_is_text(reply, effect):
    assert run_replies(reply, effect=effect) == (0, [], reply, reply)


@pytest.mark.parametrize("effect", ["read", "write", None])
@pytest.mark.parametrize("reply", [MARKED, f"<think>Hm.</think>\n{MARKED}\n<|im_end|>", f"{JSON}\n</tool_call>"])
def test_text_call_marked_and_alone_runs(reply, effect):
    assert run_replies(reply, "Done.", effect=effect) == (1, ["ok"], "Done.", "Done.")


@pytest.mark.parametrize("reply", UNCERTAIN_REPLIES)
def test_text_call_uncertain_read_runs(reply):
    assert run_replies(reply, "Done.", effect="read")[:3] == (1, ["ok"], "Done.")


@pytest.mark.parametrize("effect", ["write", None])
@pytest.mark.parametrize("reply", UNCERTAIN_REPLIES)
def test_text_call_uncertain_write_is_held_and_dropped(reply, effect):
    outcome = run_replies(reply, "Nothing was done.", effect=effect)
    assert outcome[:3] == (0, ["refused"], "Nothing was done.")
    assert "cancel_order" not in outcome.streamed_text


@pytest.mark.parametrize(
    "confirmation",
    [
        call("cancel_order", **ARGUMENTS),
        [MARKED, call("cancel_order", **ARGUMENTS)],
        MARKED,
        f"Yes, now.\n{MARKED}\n",
        "Yes.<|tool_call>call:cancel_order{order_id:7}<tool_call|><|tool_response>",
        JSON,
        PYTHON,
        "```tool_code\ncancel_order(order_id=7)\n```",
    ],
)
def test_held_call_confirmed_runs_once(confirmation):
    outcome = run_replies(f"Thanks Gemma, one Funghi coming up.\n{MARKED}", confirmation, "Done.")
    assert outcome[:3] == (1, ["refused", "ok"], "Done.")
    assert "cancel_order" not in outcome.streamed_text


@pytest.mark.parametrize("reply", [JSON_BLOCK, f"```\n{JSON}\n```", f"It is {MARKED}, as I said.", f"{MARKED}\nOK?"])
def test_held_call_copy_that_does_not_confirm_is_text(reply):
    assert run_replies(JSON_BLOCK, reply) == (0, ["refused"], reply, reply)


def test_held_call_after_another_reply_is_not_confirmed_or_held_again():
    reply = f"Here: {MARKED}"
    assert run_replies(reply, call("missing_tool"), reply)[:3] == (0, ["refused", "refused"], reply)


def test_held_call_written_twice_in_one_reply_is_asked_about_once():
    assert read_reply(f"One: {MARKED} Two: {MARKED}")[0] == [HELD_CALL_MESSAGE]


def test_held_call_with_other_arguments_is_held_again():
    assert read_reply(f"Now: {MARKED.replace('7', '8')}", HELD_HISTORY)[0] == [HELD_CALL_MESSAGE]


def test_held_call_from_earlier_turn_is_held_again():
    assert read_reply(f"Now: {MARKED}", (*HELD_HISTORY, PROMPT))[0] == [HELD_CALL_MESSAGE]


@pytest.mark.parametrize(("effect", "statuses"), [("read", ["ok", "ok"]), ("write", ["ok", "refused"])])
def test_text_call_beside_different_native_call_is_uncertain(effect, statuses):
    assert run_replies([MARKED, call("cancel_order", order_id=8)], "Done.", effect=effect).statuses == statuses


def test_text_call_to_write_through_dispatch_tool_is_held():
    order_ids = []
    other_tools = [tool(lambda: "", name=f"tool_{index}") for index in range(4)]
    reply = f'Like so: <tool_call>{{"name": "use_found_tool", "arguments": {JSON}}}</tool_call>'
    result = Agent(ScriptedModel(reply, "Done."), [create_tool(order_ids, "write"), *other_tools]).run("Hello.")
    assert (order_ids, result.calls[0].content) == ([], f"Error: {HELD_CALL_MESSAGE}")


@pytest.mark.parametrize("effect", ["read", "write"])
def test_text_call_echo_is_refused_each_time(effect):
    outcome = run_replies(f"Here: {MARKED}", MARKED, "Done.", effect=effect, prompt=f"Explain {MARKED}")
    assert outcome[:2] == (0, ["refused", "refused"])


@pytest.mark.parametrize(
    ("dialect_name", "reply", "fault"),
    [
        ("llama3-json", JSON, None),
        ("llama3-json", JSON_BLOCK, HELD_CALL_MESSAGE),
        ("llama3-json", PYTHON, HELD_CALL_MESSAGE),
        ("llama3-pythonic", PYTHON, None),
        ("mistral", 'cancel_order{"order_id": 7}', None),
        ("hermes", JSON, HELD_CALL_MESSAGE),
    ],
)
def test_text_call_unmarked_runs_only_in_prompted_dialect(dialect_name, reply, fault):
    assert read_reply(reply, dialect=get_dialect(dialect_name)) == ([fault], "")


@pytest.mark.parametrize("effect", ["read", "write"])
@pytest.mark.parametrize("reply", [JSON, JSON_BLOCK])
def test_text_call_satisfying_output_is_answer(reply, effect):
    class Step(BaseModel):
        name: str
        arguments: dict[str, int]

    order_ids = []
    events = list(Agent(ScriptedModel(reply), [create_tool(order_ids, effect)]).stream("Plan.", output=Step))
    assert (order_ids, events[-1].result.output) == ([], Step(name="cancel_order", arguments=ARGUMENTS))
    assert "".join(event.text for event in events if isinstance(event, TextDelta)) == reply


def test_text_call_marked_prompted_or_not_satisfying_output_is_call():
    assert read_reply(MARKED, output_schema={})[0] == [None]
    assert read_reply(JSON, output_schema={}, dialect=get_dialect("llama3-json"))[0] == [None]
    assert read_reply(JSON, output_schema={"required": ["total"]})[0] == [HELD_CALL_MESSAGE]


@pytest.mark.parametrize(("second_reply", "call_count"), [(MARKED, 1), ("Only an example.", 0)])
def test_propose_held_call_is_proposed_only_if_confirmed(second_reply, call_count):
    model = ScriptedModel(f"Like so: {MARKED}", second_reply)
    assert len(Agent(model, [create_tool([], "write")]).propose("Hello.").calls) == call_count


@pytest.mark.parametrize("prose", ["no wait", "nein, doch nicht", "done now", "好的。"])
def test_native_call_with_prose_after_arguments_is_uncertain(prose):
    reply = {"name": "cancel_order", "arguments": f"{json.dumps(ARGUMENTS)} {prose}"}
    assert run_replies(reply, "Done.", effect="read").statuses == ["ok"]
    assert run_replies(reply, "Done.").statuses == ["refused"]
    assert run_replies(reply, reply, "Done.").statuses == ["refused", "ok"]


@given(PROSE, PROSE, st.sampled_from(list_dialect_names()), st.sampled_from(" \n"), st.integers(1, 300))
def test_text_call_any_wording_gives_same_decision(before, after, dialect_name, separator, chunk_size):
    markup = get_dialect(dialect_name).write([PastCall("cancel_order", ARGUMENTS)])
    if not markup.startswith(("<", "[TOOL")):
        markup = f"<|python_tag|>{markup}"
    before = f"A{before}{separator}"
    after = f"{separator}Z{after}"
    for reply in (before + markup, markup + after, before + markup + after):
        faults, text = read_reply(reply, chunk_size=chunk_size)
        assert faults == [HELD_CALL_MESSAGE]
        assert "cancel_order" not in text
    assert read_reply(before + markup, HELD_HISTORY, chunk_size) == ([None], before)
    assert read_reply(before + markup + after, HELD_HISTORY, chunk_size) == ([], before + markup + after)


@pytest.mark.parametrize("language", ["jsonc", "json5", "jsonl"])
def test_held_call_in_json_variant_block_is_not_confirmed(language):
    order_ids = []
    model = ScriptedModel(JSON, f"```{language}\n{JSON}\n```")
    result = Agent(model, [create_tool(order_ids, "write")]).run("Hello.")
    assert order_ids == []
    assert [record.status for record in result.calls] == ["refused"]


def test_stream_unknown_markup_is_followed_by_retrying():
    model = ScriptedModel('Sure. <acme_call>cancel_order {"order_id": 7}</acme_call>', "Shall I?")
    events = list(Agent(model, [create_tool([], "write")]).stream("Hello."))
    [index] = [index for index, event in enumerate(events) if isinstance(event, Retrying)]
    assert "".join(event.text for event in events[index:] if isinstance(event, TextDelta)) == "Shall I?"
    assert [record.status for record in events[-1].result.calls] == ["refused"]
