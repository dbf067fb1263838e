"""Approval through a callback."""

import functools
import logging

import pytest

from callwright import Agent, Tool, tool
from callwright.errors import ConfigError
from callwright.testing import ScriptedModel, call
from tests.support.turns import Shop, get_statuses, run_for_statuses, run_script, wrap_function


@pytest.mark.parametrize(("answer", "expected"), [(True, "ok"), (False, "denied"), (None, "denied"), ("no", "denied")])
async def test_callback_approves_only_with_true(answer, expected):
    shop, requested = Shop(), []

    async def approve(record):
        requested.append(record.arguments)
        return answer

    order = tool(shop.order, approval=lambda count: count > 1)
    script = [call("order", item="tea"), *[call("order", item="tea", count=9)] * 2, "Done."]
    result = await Agent(ScriptedModel(*script), [order], approve=approve).arun("go")
    assert get_statuses(result)[:2] == ["ok", expected]
    assert requested == [{"item": "tea", "count": 9}]
    assert len(shop.log) == (2 if answer is True else 1)


@pytest.mark.parametrize("approval", [True, lambda item: 1 / 0])
def test_approval_without_approver_is_denied(approval, caplog):
    shop = Shop()
    with caplog.at_level(logging.WARNING):
        result = shop.run_script([call("order", item="tea"), call("pay")], approval=approval)
    assert (shop.log, get_statuses(result)) == ([], ["denied", "skipped"])
    assert "nobody to ask" in caplog.text


@pytest.mark.parametrize(
    "wrap",
    [
        functools.partial,
        wrap_function,
        lambda pay: tool(pay, description="Another."),
        lambda pay: Tool.from_schema({"name": "pay"}, pay),
    ],
)
def test_wrapped_tool_keeps_approval(wrap):
    @tool(approval=True)
    def pay(): ...

    assert run_for_statuses([wrap(pay)], call("pay")) == ["denied"]


def test_approval_predicate_never_fails_open():
    def pay(method: str): ...

    with pytest.raises(ConfigError, match=r"'kind'.*method"):
        tool(pay, approval=lambda kind: kind == "wire")
    guarded = tool(pay, approval=lambda arguments: arguments["method"] == "wire")
    script = [call("pay", method="cash"), call("pay", method="wire")]
    assert run_for_statuses([guarded], *script, approve=lambda _: (False, "too much")) == ["ok", "denied"]


@pytest.mark.parametrize(("amount", "expected_status", "expected_paid"), [(40, "ok", [40]), ("lots", "refused", [])])
def test_callback_edit_is_validated_and_is_what_runs(amount, expected_status, expected_paid):
    paid = []

    @tool(approval=True)
    def refund(amount: int):
        paid.append(amount)

    def edit_and_approve(record):
        record.arguments["amount"] = amount
        return True

    result = run_script([refund], call("refund", amount=80), call("refund", amount=90), approve=edit_and_approve)
    assert (result.calls[0].status, paid) == (expected_status, expected_paid)
    assert [record.arguments["amount"] for record in result.calls if record.status == "ok"] == expected_paid
