"""The sync entry points as real programs use them."""

import asyncio
import os
import signal
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest

from callwright import Agent, tool
from callwright.concurrency.sync_bridge import get_background_loop, run_sync
from callwright.errors import ConfigError
from callwright.testing import ScriptedModel, call
from tests.support.loopback import (
    build_completion,
    build_tool_call,
)


def start_echo_server(start_server):
    return start_server(lambda request: build_completion(request.json["messages"][-1]["content"]))


def start_program(code, url):
    source = f"import asyncio, os, time\nfrom callwright import *\nmodel = Model('m', base_url='{url}')\n"
    command = [sys.executable, "-W", "error", "-c", source + textwrap.dedent(code)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_agent_shared_by_threads_answers_each(start_server):
    agent = Agent(start_echo_server(start_server).model())
    prompts = [f"prompt {n}" for n in range(40)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda prompt: agent.run(prompt).text, prompts)) == prompts


def test_sync_run_works_in_sync_tool_but_not_async_tool():
    def delegate():
        return Agent(ScriptedModel("Inner.")).run("go").text

    async def deadlock():
        return delegate()

    tools = [tool(delegate, effect="read"), tool(deadlock, effect="read")]
    inner, refused = Agent(ScriptedModel([call("delegate"), call("deadlock")], "Done."), tools).run("go").calls
    assert inner.result == "Inner."
    assert isinstance(refused.exception, ConfigError)


def test_process_exit_prints_no_warning(start_server):
    code = """
        agent = Agent(model)
        agent.run("a")
        asyncio.run(agent.arun("b"))
        loop = asyncio.new_event_loop()
        loop.run_until_complete(agent.arun("c"))
        loop.run_until_complete(loop.shutdown_asyncgens())
        loop.close()
        left_open = agent.stream("d")
        print(next(left_open).text)
    """
    assert start_program(code, start_echo_server(start_server).url).communicate(timeout=30) == ("d\n", "")


@pytest.mark.skipif(os.name != "posix", reason="needs fork")
def test_forked_child_can_run(start_server):
    code = """
        import warnings
        warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)  # the parent has threads on purpose
        Agent(model).run("parent")
        if not os.fork():
            print(Agent(model).run("child").text, flush=True)
            os._exit(0)
        os.wait()
        print(Agent(model).run("parent").text)
    """
    assert start_program(code, start_echo_server(start_server).url).communicate(timeout=30)[0] == "child\nparent\n"


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("timeout", [None, 600])
def test_interrupt_during_write_carries_partial_result(start_server, timeout):
    code = f"""
        @tool(timeout={timeout})
        def order():
            print("started", flush=True)
            for _ in range(12_000):  # a signal that comes just before a sleep does not interrupt it
                time.sleep(0.05)
        try:
            Agent(model, [order]).run("go")
        except KeyboardInterrupt as stop:
            print(stop.result.calls[0].status, len(stop.result.messages))
    """
    child = start_program(code, start_server(build_completion(calls=[build_tool_call("order", {})])).url)
    assert child.stdout.readline() == "started\n"
    child.send_signal(signal.SIGINT)
    assert child.communicate(timeout=30) == ("unknown 3\n", "")


def test_start_failure_reaches_sync_caller():
    with pytest.raises(ZeroDivisionError):
        run_sync(lambda caller: 1 / 0)


@pytest.mark.parametrize("is_scheduled", [False, True])
def test_interrupt_at_start_cancels_run(is_scheduled, monkeypatch):
    loop = get_background_loop()
    schedule = loop.call_soon_threadsafe
    writes = []

    def schedule_and_interrupt(*arguments, **keywords):
        monkeypatch.undo()
        if is_scheduled:
            schedule(*arguments, **keywords)
        raise KeyboardInterrupt

    async def write_later(dispatcher):
        await asyncio.sleep(0.05)
        writes.append("paid")

    monkeypatch.setattr(loop, "call_soon_threadsafe", schedule_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        run_sync(write_later)
    run_sync(lambda dispatcher: asyncio.sleep(0.1))
    assert not writes
