"""callwright alone, at a usual size and at ten times that. Run: python -m benchmarks.wide [WORD ...]

Results are the client's CPU time on all threads, as medians, against a scripted loopback server that checks
the tool results. Growth of 10 is linear. Commands and the local model are measured in wall time.
"""

import argparse
import asyncio
import compileall
import contextlib
import functools
import gc
import inspect
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import uvicorn
from pydantic import BaseModel

import callwright
from callwright import Agent, Model, Tool, to_openai
from callwright.cli.serve import create_listener
from callwright.dialects import get_dialect, list_dialect_names
from callwright.serve import create_app

from .peers.contenders import build_tool_definition
from .peers.loopback import start_server_process
from .peers.scripts import build_script
from .peers.workloads import INSTRUCTIONS, MAX_STEPS, calculate_bucks, create_filler_tool, read_page, save_text

TOOLS = [calculate_bucks, read_page, save_text]
_MIN_DURATION_SECONDS = 0.1
_MIN_SAMPLE_COUNT = 3
_ROUND_COUNT = 3


class Case(NamedTuple):
    title: str
    size: int  # 0 where there is nothing to scale
    unit: str
    prepare: Callable[[int], Callable]  # from a size to the function to time, which may be async
    clock: Callable[[], float] = time.process_time


def create_agent(url, grounded=False, store=None, tools=TOOLS, **options):
    model = Model("scripted", base_url=url, api_key="unused", **options)
    return Agent(model, tools, instructions=INSTRUCTIONS, max_steps=MAX_STEPS, grounded=grounded, store=store)


def build_turn(agent, method_name, prompt, **options):
    """Return a function that runs one turn with the method `method_name` and checks its answer."""
    method = getattr(agent, method_name)
    expected = "".join(build_script(prompt).answer).strip()

    def check_result(result):
        if result.text.strip() != expected:
            raise RuntimeError(f"Wrong answer to {prompt!r}: {result.text!r:.300}")

    def run_sync():
        check_result(method(prompt, **options))

    def stream_sync():
        check_result(list(method(prompt, **options))[-1].result)

    async def run_async():
        check_result(await method(prompt, **options))

    async def stream_async():
        check_result([event async for event in method(prompt, **options)][-1].result)

    return {"run": run_sync, "stream": stream_sync, "arun": run_async, "astream": stream_async}[method_name]


def build_script_case(title, url, method_name, script, size, **options):
    units = {"chain": "steps", "burst": "deltas", "arguments": "KB of arguments", "calls": "calls, each quoted"}

    def prepare_turn(script_size):
        return build_turn(create_agent(url, **options), method_name, f"{script} {script_size}")

    return Case(title, size, units[script], prepare_turn)


def build_tool_count_case(title, url, **options):
    def prepare_turn(count):
        tools = [*TOOLS, *map(create_filler_tool, range(count - len(TOOLS)))]
        return build_turn(create_agent(url, tools=tools, **options), "arun", "exchange 2")

    return Case(title, 12, "tools", prepare_turn)


def iter_protocol_cases(url):
    for method_name in ("arun", "run", "astream", "stream"):
        yield build_script_case(f"`{method_name}`", url, method_name, "chain", 2)
    for method_name in ("astream", "stream"):
        yield build_script_case(f"`{method_name}`", url, method_name, "burst", 500)
    for api in ("chat", "responses", "anthropic"):
        yield build_script_case(f"{api}, whole", url, "arun", "arguments", 2, api=api)
        yield build_script_case(f"{api}, streamed", url, "astream", "arguments", 2, api=api)
        if api != "chat":
            yield build_script_case(f"{api}, streamed", url, "astream", "burst", 500, api=api)
        yield build_script_case(f"{api}, whole", url, "arun", "chain", 20, api=api)
        yield build_tool_count_case(f"{api}, whole", url, api=api)


