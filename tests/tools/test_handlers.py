import functools

import pytest

from callwright import Context, Tool
from callwright.errors import ConfigError
from callwright.tools.schema import ArgumentValidationError
from tests.support.tools import run_tool

ORDER_DEFINITION = {
    "name": "order",
    "parameters": {"properties": {"item": {}, "count": {"default": 1}, "note": {}}, "required": ["item"]},
}


@pytest.mark.parametrize("handler", [lambda args: 0, lambda: 0, lambda item, user: 0])
def test_handler_incompatible_signature_fails_at_registration(handler):
    with pytest.raises(ConfigError, match="item, count, note"):
        Tool.from_schema(ORDER_DEFINITION, handler)


def test_handler_required_parameter_gets_schema_default_or_is_refused():
    assert Tool.from_schema(ORDER_DEFINITION, lambda item, count: 0).check({"item": "tea"})[1] == {
        "item": "tea",
        "count": 1,
    }
    assert Tool.from_schema(ORDER_DEFINITION, lambda item, count=2: 0).check({"item": "tea"})[1] == {"item": "tea"}
    with pytest.raises(ArgumentValidationError, match="note: this is required"):
        Tool.from_schema(ORDER_DEFINITION, lambda item, note: 0).check({"item": "tea"})


class OrderService:
    def __call__(self, item, count, ctx: Context):
        return item, count, ctx.data

    async def place_order(self, item, count, session: Context[dict] | None):
        return item, count, session.data


def place_order(shop, item, count, ctx: Context):
    return item, count, ctx.data


@pytest.mark.parametrize(
    "handler",
    [
        OrderService(),
        OrderService().place_order,
        functools.partial(OrderService()),
        functools.partial(place_order, "shop"),
        functools.partial(place_order, shop="shop"),
    ],
)
def test_handler_each_callable_kind_gets_context_and_defaults(handler):
    assert run_tool(Tool.from_schema(ORDER_DEFINITION, handler), item="tea") == ("tea", 1, "mine")


def test_handler_without_signature_gets_every_argument():
    assert run_tool(Tool.from_schema(ORDER_DEFINITION, dict), item="tea") == {"item": "tea"}
