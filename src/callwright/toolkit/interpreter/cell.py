"""One snippet of the model's code: its execution, its output and its tool calls."""

import asyncio
import concurrent.futures
from typing import Any, NoReturn

from ...errors import ToolError
from ...tools.context import Context
from .functions import FunctionTable, encode_error, encode_result
from .last_value import LAST_EXPRESSION_VARIABLE, capture_last_value
from .sandbox import MAX_OUTPUT_LENGTH, OUTPUT_LIMIT_MESSAGE, Sandbox, SandboxTerminatedError

MAX_TOOL_CALLS = 1000  # for each cell
_CALL_LIMIT_MESSAGE = "The code was stopped at its limit on the number and size of function calls."
# Prints at most {length} characters from each end of the value's repr.
_PRINT_TEMPLATE = (
    "if {variable} is not None: "
    "print({label!r} + (lambda text: text[:{length}] + text[{length}:][-{length}:])(f'{{{variable}!r}}'))"
)


class Cell:
    """`run_code` and its callbacks run on the sandbox's thread. The other methods run on the event loop."""

    def __init__(self, code: str, context: Context[Any], functions: FunctionTable) -> None:
        self._code = code
        self._context = context
        self._functions = functions
        self._loop = asyncio.get_running_loop()
        self._call_count = 0
        self._current_call: concurrent.futures.Future[str] | None = None
        self._output_chunks: list[str] = []
        self._output_length = 0
        self.abort_reason: asyncio.Future[str] = self._loop.create_future()

    @property
    def output(self) -> str:
        return "".join(self._output_chunks)

    def run_code(self, sandbox: Sandbox, prelude: str) -> str | None:
        """Run `prelude` and the cell's code, and print its last value. Return the error message, if any."""
        if prelude:
            error_message = sandbox.run_code(prelude, self._write_output, self._call_host)
            if error_message:
                return error_message
        code, variable = capture_last_value(self._code)
        error_message = sandbox.run_code(f"{code}\n\nNone", self._write_output, self._call_host)
        if error_message or not variable:
            return error_message
        return self._print_last_value(sandbox, variable)

    def _print_last_value(self, sandbox: Sandbox, variable: str) -> str | None:
        """Print a last expression on its own line, and a last assignment only if there is no other output."""
        label = ""
        if variable != LAST_EXPRESSION_VARIABLE:
            if self._output_length:
                return None
            label = f"{variable} = "
        elif self._output_length and not self.output.endswith("\n"):
            label = "\n"
        code = _PRINT_TEMPLATE.format(variable=variable, label=label, length=MAX_OUTPUT_LENGTH // 4)
        return sandbox.run_code(code, self._write_output, self._call_host)

    def _write_output(self, text: str) -> None:
        self._output_length += len(text)
        self._output_chunks.append(text[:MAX_OUTPUT_LENGTH])
        if self._output_length > MAX_OUTPUT_LENGTH:
            self._raise_limit_error(OUTPUT_LIMIT_MESSAGE)

    def _call_host(self, request: str) -> str:
        if len(request) > MAX_OUTPUT_LENGTH or self._call_count >= MAX_TOOL_CALLS:
            self._raise_limit_error(_CALL_LIMIT_MESSAGE)
        self._call_count += 1
        self._current_call = asyncio.run_coroutine_threadsafe(self._call_tool(request), self._loop)
        return self._current_call.result()

    def _raise_limit_error(self, reason: str) -> NoReturn:
        self._loop.call_soon_threadsafe(self.abort_execution, reason)  # the code could catch the exception alone
        raise SandboxTerminatedError(reason)

    def abort_execution(self, reason: str) -> None:
        """Record the first `reason`, cancel the running tool call, and refuse later ones."""
        if not self.abort_reason.done():
            self.abort_reason.set_result(reason)
        if self._current_call:
            self._current_call.cancel()

    async def _call_tool(self, request: str) -> str:
        if self.abort_reason.done():
            return encode_error(self.abort_reason.result())
        try:
            tool, arguments = self._functions.decode_call(request)
            result = await self._context.call(tool, arguments)
        except ToolError as error:
            return encode_error(str(error))
        return encode_result(result)
