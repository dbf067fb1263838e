"""Repeated writes, unknown outcomes and idempotency keys."""

import asyncio
import dataclasses
import datetime
import json
import time
import uuid
from collections.abc import Iterable
from decimal import Decimal
from typing import Annotated, Literal

import pydantic
import pytest

from callwright import Agent, Context, ToolError, to_openai, tool
from callwright.testing import ScriptedModel, call
from tests.support.turns import (
    Shop,
    confirm_held,
    get_statuses,
    run_for_statuses,
    run_script,
)

TEA = call("order", item="tea")
DECLARED = {"effect": "write"}


@pytest.mark.parametrize(
    ("script", "options", "expected_statuses", "expected_log"),
    [
        ([[TEA, TEA]], {}, "ok repeated", "tea"),
        ([[TEA, TEA], confirm_held], DECLARED, "ok repeated ok", "tea tea"),
        ([[TEA, TEA, TEA], confirm_held], DECLARED, "ok repeated repeated ok ok", "tea tea tea"),
        ([[TEA, TEA], TEA, TEA], DECLARED, "ok repeated repeated repeated", "tea"),
        ([[TEA, TEA], confirm_held, confirm_held], {}, "ok repeated ok refused", "tea tea"),
        ([TEA, call("pay"), TEA, confirm_held], DECLARED, "ok ok repeated ok", "tea paid tea"),
        ([TEA, call("pay"), TEA, TEA, confirm_held], {}, "ok ok repeated repeated ok repeated", "tea paid tea"),
        ([TEA, call("pay"), [TEA, call("order", item="jam")]], {}, "ok ok repeated skipped", "tea paid"),
        ([TEA, TEA, confirm_held], {}, "ok repeated ok", "tea tea"),
        ([TEA, TEA, TEA, confirm_held], {}, "ok repeated repeated ok", "tea tea"),
        ([TEA, TEA, call("confirm_call", call_id="call_2_0")], DECLARED, "ok repeated refused", "tea"),
        ([TEA, call("confirm_call", call_id="call_1_0")], {}, "ok refused", "tea"),
        ([[TEA, TEA], call("order", item="cursed"), confirm_held], {}, "ok repeated unknown refused", "tea cursed"),
    ],
)
def test_repeat_runs_only_when_held_and_confirmed(script, options, expected_statuses, expected_log):
    shop = Shop()
    result = shop.run_script(*script, **options)
    assert (get_statuses(result), shop.log) == (expected_statuses.split(), expected_log.split())


def test_held_call_shows_no_stale_result_and_logs_declaration(caplog):
    cart = []
    tools = [tool(lambda: f"cart: {cart}", name="get_cart"), tool(lambda item: cart.append(item), name="add_item")]
    result = run_script(tools, call("get_cart"), call("add_item", item="tea"), call("get_cart"), confirm_held)
    assert "cart: " not in result.calls[2].content
    assert (result.calls[3].name, result.calls[3].result) == ("get_cart", "cart: ['tea']")
    assert 'effect="read"' in caplog.text


def test_confirmation_tool_is_offered_from_first_hold_and_hold_ends_with_turn():
    shop = Shop()
    model = ScriptedModel([TEA, TEA], "Done.", confirm_held, "Done.")
    agent = Agent(model, [shop.order])
    saved = json.loads(json.dumps(agent.run("go").messages))
    assert get_statuses(agent.run("next", history=saved)) == ["refused"]
    assert [len(request["tools"]) for request in model.requests] == [1, 2, 2, 2]
    assert shop.log == ["tea"]


def test_confirmation_after_reload_gets_approval_and_new_key():
    keys = []
    approved = []
    order = create_keyed_order(keys)
    agent = Agent(
        ScriptedModel([call("order")] * 2, "Hm.", confirm_held, "Done."), [order], approve=record_in(approved)
    )
    saved = json.loads(json.dumps(agent.run("two").messages[:-1]))
    assert get_statuses(agent.run(history=saved)) == ["ok", "repeated", "ok"]
    assert (len(set(keys)), approved) == (2, ["order", "order"])


def create_keyed_order(keys):
    @tool(approval=True)
    def order(ctx: Context):
        keys.append(ctx.key)

    return order


def record_in(names):
    return lambda record: names.append(record.name) or True


def test_own_tool_named_confirm_call_keeps_its_name():
    tools = [Shop().order, tool(lambda: "rung", name="confirm_call")]
    result = run_script(tools, [TEA, TEA], call("confirm_call"), call("confirm_call_", call_id="call_1_1"))
    assert [record.result for record in result.calls] == ["order 1", None, "rung", "order 2"]


