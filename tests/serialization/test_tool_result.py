import dataclasses
import datetime
import email.message
import enum
import functools
import ipaddress
import itertools
import json
import math
import pathlib
import sqlite3
import time
import types
import uuid
from contextlib import closing
from decimal import Decimal
from typing import Any, NamedTuple

import msgspec
import numpy
import pandas
import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

from callwright.serialization.tool_result import (
    MAX_RESULT_LENGTH,
    TRUNCATION_MARKER,
    ResultSerializationError,
    serialize_result,
)


class Stock(NamedTuple):
    reserved: int
    available: int


class Status(enum.IntEnum):
    SHIPPED = 3


@dataclasses.dataclass
class Shelf:
    stock: Any


class Bin(msgspec.Struct, rename="upper", tag=True):
    stock: Any


class Warehouse(pydantic.BaseModel):
    stock: Any
    password: str = pydantic.Field("secret", exclude=True)


class Account(pydantic.BaseModel):
    digits: list[int]

    @pydantic.field_serializer("digits", when_used="json")
    def mask_digits(self, digits):
        return digits[-1:]


class Invoice:
    __slots__ = ("_token", "net", "unset")

    def __init__(self):
        self.net = 10
        self._token = "secret"

    @property
    def gross(self):
        return 12


class Placeholder:
    def __init__(self):
        self.api_key = "secret"

    def __repr__(self):
        return "<Placeholder>"


class Query:
    def __iter__(self):
        return iter([Stock(9, 2)])

    def __str__(self):
        return "SELECT * FROM stock"


class ExpiredEntity:
    """Has the attributes of a SQLAlchemy entity after a commit."""

    _sa_class_manager = None

    def __init__(self):
        columns = [types.SimpleNamespace(key="total", deferred=False)]
        self._sa_instance_state = types.SimpleNamespace(mapper=types.SimpleNamespace(column_attrs=columns))

    def __repr__(self):
        return "<Order 1>"

    @functools.cached_property
    def total(self):
        return 25


class Detached:
    @property
    def total(self):
        raise ConnectionError("secret")


def decode_result(value):
    return json.loads(serialize_result(value))


def test_serialize_result_common_types_become_json():
    class Order(pydantic.BaseModel):
        day: datetime.date

    connection = sqlite3.connect(":memory:")
    connection.row_factory = sqlite3.Row
    row = connection.execute("SELECT 1 AS id").fetchone()
    connection.close()
    assert serialize_result('as "is"') == 'as "is"'
    assert json.loads(serialize_result([None, Decimal("1.10"), Order(day="2027-01-02"), row, range(2)])) == [
        *(None, "1.10", {"day": "2027-01-02"}, {"id": 1}, [0, 1])
    ]
    assert serialize_result({"żółć": "雪"}) == '{"żółć":"雪"}'
    assert serialize_result("x" * 10**6) == "x" * MAX_RESULT_LENGTH + TRUNCATION_MARKER


LABELLED_VALUES = [
    (Stock(9, 2), {"reserved": 9, "available": 2}),
    (Status.SHIPPED, {"name": "SHIPPED", "value": 3}),
    ([math.inf, -math.inf, math.nan, None], ["Infinity", "-Infinity", "NaN", None]),
    (datetime.timedelta(seconds=30), "PT30S"),
]


@pytest.mark.parametrize(("value", "expected"), LABELLED_VALUES)
@pytest.mark.parametrize("container", [dict, Shelf, Warehouse, types.SimpleNamespace])
def test_serialize_result_nested_value_keeps_its_labels(container, value, expected):
    assert decode_result([container(stock=value)]) == [{"stock": expected}]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (Bin(Stock(9, 2)), {"type": "Bin", "STOCK": {"reserved": 9, "available": 2}}),
        (Account(digits=[1, 2, 3]), {"digits": [3]}),
        (Query(), [{"reserved": 9, "available": 2}]),
        (ExpiredEntity(), {"total": 25}),
        (Invoice(), {"gross": 12, "net": 10}),
        ({(1, 2): 0, None: 1, Status.SHIPPED: 2}, {"[1,2]": 0, "null": 1, "SHIPPED": 2}),
        ({1: "a", "1": "b"}, [["1", "a"], ["1", "b"]]),
        ([b"caf\xc3\xa9", b"\x00\xff"], ["café", {"base64": "AP8="}]),
        ({"items": (item for item in "ab")}, {"items": ["a", "b"]}),
        ([pathlib.PurePosixPath("/a"), ipaddress.ip_network("10.0.0.0/8")], ["/a", "10.0.0.0/8"]),
        ([uuid.UUID(int=0), pydantic.SecretStr("secret")], ["00000000-0000-0000-0000-000000000000", "*" * 10]),
        (numpy.array([[1.5, numpy.inf]]), [[1.5, "Infinity"]]),
        (numpy.array(["2027-01-02"], dtype="datetime64[ns]"), ["2027-01-02T00:00:00.000000000"]),
        (numpy.timedelta64(5, "ns"), "5 nanoseconds"),
        (numpy.array([(1, 2.5)], dtype=[("id", int), ("price", float)]), [{"id": 1, "price": 2.5}]),
    ],
)
def test_serialize_result_object_is_shown_whole(value, expected):
    assert decode_result(value) == expected


def test_serialize_result_unusual_scalars_are_readable():
    assert serialize_result(b"plain text") == "plain text"
    assert decode_result(10**5000) == "1" + "0" * 5000
    assert decode_result(time.gmtime(0))["tm_year"] == 1970
    assert decode_result(["\ud83c"]) == ["\ud83c"]


