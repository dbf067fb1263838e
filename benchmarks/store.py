"""The cost of a stored step, compared with LangGraph's SQLite checkpointer, and as the store grows.

    pip install -r benchmarks/requirements-store.txt
    python -m benchmarks.store [--samples 30] [--directory DIR]
    python -m benchmarks.store --concurrent 1000 [--samples 5] [--postgres URL]

A step is one model reply that makes a call, and that call, a write that does nothing. The model answers at once,
in this process. A sample is one whole turn, its prompt and answer included, divided by its steps. The cases of a
table are interleaved, and each figure is a median in milliseconds. Both sides use WAL with full sync.

With --concurrent, a sample is that many one-write turns at once, each in a new conversation and with an async tool,
compared with LangGraph's async checkpointers. Each figure is a median with its range. CPU time is this process's.
"""

import argparse
import asyncio
import contextlib
import inspect
import itertools
import json
import os
import secrets
import sqlite3
import statistics
import tempfile
import threading
import time
from pathlib import Path

from callwright import Agent, Message, Model, tool
from callwright.store import open_store

os.environ |= {"LANGSMITH_TRACING": "false", "LANGCHAIN_TRACING_V2": "false"}
TEXT = "A line of chat of about the usual length, give or take a word or two."
POOL_SIZE = 8  # as many connections as callwright opens at most
order_numbers = itertools.count()


def place_order(number: int) -> str:
    """Place an order."""
    return TEXT


def generate_order_numbers(step_count):
    """Yield each step's order number, then None for the answer, and repeat."""
    while True:
        yield from itertools.islice(order_numbers, step_count)
        yield None


class InstantResponse:
    """A reply that places order `number`, or the answer if it is None."""

    def __init__(self, number):
        message = {"content": TEXT}
        if number is not None:
            function = {"name": "place_order", "arguments": json.dumps({"number": number})}
            message = {"tool_calls": [{"id": f"call_{number}", "type": "function", "function": function}]}
        self._body = json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}).encode()
        self.status = 200
        self.headers = {"content-type": "application/json"}

    async def read(self):
        body = self._body
        self._body = b""
        return body

    def close(self):
        pass


class InstantTransport:
    """Unlike ScriptedModel it does not read the request, which grows."""

    def __init__(self, step_count):
        self._order_numbers = generate_order_numbers(step_count)

    async def send(self, *request):
        return InstantResponse(next(self._order_numbers))


class OneWriteTransport:
    """Replies with a call, and then with the answer, to any number of concurrent turns."""

    async def send(self, *request):
        await asyncio.sleep(0)
        has_result = any(b"tool_call_id" in part for part in request if isinstance(part, bytes))
        return InstantResponse(None if has_result else next(order_numbers))


def build_history(length):
    return [Message("assistant" if index % 2 else "user", TEXT) for index in range(length)]


async def store_history(store, id, messages):
    async with store.open_turn_log(id, "alice") as turn_log:
        for message in messages:
            turn_log.append_message(message, stop_reason="answer" if message.role == "assistant" else None)
        await turn_log.commit()


def create_callwright_case(path, step_count, length):
    """Return a function that prepares a conversation of `length` messages, and returns the turn to time."""
    agent = Agent(
        Model("instant", base_url="http://instant.invalid", transport=InstantTransport(step_count)),
        [place_order],
        store=path,
    )

    def prepare_turn():
        id = secrets.token_hex(8)
        messages = build_history(length)
        if path:
            asyncio.run(store_history(agent.store, id, messages))
            agent.conversation(id, owner="alice").run(TEXT)
            return lambda: len(agent.conversation(id, owner="alice").run(TEXT, key="request").calls)
        messages = agent.run(TEXT, history=messages).messages
        return lambda: len(agent.run(TEXT, history=messages).calls)

    return prepare_turn


def build_graph(call_model, call_tools, checkpointer):
    """The leanest graph for the job: two plain nodes, with no model wrapper and no checking of arguments."""
    from langgraph.graph import END, START, MessagesState, StateGraph

    async def route_async(state):
        return route_reply(state)

    def route_reply(state):
        return "tools" if state["messages"][-1].tool_calls else END

    builder = StateGraph(MessagesState).add_node("model", call_model).add_node("tools", call_tools)
    builder.add_conditional_edges("model", route_async if inspect.iscoroutinefunction(call_model) else route_reply)
    return builder.add_edge(START, "model").add_edge("tools", "model").compile(checkpointer)


