import asyncio
from decimal import Decimal
from typing import Annotated, Literal

from callwright import Agent, Context, Sourced, ToolError, tool
from callwright.events import CallFinished
from callwright.toolkit import code_interpreter
from tests.support.interpreter_runs import build_model, run_snippets


@tool(effect="read")
def get_price(ctx: Context[dict], item: str, size: Literal["small", "large"] = "small") -> dict:
    """The price of an item."""
    if item == "broken":
        raise OSError("password=hunter2")
    if item not in ctx.data:
        raise ToolError(f"We have no {item}.")
    return {"cents": ctx.data[item] * {"small": 1, "large": 2}[size], "tax": Decimal("0.10")}


def test_function_calls_run_in_one_step(backend):
    model = build_model("sum(get_price(f'item{n}', size='large')['cents'] for n in range(20))")
    agent = Agent(model, [code_interpreter([get_price], backend=backend)])
    events = list(agent.stream("Go.", context={f"item{n}": n for n in range(20)}))
    finished = [event.call for event in events if isinstance(event, CallFinished)]
    assert [record.name for record in finished] == ["get_price"] * 20 + ["code_interpreter"]
    assert (finished[3].arguments, finished[-1].content) == ({"item": "item3", "size": "large"}, "380")
    assert len(model.requests) == 2
    assert "get_price(item, size): The price of an item." in model.requests[0]["tools"][0]["function"]["description"]


def test_function_calls_are_validated_and_exceptions_hidden(backend):
    expected = {
        "get_price('tea')": "{'cents': 3, 'tax': '0.10'}",
        "get_price('tea', 'huge')": "Invalid arguments",
        "get_price('tea', item='tea')": "takes each of these once",
        "get_price('tea', 'small', 1)": "takes each of these once",
        "get_price('tea', ctx=1)": "Invalid arguments",
        "try: get_price('gin')\nexcept RuntimeError as error: print('caught', error)": "caught We have no gin.",
        "get_price('broken')": "the tool failed",
        "_host('[')": "Call one of the listed functions",
    }
    records = run_snippets(code_interpreter([get_price], backend=backend), *expected, context={"tea": 3})
    for record, text in zip(records, expected.values(), strict=True):
        assert text in record.content
        assert "hunter2" not in record.content


def test_function_call_with_unsourced_argument_is_refused():
    @tool(effect="read")
    def get_balance(user: Annotated[str, Sourced]) -> int:
        return 5

    assert (
        "Nobody gave this value" in run_snippets(code_interpreter([get_balance]), "get_balance('Mallory')")[0].content
    )


def test_function_calls_stop_at_count_limit_and_timeout(backend, monkeypatch):
    monkeypatch.setattr("callwright.toolkit.interpreter.cell.MAX_TOOL_CALLS", 5)
    executions = []

    @tool(effect="read", name="shop.count-up")
    async def count_call(hang: bool = False) -> None:
        executions.append(1)
        await asyncio.sleep(600 * hang)

    endless_calls = "while True:\n    try: shop_count_up()\n    except BaseException: pass"
    assert (
        "limit on the number" in run_snippets(code_interpreter([count_call], backend=backend), endless_calls)[0].content
    )
    assert len(executions) == 5
    assert (
        "time limit"
        in run_snippets(code_interpreter([count_call], backend=backend, timeout=0.2), "shop_count_up(True)")[0].content
    )