def test_serialize_result_cursor_rows_have_column_names():
    with closing(sqlite3.connect(":memory:")) as connection:
        assert decode_result(connection.execute("SELECT 1 AS id")) == [{"id": 1}]
        connection.row_factory = sqlite3.Row
        assert decode_result(connection.execute("SELECT 1 AS id, 2 AS id")) == [[["id", 1], ["id", 2]]]


SALES = pandas.DataFrame({"region": ["west", "east"], "year": [2026, 2027], "revenue": [5, 70]})


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (SALES[:1], [{"region": "west", "year": 2026, "revenue": 5}]),
        (SALES[1:], [{"index": 1, "region": "east", "year": 2027, "revenue": 70}]),
        (SALES[:0], {"columns": ["region", "year", "revenue"], "rows": []}),
        (SALES[:1].groupby(["region", "year"]).sum(), [{"region": "west", "year": 2026, "revenue": 5}]),
        (SALES[:1].region.value_counts(), [{"region": "west", "count": 1}]),
        (SALES.revenue, {"revenue": [5, 70]}),
        (SALES[["year", "revenue"]].max(), {"year": 2027, "revenue": 70}),
        (
            SALES.pivot(index="region", columns="year", values="revenue")[:1],
            [{"region": "east", "year=2026": None, "year=2027": 70}],
        ),
        (pandas.Series([pandas.NaT], pandas.to_datetime(["2027-01-02"])), {"2027-01-02T00:00:00": None}),
        (pandas.DataFrame({"id": [2**60 + 1], "share": [0.5]}), [{"id": 2**60 + 1, "share": 0.5}]),
    ],
)
def test_serialize_result_pandas_data_keeps_its_index(value, expected):
    assert decode_result(value) == expected


def test_serialize_result_back_reference_names_its_target():
    customer = types.SimpleNamespace(orders=[])
    customer.orders.append(Shelf(customer))
    assert decode_result({"customer": customer}) == {"customer": {"orders": [{"stock": "(same as result.customer)"}]}}


def test_serialize_result_exponential_structure_is_truncated():
    value = []
    for _ in range(60):
        value = [value, value]
    assert serialize_result(value, 1000).endswith(TRUNCATION_MARKER)


async def iter_pages():
    yield 1


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (object(), "no public attributes"),
        (Placeholder(), "repr"),
        (len, "repr"),
        (Detached(), "raised ConnectionError"),
        (bytes(1000), "1,000 bytes of binary data"),
        (iter_pages(), "has not run"),
        (itertools.repeat(1), "more than 1,000,000 items"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_serialize_result_unsupported_value_error_names_type_and_path(value, reason):
    with pytest.raises(ResultSerializationError, match=reason) as raised:
        serialize_result({"items": [value]})
    assert f"{type(value).__qualname__} at result.items[0]" in str(raised.value)
    assert "secret" not in str(raised.value)


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(max_size=5),
    lambda children: st.lists(children, max_size=3) | st.dictionaries(st.text(max_size=3), children, max_size=3),
    max_leaves=8,
)


@given(JSON_VALUES)
def test_serialize_result_json_value_round_trips(value):
    assert decode_result([value]) == [value]


def test_serialize_email_message_includes_decoded_body():
    message = email.message.EmailMessage()
    message["Subject"] = "Zażółć"
    assert json.loads(serialize_result(message)) == {"Subject": "Zażółć"}
    message.set_content("Gęślą", charset="iso-8859-2", cte="base64")
    assert json.loads(serialize_result(message))["body"] == "Gęślą\n"
    message.add_alternative("<p>Hi</p>", subtype="html")
    assert [part["body"] for part in json.loads(serialize_result(message))["body"]] == ["Gęślą\n", "<p>Hi</p>\n"]


def test_serialize_repr_with_nested_default_repr_raises():
    class Cart:
        def __repr__(self):
            return f"Cart({object()!r})"

    with pytest.raises(ResultSerializationError, match="does not show its data"):
        serialize_result(Cart())


def test_serialize_plain_rows_with_null_keeps_non_finite_numbers():
    assert serialize_result([{"a": None, "b": 1.5}]) == '[{"a":null,"b":1.5}]'
    assert serialize_result([{"a": None, "b": [math.nan]}]) == '[{"a":null,"b":["NaN"]}]'


class Page:
    def __init__(self, rows, **attributes):
        self._rows = rows
        vars(self).update(attributes)

    def __iter__(self):
        return iter(self._rows)


class SlottedPage(list):
    __slots__ = ("cursor", "total")


def test_serialize_result_iterable_keeps_its_data_attributes():
    rows = ["a", "b"]
    assert decode_result(Page(rows, total=40, cursor=None)) == {"total": 40, "cursor": None, "items": rows}
    assert decode_result(Page(iter(rows), tags=["a"])) == {"tags": ["a"], "items": rows}
    assert decode_result(Page(rows, results=rows, total=40)) == {"results": rows, "total": 40}
    assert decode_result(Page(rows, items=2)) == [["items", 2], ["items", rows]]
    page = SlottedPage(rows)
    page.total = 40
    assert decode_result(page) == {"total": 40, "items": rows}


def test_serialize_result_iterable_without_other_data_is_a_list():
    rows = ["a", "b"]
    assert decode_result(Page(rows, session=object())) == rows
    assert decode_result(Page(rows, results=rows)) == rows
