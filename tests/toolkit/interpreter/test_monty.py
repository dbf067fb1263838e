import asyncio
import functools
import os

from callwright import Agent
from callwright.toolkit import code_interpreter
from callwright.toolkit.interpreter import monty
from callwright.toolkit.interpreter.monty import MontySandbox
from tests.support.interpreter_runs import build_model, run_snippets


async def test_monty_exhausted_pool_refuses_without_waiting(monkeypatch):
    monkeypatch.setattr(monty, "_MAX_WORKERS", 2)
    monkeypatch.setattr(monty, "_get_pool", functools.cache(monty._get_pool.__wrapped__))
    results = await asyncio.gather(*(Agent(build_model("1"), [code_interpreter()]).arun("Go.") for _ in range(3)))
    assert [result.calls[0].content[:15] for result in results] == ["1", "1", "Error: Too many"]


def test_monty_killed_idle_worker_is_not_reused():
    for _ in range(10):
        sandbox = MontySandbox(10, 2**28)
        assert sandbox.run_code("1", print, str) is None
        sandbox.kill_process()
        sandbox.close()


def test_monty_forked_process_is_refused(monkeypatch, caplog):
    assert run_snippets(code_interpreter(), "1")[0].content == "1"
    monkeypatch.setattr(os, "getpid", lambda: 0)
    assert run_snippets(code_interpreter(), "1")[0].status == "error"
    assert "Fork before any code runs" in caplog.text
