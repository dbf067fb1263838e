"""The `code_interpreter` factory: its options, its description and the result that the model reads."""

import contextlib
import functools
from collections.abc import Callable, Iterable
from typing import Any, Literal

from ...errors import ConfigError, ToolError
from ...tools.context import Context
from ...tools.registry import AnyTool
from ...tools.tool import Tool
from .cell import Cell
from .functions import FunctionTable
from .sandbox import Sandbox
from .session import InterpreterSession
lazy from .bubblewrap import BubblewrapSandbox, check_availability
lazy from .monty import SUBSET_DESCRIPTION, MontySandbox

MAX_CODE_LENGTH = 100_000
_MAX_OPTION_VALUE = 1_000_000
_DESCRIPTION = "Run Python code to calculate something, and get what it prints. No files or network."


def code_interpreter(
    tools: Iterable[Callable[..., Any]] = (),
    *,
    backend: Literal["monty", "cpython"] = "monty",
    timeout: float = 10.0,
    memory_mb: int = 512,
    max_output: int = 8000,
) -> AnyTool:
    """Return a tool that runs the model's Python in a sandbox. Variables last until the run ends.

    Args:
        tools: Read-only tools that the code may call as functions.
        backend: "monty" is a subset of Python. "cpython" is all of it, in bubblewrap.
        timeout: Seconds for one snippet, including its tool calls.
        memory_mb: The sandbox's memory limit.
        max_output: The number of characters that the model gets. The middle of a longer output is removed.
    """
    _validate_limits(timeout=timeout, memory_mb=memory_mb, max_output=max_output)
    functions = FunctionTable(tools)
    create_sandbox, backend_description = _load_backend(backend, timeout, int(memory_mb * 2**20))
    prelude = "import math\n" + functions.build_stubs()

    def open_session() -> contextlib.aclosing[InterpreterSession]:
        return contextlib.aclosing(InterpreterSession(create_sandbox, prelude, timeout))

    async def run_code(ctx: Context[Any], code: str) -> str:
        if len(code) > MAX_CODE_LENGTH:
            raise ToolError("The code is too long. Send it in smaller pieces.")
        session = await ctx.resource(open_session)
        cell = Cell(code, ctx, functions)
        error_message = await session.run_cell(cell)
        output = _truncate_middle(cell.output.rstrip(), int(max_output))
        if not error_message:
            return output or "The code ran and printed nothing. Use print() to see a value."
        error_message = _truncate_middle(error_message, int(max_output))
        if output:
            error_message += f"\nPrinted before that:\n{output}"
        raise ToolError(error_message)

    description = _DESCRIPTION + backend_description + functions.build_description()
    return Tool(
        run_code, name="code_interpreter", description=description, effect="read", stateful=True, generated=True
    )


def _validate_limits(**limits: object) -> None:
    for parameter, value in limits.items():
        if not (isinstance(value, int | float) and 0 < value < _MAX_OPTION_VALUE):
            raise ConfigError(
                f"code_interpreter: {parameter} must be a number above 0 and below {_MAX_OPTION_VALUE}, got {value!r}."
            )


def _load_backend(backend: str, timeout: float, memory_bytes: int) -> tuple[Callable[[], Sandbox], str]:
    """Return the sandbox factory of `backend`, and what the tool's description says about it."""
    if backend == "monty":
        return functools.partial(MontySandbox, timeout, memory_bytes), SUBSET_DESCRIPTION
    if backend == "cpython":
        check_availability(memory_bytes)
        return functools.partial(BubblewrapSandbox, memory_bytes), ""
    raise ConfigError(f"code_interpreter: backend must be 'monty' or 'cpython', got {backend!r}.")


def _truncate_middle(text: str, max_length: int) -> str:
    if len(text) <= max_length:
        return text
    half_length = max_length // 2
    return f"{text[:half_length]}\n[…cut here: the output was too long]\n{text[len(text) - half_length :]}"
