import asyncio
import contextlib
import os
from pathlib import Path

import pytest

from callwright import Agent, tool
from callwright.toolkit import code_interpreter
from tests.support.interpreter_runs import build_model, run_snippets


def test_session_keeps_variables_for_one_run(backend):
    interpreter = code_interpreter(backend=backend)
    assert [record.content for record in run_snippets(interpreter, "n = 0", "n += 1; n", "n += 1; n")] == [
        "n = 0",
        "1",
        "2",
    ]
    assert "NameError" in run_snippets(interpreter, "n")[0].content


async def test_session_concurrent_runs_share_no_state(backend):
    interpreter = code_interpreter(backend=backend)
    results = await asyncio.gather(*(Agent(build_model(f"n = {n}", "n"), [interpreter]).arun("Go.") for n in range(8)))
    assert [result.calls[1].content for result in results] == [str(n) for n in range(8)]


@pytest.mark.parametrize(
    ("code", "limit"),
    [
        ("while True: pass", "time limit"),
        ("while True:\n    try:\n        while True: pass\n    except BaseException: pass", "time limit"),
        ("import time\nwhile True: time.sleep(5)", "time limit"),
        ("a = []\nfor _ in range(40): a = [a, a]\na", "limit"),
        ("'a' * 10**10", "memory limit"),
        ("a = []\nwhile True: a.append('a' * 10**7 + str(len(a)))", "memory limit"),
        ("while True: print('spam' * 20)", "output limit"),
        ("while True:\n    try: print('spam' * 20)\n    except BaseException: pass", "output limit"),
        ("print('a' * 10**7)", "output limit"),
    ],
)
def test_session_exceeded_limit_restarts_sandbox(backend, code, limit):
    timeout = {"monty": 0.3, "cpython": 1}[backend]
    if limit in ("memory limit", "output limit"):
        timeout = 10
    interpreter = code_interpreter(backend=backend, timeout=timeout, memory_mb=100)
    _, stopped, undefined, after = run_snippets(interpreter, "kept = 1", code, "kept", "6 * 7")
    assert (stopped.status, after.content) == ("error", "42")
    assert limit in stopped.content
    assert len(stopped.content) < 8300
    assert "NameError" in undefined.content


def list_running_descendants():
    """Return the pids of the descendants of this process that are in the running state."""
    running_pids = []
    unvisited_pids = [os.getpid()]
    while unvisited_pids:
        pid = unvisited_pids.pop()
        with contextlib.suppress(OSError):
            for thread in Path(f"/proc/{pid}/task").iterdir():
                unvisited_pids += map(int, (thread / "children").read_text().split())
                if pid != os.getpid() and ") R " in (thread / "stat").read_text():
                    running_pids.append(pid)
    return running_pids


@pytest.mark.skipif(not Path("/proc/thread-self/children").exists(), reason="reads Linux's process table")
async def test_session_cancelled_run_kills_process(backend):
    started = asyncio.Event()
    other_pids = set(list_running_descendants())

    @tool(effect="read")
    async def report_start() -> None:
        started.set()

    interpreter = code_interpreter([report_start], backend=backend, timeout=600)
    task = asyncio.create_task(Agent(build_model("report_start()\nwhile True: pass"), [interpreter]).arun("Go."))
    await started.wait()
    await asyncio.sleep(0.02)
    sandbox_pids = set(list_running_descendants()) - other_pids
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert sandbox_pids
    async with asyncio.timeout(5):
        while any(Path(f"/proc/{pid}/cwd").exists() for pid in sandbox_pids):
            await asyncio.sleep(0.01)
    assert (await Agent(build_model("6 * 7"), [interpreter]).arun("Go.")).calls[0].content == "42"
