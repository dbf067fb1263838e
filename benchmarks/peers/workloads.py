"""What is measured, and the tools that every contender gets.

Tools are typed `def` functions, except `fetch`, which has to wait and so is `async def`.
"""

import asyncio
from collections.abc import Callable
from typing import Literal, NamedTuple

INSTRUCTIONS = "You are a shop's assistant. Use the tools."
MAX_STEPS = 1000


def calculate_bucks(tier: Literal["bronze", "silver", "gold"], points: int) -> str:
    """Convert loyalty points to store credit."""
    return f"{points * {'bronze': 0.25, 'silver': 0.5, 'gold': 1}[tier]:.2f} bucks"


def place_order(user: str, products: list[str]) -> str:
    """Order products for a user."""
    return f"Ordered {len(products)} products for {user}."


def read_page(number: int) -> str:
    """Read one page of the catalogue."""
    return f'Page {number}: a "thin" crust, tomato and basil.\n'.ljust(64) * 32


def save_text(text: str) -> str:
    """Save a text."""
    return f"Saved {len(text)} characters and {text.count(' ')} spaces."


async def fetch(milliseconds: int) -> str:
    """Look something up in a slow service."""
    await asyncio.sleep(milliseconds / 1000)
    return f"Found after {milliseconds} ms."


def create_filler_tool(number):
    def find_products(query: str, limit: int, in_stock: bool) -> str:
        return query

    find_products.__name__ = find_products.__qualname__ = f"find_in_aisle_{number}"
    find_products.__doc__ = f"Search the products in aisle {number} by name, and list the best matches."
    return find_products


class Measurement(NamedTuple):
    title: str
    metric: Literal["cpu", "wall", "memory"]
    target: float  # callwright's share of the best peer


class Workload(NamedTuple):
    script: str  # see scripts.py
    size: int
    tools: list[Callable]
    measurements: list[Measurement]
    is_streamed: bool = False
    concurrency: int = 1
    is_cold: bool = False  # in a new process with no warm-up, on the SDK's default transport


_TWO_TOOLS = [calculate_bucks, place_order]
_HUNDRED_TOOLS = [*_TWO_TOOLS, *map(create_filler_tool, range(98))]

WORKLOADS = {
    "cold": Workload(
        "exchange", 2, _TWO_TOOLS, [Measurement("cold process to first answer", "cpu", 0.5)], is_cold=True
    ),
    "exchange": Workload("exchange", 2, _TWO_TOOLS, [Measurement("two-request exchange, 2 tools", "cpu", 0.4)]),
    "tools100": Workload("exchange", 100, _HUNDRED_TOOLS, [Measurement("two-request exchange, 100 tools", "cpu", 0.1)]),
    "chain50": Workload("chain", 50, [read_page], [Measurement("50-step chain, 2 KB results", "cpu", 0.2)]),
    "chain200": Workload("chain", 200, [read_page], [Measurement("200-step chain, 2 KB results", "cpu", 0.1)]),
    "arguments": Workload(
        "arguments",
        160,
        [save_text],
        [Measurement("160 KB of arguments in 4-character deltas", "cpu", 0.25)],
        is_streamed=True,
    ),
    "burst": Workload(
        "burst", 2000, _TWO_TOOLS, [Measurement("2,000 text deltas in a burst", "cpu", 0.25)], is_streamed=True
    ),
    "paced": Workload(
        "paced", 500, _TWO_TOOLS, [Measurement("500 text deltas, 2 ms apart", "cpu", 0.9)], is_streamed=True
    ),
    "crowd": Workload(
        "slow",
        200,
        _TWO_TOOLS,
        [
            Measurement("500 conversations at once: CPU", "cpu", 0.33),
            Measurement("500 at once: wall time", "wall", 0.5),
        ],
        concurrency=500,
    ),
    "memory": Workload(
        "slow", 200, _TWO_TOOLS, [Measurement("500 at once: peak memory", "memory", 0.8)], concurrency=500, is_cold=True
    ),
    "reads": Workload(
        "reads", 150, [fetch], [Measurement("4 streamed reads: wall time", "wall", 0.52)], is_streamed=True
    ),
}
