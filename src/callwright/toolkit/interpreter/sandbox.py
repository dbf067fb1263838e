"""The interface of an interpreter back end."""

from collections.abc import Callable
from typing import Protocol

MAX_OUTPUT_LENGTH = 1_000_000  # characters; code that prints more is stopped
TIMEOUT_MESSAGE = "The code was stopped at its time limit."
MEMORY_LIMIT_MESSAGE = "MemoryError: the code was stopped at its memory limit."
OUTPUT_LIMIT_MESSAGE = "The code was stopped at its output limit: it printed too much."
CRASH_MESSAGE = "The interpreter stopped unexpectedly."

type OutputCallback = Callable[[str], None]
type HostCallback = Callable[[str], str]


class SandboxTerminatedError(Exception):
    """The sandbox cannot be used again. The message gives the model the reason."""


class Sandbox(Protocol):
    """Its methods block, and only `kill_process` may run concurrently with another."""

    def run_code(self, code: str, write_output: OutputCallback, call_host: HostCallback) -> str | None:
        """Run `code`, which sees `call_host` as `_host`. Return the exception that it raised, as text."""

    def kill_process(self) -> None:
        """Kill the sandbox's process, from any thread."""

    def close(self) -> None: ...
