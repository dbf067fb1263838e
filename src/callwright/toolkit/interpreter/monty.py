"""The default back end: Monty, a Python subset with no access to the system, in a worker process.

It uses Monty's blocking client, since the async one can abort the host process at exit.
"""

import contextlib
import functools
import os
import signal

from ...errors import ConfigError, ToolError, require_extra
from .sandbox import (
    CRASH_MESSAGE,
    MAX_OUTPUT_LENGTH,
    MEMORY_LIMIT_MESSAGE,
    TIMEOUT_MESSAGE,
    HostCallback,
    OutputCallback,
    SandboxTerminatedError,
)

with require_extra("sandbox"):
    import pydantic_monty as monty

SUBSET_DESCRIPTION = (
    " A Python subset, with math, statistics, decimal, random, datetime, re, json, itertools, collections."
    " No numpy, fractions, yield, del or super()."
)
_MAX_WORKERS = 1024  # a run keeps its worker until it ends, so the default of one for each core would queue runs


@functools.cache
def _get_pool() -> tuple[int, monty.Monty]:
    """Return the id of the process that started the worker pool, and the pool."""
    pool = monty.Monty(min_processes=0, max_processes=_MAX_WORKERS, checkout_timeout=0)
    return os.getpid(), pool.__enter__()


class MontySandbox:
    def __init__(self, timeout: float, memory_bytes: int) -> None:
        owner_pid, pool = _get_pool()
        if owner_pid != os.getpid():  # using an inherited pool would hang both processes
            raise ConfigError(
                "Monty cannot run in a process forked after its first use. "
                "Fork before any code runs, start processes with 'spawn', or use backend='cpython'."
            )
        self._was_killed = False
        worker_timeout = timeout + 1  # ends the code even if the host has died
        self._session = pool.checkout(
            limits={"max_memory": memory_bytes, "max_feed_duration_secs": worker_timeout, "max_suspensions": 2**31},
            os_policy={"sleep_system_max": worker_timeout},
        )
        try:
            self._worker_pid = self._session.__enter__().worker_pid
        except TimeoutError:  # waiting would block the event loop whose runs hold the workers
            raise ToolError("Too many interpreters are running at once. Try again later.") from None

    def run_code(self, code: str, write_output: OutputCallback, call_host: HostCallback) -> str | None:
        try:
            self._session.feed_run(
                code, external_lookup={"_host": call_host}, print_callback=lambda _, text: write_output(text)
            )
        except (monty.MontyRuntimeError, monty.MontySyntaxError) as error:
            if isinstance(error.exception(), MemoryError):
                raise SandboxTerminatedError(MEMORY_LIMIT_MESSAGE) from None
            if self._session.worker_pid is None:
                raise SandboxTerminatedError(CRASH_MESSAGE) from None
            location = "".join(f" (line {frame.line})" for frame in error.traceback()[:1])
            return error.display("type-msg")[:MAX_OUTPUT_LENGTH] + location
        except monty.MontyError as error:
            self._worker_pid = None
            if getattr(error, "timed_out", False):
                raise SandboxTerminatedError(TIMEOUT_MESSAGE) from None
            raise SandboxTerminatedError(CRASH_MESSAGE) from None
        return None

    def kill_process(self) -> None:
        worker_pid = self._worker_pid
        if not worker_pid:
            return
        self._worker_pid = None
        self._was_killed = True
        with contextlib.suppress(OSError):
            os.kill(worker_pid, getattr(signal, "SIGKILL", signal.SIGTERM))

    def close(self) -> None:
        self._worker_pid = None  # from here on the worker may serve another run
        if self._was_killed:  # the pool reuses a worker unless it has seen that worker fail
            with contextlib.suppress(monty.MontyError, RuntimeError):
                self._session.feed_run("None")
        with contextlib.suppress(monty.MontyError):
            self._session.__exit__(None, None, None)