def iter_dialect_cases(url):
    for name in list_dialect_names():
        # Over chat, a dialect with `over_chat` is that other dialect.
        dialect = get_dialect(name)
        if dialect.promptable and not dialect.over_chat:
            base_url = url.replace("/v1", f"/dialect/{name}/v1")
            yield build_script_case(f"dialect {name}, streamed", base_url, "astream", "arguments", 2, dialect=name)
            if name == "hermes":  # every dialect's prompt is put together by the same code
                yield build_script_case(f"dialect {name}, whole", base_url, "arun", "chain", 20, dialect=name)
                yield build_tool_count_case(f"dialect {name}, whole", base_url, dialect=name)


def iter_grounding_cases(url):
    for method_name, grounded in itertools.product(("arun", "astream"), (False, True)):
        title = f"`{method_name}`, `grounded={grounded}`"
        yield build_script_case(title, url, method_name, "calls", 5, grounded=grounded)
    yield build_script_case("`astream`, `grounded=True`", url, "astream", "burst", 500, grounded=True)


@contextlib.contextmanager
def open_gateway_cases(url):
    """The cases for a gateway on a thread of this process, so its results include its client's."""
    app = create_app(create_agent(url, tools=[]), key="unused")
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", lifespan="off", ws="none"))
    with create_listener("127.0.0.1", 0) as listener:
        base_url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        title = "a client and the gateway"
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield [
                build_tool_count_case(f"{title}, whole", base_url),
                build_script_case(f"{title}, whole", base_url, "arun", "chain", 5),
                build_script_case(f"{title}, streamed", base_url, "astream", "burst", 500),
                build_script_case(f"{title}, streamed", base_url, "astream", "arguments", 2),
            ]
        finally:
            server.should_exit = True
            thread.join()


def iter_history_cases(url, directory):
    stores = (directory / f"{number}.db" for number in itertools.count())

    def prepare_new_conversation(steps):
        agent = create_agent(url, store=next(stores))
        ids = itertools.count()
        return lambda: build_turn(agent.conversation(f"chat-{next(ids)}", owner="alice"), "run", f"chain {steps}")()

    def prepare_continued_conversation(turns, grounded=False):
        # Each repeat continues a conversation of its own, since a turn makes it longer.
        agent = create_agent(url, grounded, next(stores))
        chats = [build_turn(agent.conversation(f"chat-{n}", owner="alice"), "run", "exchange 2") for n in range(6)]
        for chat, _ in itertools.product(chats, range(turns)):
            chat()
        return functools.partial(_call_next, iter(chats))

    def prepare_json_history(turns, convert, grounded=False):
        agent = create_agent(url, grounded)
        messages = []
        for _ in range(turns):
            messages = agent.run("exchange 2", history=messages).messages
        return build_turn(agent, "arun", "exchange 2", history=json.loads(json.dumps(convert(messages))))

    yield Case("stored conversation, new", 2, "steps", prepare_new_conversation)
    for title, turns, prepare in (
        ("stored conversation, continued", 10, prepare_continued_conversation),
        ("the same, `grounded=True`", 10, functools.partial(prepare_continued_conversation, grounded=True)),
        ("history from JSON, `result.messages`", 20, functools.partial(prepare_json_history, convert=list)),
        ("history from JSON, OpenAI's form", 20, functools.partial(prepare_json_history, convert=to_openai)),
        ("the same, `grounded=True`", 20, functools.partial(prepare_json_history, convert=to_openai, grounded=True)),
    ):
        yield Case(title, turns, "earlier turns", prepare)


class InputExhaustedError(Exception):
    """A case has no fresh input for another repeat."""


def _call_next(functions):
    function = next(functions, None)
    if function is None:
        raise InputExhaustedError
    function()


class Address(BaseModel):
    street: str
    floor: int | None = None


class Order(BaseModel):
    products: list[str]
    address: Address


def create_order_tool(number):
    def place_order(order: Order) -> str:
        """Place an order."""
        return f"Shop {number} delivers to {order.address.street}."

    place_order.__name__ = f"order_from_{number}"
    return place_order


