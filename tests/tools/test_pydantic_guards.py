import enum
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Mapping
from datetime import date
from decimal import Decimal

import pytest
from pydantic import BaseModel, ConfigDict

from tests.support.tools import run_call, run_tool


class Size(enum.Enum):
    SMALL = "small"


class Schedule(BaseModel):
    model_config = ConfigDict(strict=True)
    days: dict[int, date]
    sizes: dict[Size, Size]


@pytest.mark.parametrize(
    "hint",
    [
        dict[int, int],
        dict[float, int],
        dict[Decimal, int],
        Mapping[int, int],
        dict[int, int] | None,
        Counter[int],
        OrderedDict[int, int],
        defaultdict[int, int],
    ],
)
def test_dict_keys_equal_after_conversion_are_refused(hint):
    def set_stock(counts: hint):
        return counts

    record = run_call(set_stock, counts={"1": 5, "01": 7})
    assert record.status != "ok"
    assert "send each key once" in record.content
    assert run_tool(set_stock, counts={"1": 5, "2": 7}) == {1: 5, 2: 7}


def test_dict_keys_in_strict_model_are_converted_and_checked():
    def save_schedule(schedule: Schedule):
        return schedule.days

    def build_schedule(days):
        return {"days": days, "sizes": {"small": "small"}}

    assert run_tool(save_schedule, schedule=build_schedule({"1": "2027-01-08"})) == {1: date(2027, 1, 8)}
    assert run_call(save_schedule, schedule=build_schedule({"0": "2027-01-08", "-0": "2027-01-09"})).status != "ok"
    assert "guard" not in run_call(save_schedule, schedule=build_schedule({"x": "2027-01-08"})).content
