import dataclasses
import enum
from datetime import date, datetime
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, ConfigDict, Field

from callwright import tool
from callwright.tools.schema import ArgumentValidationError

type Day = date


class Period(BaseModel):
    model_config = ConfigDict(strict=True)
    default: datetime | str


@dataclasses.dataclass
class Report:
    start: date | str


def declare_tool(hint):
    def take(value: hint):
        """Take it.

        Args:
            value: The value.
        """

    return tool(take)


def build_value(hint, value):
    return declare_tool(hint).check({"value": value})[1]["value"]


@pytest.mark.parametrize(
    ("hint", "value", "expected"),
    [
        (datetime | str, "2025", "2025"),
        (datetime | str, 2025, "2025"),
        (datetime | str, "-1.5", "-1.5"),
        (datetime | str, "2025-01-02T03:04:05", datetime(2025, 1, 2, 3, 4, 5)),
        (date | str, "0", "0"),
        (date | str, "2025-01-02", date(2025, 1, 2)),
        (tuple[Day, Day | str], ["2025-01-02", "86400"], (date(2025, 1, 2), "86400")),
        (datetime | Decimal, "2025", Decimal(2025)),
        (list[datetime] | list[str], ["2025"], ["2025"]),
        (Period, {"default": "2025"}, Period(default="2025")),
        (Period, {"default": "2025-01-02T00:00:00"}, Period(default=datetime(2025, 1, 2))),
        (list[Report], [{"start": "0"}], [Report("0")]),
    ],
)
def test_build_values_numeric_string_is_not_a_timestamp(hint, value, expected):
    assert build_value(hint, value) == expected


def test_build_values_numeric_date_key_is_refused():
    with pytest.raises(ArgumentValidationError):
        build_value(dict[date, int], {"0": 1})


class Action(enum.IntEnum):
    ARCHIVE = 1
    ERASE = 2


class Grade(enum.Enum):
    PASSED = "P"
    NOT_GRADED = "not-graded"


@pytest.mark.parametrize(
    ("hint", "expected"),
    [
        (Action, "Values: 1 = ARCHIVE, 2 = ERASE. The value."),
        (list[Action] | None, "Values: 1 = ARCHIVE, 2 = ERASE. The value."),
        (Annotated[Literal[Action.ERASE], Field(description="Final.")], "Final. Values: 2 = ERASE. The value."),
        (Grade, 'Values: "P" = PASSED. The value.'),
    ],
)
def test_schema_enum_names_that_values_do_not_spell_are_described(hint, expected):
    parameters = declare_tool(hint).spec.parameters
    assert parameters["properties"]["value"]["description"] == expected
    assert "x-member-labels" not in repr(parameters)


class Pickup(BaseModel):
    method: Literal["pickup"] = "pickup"


class Delivery(BaseModel):
    method: Literal["delivery"] = "delivery"


def test_build_values_missing_discriminator_is_named():
    hint = Annotated[Pickup | Delivery, Field(discriminator="method")]
    assert build_value(hint, {"method": "delivery"}) == Delivery()
    with pytest.raises(ArgumentValidationError, match='"method" is a required property'):
        build_value(hint, {})