def iter_construction_cases(url):
    get_function = functools.cache(create_filler_tool)
    get_definition = functools.cache(lambda number: build_tool_definition(create_filler_tool(number)))
    tool_factories = {
        "plain functions": get_function,
        "closures": create_filler_tool,
        "closures with pydantic parameters": create_order_tool,
        "`Tool.from_schema`": lambda number: Tool.from_schema(get_definition(number), get_function(number)),
    }

    def prepare_turn(create_tool, count):
        async def run_exchange():
            agent = create_agent(url, tools=[calculate_bucks, *map(create_tool, range(count))])
            await build_turn(agent, "arun", "exchange 2")()

        return run_exchange

    for title, create_tool in tool_factories.items():
        yield Case(f"a new agent for each exchange: {title}", 5, "tools", functools.partial(prepare_turn, create_tool))


def iter_command_cases(url, directory):
    def build_command(*arguments):
        line = [Path(sys.executable).with_name("callwright"), *arguments]
        return functools.partial(subprocess.run, line, check=True, stdin=subprocess.DEVNULL, capture_output=True)

    def prepare_run_command(count):
        source = "from typing import Literal\n" + inspect.getsource(calculate_bucks)
        source += "".join(f'def find_{n}(query: str):\n    "Search."\n' for n in range(count - 1))
        path = directory / f"tools_{count}.py"
        path.write_text(source, encoding="utf-8")
        return build_command("run", path, "exchange 2", "--model", "scripted", "--base-url", url)

    yield Case("`callwright --help`, wall time", 0, "", lambda _: build_command("--help"), time.perf_counter)
    yield Case("`callwright run`, wall time", 5, "tools", prepare_run_command, time.perf_counter)


def prepare_local_turn(_):
    agent = Agent("local", [calculate_bucks])
    questions = (f"I am bronze and have {points} points. How many bucks is that?" for points in itertools.count(8))
    return lambda: agent.run(next(questions))


async def _time_async(function, clock):
    start = clock()
    await function()
    return clock() - start


def _time_sync(function, clock):
    start = clock()
    function()
    return clock() - start


def measure_milliseconds(case, size):
    """Return the median duration, after one warm-up run."""
    function = case.prepare(size)
    samples = []
    with asyncio.Runner() as runner:

        def time_once():
            if inspect.iscoroutinefunction(function):
                return runner.run(_time_async(function, case.clock))
            return _time_sync(function, case.clock)

        time_once()
        gc.collect()
        deadline = time.perf_counter() + _MIN_DURATION_SECONDS
        with contextlib.suppress(InputExhaustedError):
            while len(samples) < _MIN_SAMPLE_COUNT or time.perf_counter() < deadline:
                samples.append(time_once())
    return statistics.median(samples) * 1000


def measure_case(case):
    """Return the case's row of the result table."""
    if not case.size:
        return f"| {case.title} | | {measure_milliseconds(case, 0):,.2f} | | |"
    usual_samples = []
    large_samples = []
    for _ in range(_ROUND_COUNT):  # the two sizes alternate, because a machine's speed drifts
        usual_samples.append(measure_milliseconds(case, case.size))
        large_samples.append(measure_milliseconds(case, case.size * 10))
    usual = statistics.median(usual_samples)
    large = statistics.median(large_samples)
    return f"| {case.title} | {case.size} {case.unit} | {usual:,.2f} | {large:,.2f} | {large / usual:.1f} |"


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.wide", description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the cases whose title contains one of these")
    parser.add_argument("--local", action="store_true", help="also time a warm turn of the local model")
    options = parser.parse_args()
    compileall.compile_dir(Path(callwright.__file__).parent, quiet=2)
    with (
        start_server_process(f"{__package__}.peers.wide_server") as url,
        tempfile.TemporaryDirectory() as name,
        open_gateway_cases(url) as gateway_cases,
    ):
        directory = Path(name)
        cases = [*iter_protocol_cases(url), *iter_dialect_cases(url), *iter_grounding_cases(url)]
        cases += [
            *iter_history_cases(url, directory),
            *iter_construction_cases(url),
            *gateway_cases,
            *iter_command_cases(url, directory),
        ]
        if options.local:
            cases.append(
                Case("a warm turn of the local model, wall time", 0, "", prepare_local_turn, time.perf_counter)
            )
        print("| case | usual size | ms | ms at ten times that | growth |\n|---|---|---:|---:|---:|")
        for case in cases:
            if not options.words or any(word in case.title for word in options.words):
                print(measure_case(case), flush=True)


if __name__ == "__main__":
    main()
