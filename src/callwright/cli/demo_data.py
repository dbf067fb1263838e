"""The demo's questions and tools."""

from pathlib import Path
from typing import Any

lazy from ..tools.tool import Tool
lazy from .toolsfile import load_tools_file

QUESTIONS = (
    "I'd like to order a Margherita for Jan Nowak.",
    "I am in the bronze tier with 8 points. How much store credit is that?",
)


def load_demo_tools(*, requires_approval: bool = False) -> list[Tool[..., Any]]:
    """Load the example tools. With `requires_approval`, each order waits for a decision."""
    package_directory = Path(__file__).parents[1]
    examples_directory = package_directory / "examples"
    if not examples_directory.is_dir():  # a wheel has the examples inside the package, a checkout at its root
        examples_directory = package_directory.parents[1] / "examples"
    tools = [*load_tools_file(examples_directory / name).tools for name in ("pizzeria.py", "loyalty.py")]
    if requires_approval:
        next(tool for tool in tools if tool.name == "place_order").approval = True
    return [tool for tool in tools if tool.name != "reverse_string"]