def build_graph_reply(number):
    from langchain_core.messages import AIMessage

    calls = [] if number is None else [{"id": f"call_{number}", "name": "place_order", "args": {"number": number}}]
    return {"messages": [AIMessage("" if calls else TEXT, tool_calls=calls)]}


def execute_graph_calls(state):
    from langchain_core.messages import ToolMessage

    calls = state["messages"][-1].tool_calls
    return {"messages": [ToolMessage(place_order(**call["args"]), tool_call_id=call["id"]) for call in calls]}


def create_langgraph_case(path, step_count, length):
    from langchain_core.messages import AIMessage, HumanMessage
    from langgraph.checkpoint.sqlite import SqliteSaver

    replies = generate_order_numbers(step_count)
    executed_calls = []

    def call_tools(state):
        executed_calls.extend(state["messages"][-1].tool_calls)
        return execute_graph_calls(state)

    connection = sqlite3.connect(path, check_same_thread=False)
    connection.execute("PRAGMA synchronous=FULL")
    graph = build_graph(lambda state: build_graph_reply(next(replies)), call_tools, SqliteSaver(connection))

    def prepare_turn():
        config = {"configurable": {"thread_id": secrets.token_hex(8)}}

        def run_turn(history=()):
            executed_calls.clear()
            graph.invoke({"messages": [*history, HumanMessage(TEXT)]}, config, durability="sync")
            return len(executed_calls)

        run_turn([(AIMessage if index % 2 else HumanMessage)(TEXT) for index in range(length)])
        return run_turn

    return prepare_turn


def populate_store(path, conversation_count):
    """Fill a store with `conversation_count` conversations of four messages."""
    with open_store(path).database.open_transaction() as session:
        for number in range(conversation_count):
            uid = secrets.token_hex(12)
            row = secrets.token_hex(8), uid, f"owner-{number % 1000}"
            session.execute("INSERT INTO callwright_conversations VALUES (?, ?, ?, 0, 0, 4, NULL, NULL, NULL, 0)", *row)
            for position, message in enumerate(build_history(4)):
                row = uid, position, json.dumps(message), None if position % 2 else f"key-{position}"
                session.execute("INSERT INTO callwright_messages VALUES (?, ?, ?, 0, 0, NULL, ?, NULL, '', NULL)", *row)
    open_store(path).database.close_idle_connections()
    return path


def print_timings(title, cases, step_count, sample_count):
    timings = {name: [] for name in cases}
    for _, (name, prepare_turn) in itertools.product(range(sample_count), cases.items()):
        run_turn = prepare_turn()
        wall_start = time.perf_counter()
        cpu_start = time.process_time()
        call_count = run_turn()
        timings[name].append((time.perf_counter() - wall_start, time.process_time() - cpu_start))
        assert call_count == step_count
    print(f"\n{title:56}{'wall':>8}{'CPU':>8}")
    for name, pairs in timings.items():
        wall, cpu = (statistics.median(column) * 1000 / step_count for column in zip(*pairs, strict=True))
        print(f"  {name:54}{wall:8.2f}{cpu:8.2f}", flush=True)


def create_concurrent_callwright_case(location):
    """Return an async function that runs one turn in a new conversation, and returns its number of writes."""

    @tool(name="place_order", effect="write")
    async def place_order_async(number: int) -> str:
        return place_order(number)

    model = Model("instant", base_url="http://instant.invalid", transport=OneWriteTransport())
    agent = Agent(model, [place_order_async], store=location)

    async def run_turn():
        runner = agent.conversation(secrets.token_hex(8), owner="alice") if location else agent
        return sum(record.status == "ok" for record in (await runner.arun(TEXT)).calls)

    return run_turn


async def open_checkpointer(stack, location):
    if "://" not in location:
        from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

        checkpointer = await stack.enter_async_context(AsyncSqliteSaver.from_conn_string(location))
        await checkpointer.conn.execute("PRAGMA synchronous=FULL")
        return checkpointer
    from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
    from psycopg.rows import dict_row
    from psycopg_pool import AsyncConnectionPool

    options = {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}
    pool = AsyncConnectionPool(location, min_size=POOL_SIZE, kwargs=options, open=False)
    return AsyncPostgresSaver(await stack.enter_async_context(pool))