@pytest.mark.parametrize(
    ("error", "options", "expected"),
    [
        *((error, {}, "unknown refused ok refused") for error in (KeyError, ValueError, TypeError, AttributeError)),
        (KeyError, DECLARED, "unknown refused refused"),
        (ConnectionError, {}, "unknown refused refused"),
    ],
)
def test_call_after_failure_is_held_only_for_input_error_of_undeclared_tool(error, options, expected):
    def find(name: str):
        if name == "ada":
            raise error(name)

    def confirm_or_retry(request):
        return [*confirm_held(request), call("find", name="ada")]

    script = [call("find", name="ada"), call("find", name="Ada"), confirm_or_retry]
    assert run_for_statuses([tool(find, **options)], *script) == expected.split()


def test_unknown_outcome_of_earlier_turn_refuses_equal_call_only():
    shop = Shop()
    cursed = call("order", item="cursed")
    agent = Agent(ScriptedModel(cursed, "Unsure.", cursed, TEA, "Done."), [shop.order])
    history = to_openai(agent.run("go").messages)
    assert get_statuses(agent.run("again", history=history)) == ["refused", "ok"]
    assert shop.log == ["cursed", "tea"]


def test_idempotent_call_reuses_earlier_turns_key_until_it_succeeds():
    keys = []

    @tool(effect="idempotent")
    def charge(ctx: Context):
        keys.append(ctx.key)
        if len(keys) <= 2:
            raise ConnectionError

    agent = Agent(ScriptedModel(*[call("charge"), "Done."] * 3), [charge])
    history = []
    for _ in range(3):
        history = agent.run("go", history=history).messages
    assert keys[0] == keys[2] != keys[3]


@pytest.mark.parametrize("retry", ["succeeds", "raises", "invalid"])
def test_interrupted_idempotent_call_keeps_key_and_unknown_outcome(retry, tmp_path):
    keys = []

    dollars_type = Literal[1] if retry == "invalid" else int

    def crash(ctx: Context, dollars: int):
        keys.append(ctx.key)
        raise KeyboardInterrupt

    def charge(ctx: Context, dollars: dollars_type, note: str = "a new default"):
        keys.append(ctx.key)
        if retry == "raises":
            raise ToolError("The service is down.")

    def open_chat(function, reply):
        tools = [tool(function, name="charge", effect="idempotent")]
        return Agent(ScriptedModel(reply), tools, store=tmp_path / "chats.db").conversation("chat", owner="alice")

    with pytest.raises(KeyboardInterrupt):
        open_chat(crash, call("charge", dollars=50)).run("go")
    chat = open_chat(charge, "Done.")
    assert get_statuses(chat.resume()) == ["ok" if retry == "succeeds" else "unknown"]
    assert (len(set(keys)), len(chat.unknown)) == (1, int(retry != "succeeds"))


def test_repeat_with_factory_defaults_is_detected():
    class Basket(pydantic.BaseModel):
        item: str
        count: int = 1
        id: uuid.UUID = pydantic.Field(default_factory=uuid.uuid4)
        notes: list[str] = pydantic.Field(default_factory=list)

    @dataclasses.dataclass
    class Stamp:
        at: int = dataclasses.field(default_factory=time.time_ns)

    def order(basket: Basket, stamp: Stamp, receipt: Annotated[uuid.UUID, pydantic.Field(default_factory=uuid.uuid4)]):
        return basket.count

    baskets = [{"item": "tea"}, {"item": "tea", "count": 1, "notes": []}, {"item": "tea", "count": 2}]
    script = [call("order", basket=basket, stamp={}) for basket in baskets]
    assert get_statuses(Agent(ScriptedModel(*script, "Done."), [order]).run("go")) == ["ok", "repeated", "ok"]


@pytest.mark.parametrize("options", [{"effect": "read"}, {"effect": "idempotent"}, {"repeatable": True}])
def test_repeat_of_read_idempotent_or_repeatable_tool_runs(options):
    shop = Shop()
    shop.run_script(call("order", item="tea"), call("order", item="tea"), **options)
    assert shop.log == ["tea", "tea"]


def test_equal_calls_are_counted_per_turn():
    shop, tea = Shop(), call("order", item="tea")
    agent = Agent(ScriptedModel([tea, tea], [tea, tea], "Done.", tea, "Done."), [shop.order])
    first = agent.run("two teas")
    assert get_statuses(first) == ["ok", "repeated", "repeated", "repeated"]
    assert get_statuses(agent.run("one more", history=first.messages)) == ["ok"]


