"""Annotations here are deferred, as they are by default."""

import functools
from typing import TYPE_CHECKING, Annotated, Literal
lazy from fractions import Fraction

import pytest
from pydantic import Field

from callwright import Context, Sourced, Tool, tool
from callwright.errors import ConfigError
from tests.support.tools import STRING, define_tool, run_call, run_tool

if TYPE_CHECKING:
    from annotated_types import Gt
    from shop import Shop

    import callwright

type ShopContext = Context[Shop]
type GenericContext[Data] = Context[Data]
type NestedContext = Annotated[ShopContext, "The session."]
type OrderId = Annotated[str, Sourced, "The order."]
type Quantity = Annotated[int, Field(default=1, gt=0)]
type Size = Literal["small", "large"]
type Tree = int | list[Tree]
type Shops = list[Shop]


def take_generic(session: Context[Shop]): ...
def take_optional(session: Context[Shop] | None = None): ...
def take_qualified(session: callwright.Context[Shop]): ...
def take_quoted(session: "Context[Shop]"): ...  # noqa: UP037
def take_quoted_qualified(session: "callwright.Context[Shop] | None"): ...  # noqa: UP037
def take_alias(session: ShopContext): ...
def take_quoted_alias(session: "ShopContext"): ...  # noqa: UP037
def take_generic_alias(session: GenericContext[Shop]): ...
def take_nested_alias(session: NestedContext | None): ...


@pytest.mark.parametrize(
    "function",
    [
        take_generic,
        take_optional,
        take_qualified,
        take_quoted,
        take_quoted_qualified,
        take_alias,
        take_quoted_alias,
        take_generic_alias,
        take_nested_alias,
    ],
)
def test_context_annotation_each_form_is_injected(function):
    for declared_tool in (tool(function), define_tool({"properties": {}}, function)):
        assert declared_tool.signature.context_parameters == ["session"]
        assert declared_tool.spec.parameters["properties"] == {}


def test_undefined_annotation_that_no_schema_needs_is_ignored():
    def needs_approval(name: Shop, session: ShopContext) -> Shop:
        return session.data != "mine"

    def find_shop(shop: Shop, name: str, *, owner: Shop) -> list[Shop]:
        return [name]

    class Directory:
        @tool
        def find_shop(self: Shop, name: str) -> list[Shop]:
            return [name]

    bound_function = functools.partial(find_shop, None, owner=None)
    handler_tool = Tool.from_schema({"name": "f", "parameters": {"properties": {"name": STRING}}}, bound_function)
    for declared_tool in (tool(bound_function, approval=needs_approval), handler_tool, Directory().find_shop):
        assert run_tool(declared_tool, name="a") == ["a"]


def take_shop(value: list[Shop]): ...
def take_shops(value: Shops): ...
def take_constraint(value: Annotated[int, Gt(0)]): ...


@pytest.mark.parametrize("function", [take_shop, take_shops, take_constraint])
def test_undefined_annotation_that_the_schema_needs_raises_config_error(function):
    with pytest.raises(ConfigError, match=r"'value'.*TYPE_CHECKING"):
        tool(function)


def test_lazily_imported_annotation_is_resolved():
    def scale(ratio: Fraction) -> Shop:
        return ratio

    assert run_tool(scale, ratio="1/3") * 3 == 1


def test_type_alias_keeps_its_metadata():
    def order(order_id: OrderId, quantity: Quantity, sizes: list[Size], tree: Tree):
        return quantity, sizes, tree

    spec = tool(order).spec
    assert list(spec.sourced_parameters) == ["order_id"]
    assert spec.parameters["properties"]["order_id"] == {"type": "string", "description": "The order."}
    assert run_tool(order, order_id="go", sizes=["Small"], tree=[1, ["2"]]) == (1, ["small"], [1, [2]])
    assert run_call(order, order_id="A17", sizes=[], tree=1).status == "refused"
