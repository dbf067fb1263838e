"""Annotations here are strings, as in a module that still has the `__future__` import."""

from __future__ import annotations

import dataclasses
import datetime
import enum
import functools
import sqlite3
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated, Literal, NotRequired, TypedDict

import pydantic
import pytest
from pydantic import Field

from callwright import Agent, Context, Sourced, Tool, tool
from callwright.errors import ConfigError
from callwright.testing import ScriptedModel
from callwright.tools.schema import ArgumentValidationError
from tests.support.tools import run_tool

if TYPE_CHECKING:
    from shop import Shop


class Size(enum.Enum):
    SMALL = "small"
    LARGE = "large"


@dataclasses.dataclass
class Address:
    street: str
    zip: str = "00000"


class Line(TypedDict):
    item: str
    count: NotRequired[int]


class Customer(pydantic.BaseModel):
    name: str
    born: datetime.date
    friend: Customer | None = None


def test_signature_json_types_produce_plain_schema():
    def order(size: Literal["s", "l"], items: list[str], tip: float = 0.5, note: str | None = None, anything=1):
        """Order things."""

    assert tool(order).spec.description == "Order things."
    assert tool(order).spec.parameters == {
        "type": "object",
        "properties": {
            "size": {"type": "string", "enum": ["s", "l"]},
            "items": {"type": "array", "items": {"type": "string"}},
            "tip": {"type": "number", "default": 0.5},
            "note": {"anyOf": [{"type": "string"}, {"type": "null"}], "default": None},
            "anything": {"default": 1},
        },
        "required": ["size", "items"],
    }


@pytest.mark.parametrize(
    "docstring",
    [
        "Add.\n\nArgs:\n    a: The first\n        number.\n\nReturns:\n    A sum.",
        "Add.\n\nParameters\n----------\na : int\n    The first number.",
        "Add.\n\n:param a: The first number.\n:returns: A sum.",
    ],
)
def test_signature_each_docstring_style_describes_parameters(docstring):
    def add(a: int): ...

    add.__doc__ = docstring
    spec = tool(add).spec
    assert (spec.description, spec.parameters["properties"]["a"]["description"]) == ("Add.", "The first number.")


def test_signature_pydantic_types_arrive_as_objects():
    def order(size: Size, day: datetime.date, price: Decimal, to: Address, lines: list[Line], who: Customer | None):
        return size, day, price, to, lines, who

    who = {"name": "Ada", "born": "1815-12-10", "friend": {"name": "Bo", "born": "1791-12-26"}}
    arguments = {"size": "LARGE", "day": "2027-01-02", "price": 19.99, "to": {"street": "Way", "zip": None}}
    assert run_tool(order, **arguments, lines=[{"item": "tea", "count": "2"}], who=who) == (
        Size.LARGE,
        datetime.date(2027, 1, 2),
        Decimal("19.99"),
        Address("Way"),
        [{"item": "tea", "count": 2}],
        Customer(**who),
    )


def test_signature_decimal_keeps_every_digit():
    def pay(amount: Decimal):
        return amount

    model = ScriptedModel({"name": "pay", "arguments": '{"amount": 12345678901234567.89}'}, "ok")
    assert Agent(model, [pay]).run("go").calls[0].result == Decimal("12345678901234567.89")


def test_signature_field_sets_bounds_description_and_default():
    def rate(stars: Annotated[int, Field(ge=1, le=5, description="Stars.")], schema: int = Field(7, gt=0), _id=None):
        return stars, schema

    properties = tool(rate).spec.parameters["properties"]
    assert properties["stars"] == {"type": "integer", "minimum": 1, "maximum": 5, "description": "Stars."}
    assert tool(rate).spec.parameters["required"] == ["stars"]
    assert run_tool(rate, stars=5) == (5, 7)
    with pytest.raises(ArgumentValidationError, match="stars: 6 is greater than the maximum of 5"):
        tool(rate).check({"stars": 6})


def test_signature_undeclared_nested_key_is_refused():
    def ship(to: Address): ...

    with pytest.raises(ArgumentValidationError, match="flat"):
        tool(ship).check({"to": {"street": "Way", "flat": 5}})


def test_signature_custom_validator_message_is_reported():
    def require_even(number):
        if number % 2:
            raise ValueError("must be require_even")
        return number

    def pair(number: Annotated[int, pydantic.AfterValidator(require_even)]): ...

    with pytest.raises(ArgumentValidationError, match=r"number: .*must be require_even"):
        tool(pair).check({"number": 3})


def test_signature_local_class_in_string_annotation_is_resolved():
    class Local(pydantic.BaseModel):
        x: int

    @tool
    def take(value: Local):
        return value

    assert run_tool(take, value={"x": 1}) == Local(x=1)


def test_tool_each_callable_kind_runs():
    class Till:
        rate = 2

        def plain(self, points: int, /):
            return points * self.rate

        @tool(effect="read")
        def declared(self, points: int):
            return points * self.rate

        async def __call__(self, points: int):
            return points * self.rate

    async def scaled(rate, points: int, bonus=0):
        return rate * points + bonus

    assert Till().declared(4) == 8
    for function in (Till().plain, Till().declared, Till(), functools.partial(scaled, 2, bonus=0)):
        assert list((function if isinstance(function, Tool) else tool(function)).spec.parameters["properties"]) == [
            "points"
        ]
        assert run_tool(function, points=4) == 8
    with pytest.raises(ConfigError, match="self"):
        Agent(ScriptedModel(), [Till.declared])


def test_tool_sync_wrapper_of_coroutine_is_awaited():
    async def inner(x: int):
        return x

    assert run_tool(functools.wraps(inner)(lambda **keywords: inner(**keywords)), x=1) == 1


def test_signature_context_parameter_is_hidden_and_not_settable():
    def whoami(ctx: Context[Shop], name: Annotated[str, Sourced] = ""):
        return ctx.data

    assert list(tool(whoami).spec.parameters["properties"]) == ["name"]
    assert run_tool(whoami) == "mine"
    with pytest.raises(ArgumentValidationError, match="ctx"):
        tool(whoami).check({"ctx": "theirs"})


def take_var_positional(*items: str): ...
def take_var_keyword(**extras): ...
def take_connection(fine: datetime.date, connection: sqlite3.Connection): ...
def take_undefined_type(shop: Shop): ...
def yield_nothing():
    yield


@pytest.mark.parametrize(
    ("function", "expected_message"),
    [
        (take_var_positional, "items"),
        (take_var_keyword, "extras"),
        (take_connection, "'connection'"),
        (take_undefined_type, "'shop'"),
        (yield_nothing, "generator"),
        (lambda: 1, "name="),
        ({"name": "x"}, "from_schema"),
    ],
)
def test_tool_invalid_function_fails_at_registration(function, expected_message):
    with pytest.raises(ConfigError, match=expected_message):
        Agent(ScriptedModel(), [function])


def test_tool_duplicate_name_or_invalid_option_raises_config_error():
    def f(): ...

    with pytest.raises(ConfigError, match="Two tools are named 'f'"):
        Agent(ScriptedModel(), [f, tool(f)])
    for options in ({"effect": "readonly"}, {"timeout": 0}, {"efect": "read"}):
        with pytest.raises(ConfigError, match=next(iter(options))):
            tool(f, **options)


def test_signature_unannotated_ctx_raises_config_error():
    with pytest.raises(ConfigError, match="ctx: Context"):
        Tool(lambda ctx: 0, name="balance")