def test_write_exception_is_unknown_and_blocks_tool(caplog):
    shop = Shop()
    result = shop.run_script(call("order", item="cursed"), call("order", item="tea"), call("pay"))
    assert (shop.log, get_statuses(result), result.text) == (["cursed", "paid"], ["unknown", "refused", "ok"], "Done.")
    assert isinstance(result.calls[0].exception, RuntimeError)
    assert "unknown" in result.calls[0].content
    assert "secret detail" in caplog.text
    assert "secret detail" not in str(shop.model.requests)
    assert not result.pending


def test_idempotent_timeout_retries_with_same_key():
    keys = []

    @tool(effect="idempotent", timeout=0.05)
    async def charge(ctx: Context, amount: int):
        keys.append(ctx.key)
        await asyncio.sleep(5 if len(keys) == 1 else 0)

    five = call("charge", amount=5)
    agent = Agent(ScriptedModel([five, five], "Done.", five, "Done."), [charge])
    assert get_statuses(agent.run("go")) == ["ok", "ok"]
    agent.run("go")
    assert keys[0] == keys[1]
    assert len(set(keys)) == 3


class Basket(pydantic.BaseModel):
    sizes: list[str] = pydantic.Field(default_factory=lambda: ["large"])


@pytest.mark.parametrize(
    ("hint", "first", "second", "status"),
    [
        (Decimal, "1e999999999", "10e999999998", "repeated"),
        (Decimal, "1e-5000", "1e5000", "ok"),
        (datetime.datetime, "2027-01-02T12:00:00Z", "2027-01-02T13:00:00+01:00", "repeated"),
        (Basket, {}, {"sizes": ["large"]}, "repeated"),
        (Basket, {}, {"sizes": []}, "ok"),
        (dict, {"tags": []}, {"owners": []}, "ok"),
        (Iterable[int], [1], [2], "ok"),
        (pydantic.SecretStr, "a", "b", "ok"),
        (datetime.datetime, "2027-01-02T12:00", "20240102", "refused"),
        (datetime.date, "2027-01-02", 0, "refused"),
    ],
)
def test_fingerprint_compares_values_not_spellings(hint, first, second, status):
    def write(x: hint): ...

    assert run_for_statuses([write], call("write", x=first), call("write", x=second)) == ["ok", status]


def test_write_after_tool_error_is_retried_with_its_key():
    keys = []

    def order(ctx: Context):
        keys.append(ctx.key)
        if len(keys) == 1:
            raise ToolError("The oven is full.")

    assert run_for_statuses([order], [call("order")] * 2, call("order")) == ["error", "skipped", "ok"]
    assert keys[0] == keys[1]


def test_idempotent_retry_keeps_key_and_arguments():
    seen = []

    @tool(effect="idempotent")
    def charge(ctx: Context, items: list[str]):
        seen.append((ctx.key, items.pop()))
        raise (ConnectionError if len(seen) == 1 else ToolError)("no")

    first = run_script([charge], call("charge", items=["a", "b"]))
    assert (first.calls[0].status, first.calls[0].arguments) == ("unknown", {"items": ["a", "b"]})
    saved = json.loads(json.dumps(first.messages[:-1]))
    Agent(ScriptedModel(call("charge", items=["a", "b"]), "Done."), [charge]).run(history=saved)
    assert seen == [(seen[0][0], "b")] * 3


def test_unknown_outcome_survives_openai_export():
    tools = [tool(lambda n: 1 / 0, name="pay")]
    exported = to_openai(run_script(tools, call("pay", n=1)).messages[:-1])
    result = Agent(ScriptedModel(call("other"), "Done."), tools).run(history=exported)
    assert result.calls[0].status == "unknown"


def test_model_that_confirms_anything_gets_refusal_instead_of_hold():
    shop = Shop()
    history = shop.run_script([TEA, TEA]).messages[:-1]
    confirmation = '<tool_call>[{"name": "confirm_call", "arguments": {"call_id": "call_1_1"}}]</tool_call>'
    repeat = '<tool_call>[{"name": "order", "arguments": {"item": "tea"}}]</tool_call>'
    model = ScriptedModel(confirmation, repeat, "Done.", dialect="smollm2")
    result = Agent(model, [shop.order]).run(history=history)
    assert (get_statuses(result), shop.log) == (["ok", "repeated", "refused", "repeated"], ["tea"])
    assert "confirm_call" not in result.calls[-1].content + model.requests[0]["messages"][0]["content"]