async def create_concurrent_langgraph_case(stack, location):
    async def call_model(state):
        await asyncio.sleep(0)
        return build_graph_reply(None if state["messages"][-1].type == "tool" else next(order_numbers))

    async def call_tools(state):
        return execute_graph_calls(state)

    checkpointer = await open_checkpointer(stack, location)
    await checkpointer.setup()
    graph = build_graph(call_model, call_tools, checkpointer)

    async def run_turn():
        config = {"configurable": {"thread_id": secrets.token_hex(8)}}
        state = await graph.ainvoke({"messages": [("user", TEXT)]}, config, durability="sync")
        return sum(message.type == "tool" for message in state["messages"])

    return run_turn


async def measure_concurrent_turns(run_turn, turn_count):
    """Return the turns a second, the CPU milliseconds a turn, and the process's thread count."""
    wall_start = time.perf_counter()
    cpu_start = time.process_time()
    write_counts = await asyncio.gather(*(run_turn() for _ in range(turn_count)))
    wall_seconds = time.perf_counter() - wall_start
    cpu_seconds = time.process_time() - cpu_start
    assert write_counts == [1] * turn_count
    return turn_count / wall_seconds, cpu_seconds * 1000 / turn_count, threading.active_count()


async def print_concurrent_timings(directory, postgres_url, turn_count, sample_count):
    async with contextlib.AsyncExitStack() as stack:
        cases = {
            "callwright, no store": create_concurrent_callwright_case(None),
            "callwright, SQLite": create_concurrent_callwright_case(f"{directory}/callwright.db"),
            "langgraph, SQLite": await create_concurrent_langgraph_case(stack, f"{directory}/langgraph.db"),
        }
        if postgres_url:
            cases["callwright, PostgreSQL"] = create_concurrent_callwright_case(postgres_url)
            cases["langgraph, PostgreSQL"] = await create_concurrent_langgraph_case(stack, postgres_url)
        samples = {name: [] for name in cases}
        for run_turn in cases.values():
            await run_turn()
        for _, (name, run_turn) in itertools.product(range(sample_count), cases.items()):
            samples[name].append(await measure_concurrent_turns(run_turn, turn_count))
    print(f"{f'{turn_count} turns at once':26}{'turns a second':>26}{'CPU ms a turn':>26}{'threads':>9}")
    for name, rows in samples.items():
        rates, cpu_times, thread_counts = zip(*rows, strict=True)
        print(f"  {name:24}{format_range(rates, 0):>26}{format_range(cpu_times, 2):>26}{max(thread_counts):9}")


def format_range(values, digit_count):
    return "{1:.{0}f} ({2:.{0}f} to {3:.{0}f})".format(digit_count, statistics.median(values), min(values), max(values))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--samples", type=int, default=30)
    parser.add_argument("--directory", help="where the databases go; it should be on a real disk")
    parser.add_argument("--concurrent", type=int, metavar="TURNS", help="measure this many turns at once instead")
    parser.add_argument("--postgres", metavar="URL", help="with --concurrent, a scratch database to measure too")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.directory) as name:
        if options.concurrent:
            asyncio.run(print_concurrent_timings(name, options.postgres, options.concurrent, options.samples))
            return
        files = (Path(name) / f"{number}.db" for number in itertools.count())
        for step_count, length in ((1, 0), (5, 0), (5, 100)):
            cases = {
                "callwright": create_callwright_case(next(files), step_count, length),
                "langgraph": create_langgraph_case(next(files), step_count, length),
            }
            print_timings(
                f"{step_count} steps a turn, after {length} messages and one turn", cases, step_count, options.samples
            )
        cases = {
            f"{length} messages, {'with a' if stored else 'no'} store": create_callwright_case(
                stored and next(files), 5, length
            )
            for length in (100, 1000, 10_000)
            for stored in (True, None)
        }
        print_timings("By length of history, 5 steps a turn", cases, 5, options.samples)
        cases = {
            f"{n} conversations": create_callwright_case(populate_store(next(files), n), 5, 0) for n in (1000, 100_000)
        }
        print_timings("By size of store, 5 steps a turn", cases, 5, options.samples)


if __name__ == "__main__":
    main()
