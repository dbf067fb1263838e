"""Kill stored conversations with SIGKILL at seeded random points, resume them, and audit the result.

    python -m benchmarks.crashes [--kills 1000] [--seed 1] [--store postgresql://...]

Each attempt is a forked child. It passes a kill point at each database statement and model request, and before and
after each side effect. At a random kill point it either kills itself, or has its parent kill it up to 2 ms later,
which also interrupts commits. The model requests every write twice. The tools and the model append to a ledger outside
the store, which is compared with the stored history once the conversation has finished.

The writes are a plain one, an idempotent one, one with an approval and a reconcile hook, a repeat that is confirmed
twice, and one inside a sub-agent. Their signatures have a default that differs in every process.
"""

import argparse
import itertools
import json
import logging
import os
import random
import secrets
import signal
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter, defaultdict
from pathlib import Path

from callwright import Agent, Context, ToolError, tool
from callwright.store.database import Session
from callwright.testing import ScriptedModel, call

TOOL_NAMES_BY_STEP = (
    ("read_menu", "place_order"),
    ("place_order",),
    ("charge_card",),
    ("ship_order",),
    ("ship_order",),
    ("add_topping", "add_topping"),
    ("confirm_call",),
    ("confirm_call",),
    ("ask_kitchen",),
)
KITCHEN_STEP_COUNT = 2
MAX_EFFECT_COUNTS = {"place_order": 1, "ship_order": 1, "add_topping": 2, "bake_pizza": 1}  # in one turn
PROMPTS = ("first", "second")
KILL_POINT_COUNT = 440  # about as many as one conversation passes
MAX_KILL_DELAY_SECONDS = 0.002
CONVERSATIONS_PER_FILE = 5  # new files let some kills interrupt the creation of a store
VIOLATIONS = ("repeated writes", "false outcomes", "lost steps")


class Attempt:
    """One process's attempt at a conversation. It is also the model, and the tools' context."""

    def __init__(self, ledger_path, kill_point=0, on_kill_point=None):
        self._ledger_path = ledger_path
        self._kill_point = kill_point
        self._on_kill_point = on_kill_point
        self._point_counter = itertools.count(1)

    def pass_kill_point(self):
        if next(self._point_counter) == self._kill_point:
            self._on_kill_point()

    def append_record(self, **fields):
        self.pass_kill_point()
        with open(self._ledger_path, "ab", buffering=0) as file:
            file.write(b"\n" + json.dumps(fields).encode() + b" ")  # the trailing space marks a complete record
        self.pass_kill_point()

    def read_records(self):
        if not self._ledger_path.exists():
            return []
        return [json.loads(line) for line in self._ledger_path.read_text().split("\n") if line.endswith("} ")]

    def record_side_effect(self, name, turn, key):
        self.append_record(tool=name, turn=turn, key=key)
        return f"{name} {secrets.token_hex(4)}"

    def generate_reply(self, request):
        history = [message["content"] or "" for message in request["messages"]]
        self.append_record(history=history)
        turn = [text for text in history if text in PROMPTS][-1]
        step = sum(message["role"] == "assistant" for message in request["messages"][history.index(turn) :])
        reply = [f"reply {secrets.token_hex(4)}"]  # unique, so that the audit detects a lost reply
        if step < len(TOOL_NAMES_BY_STEP):
            reply += [build_call(name, turn, request["messages"]) for name in TOOL_NAMES_BY_STEP[step]]
        return reply

    def generate_kitchen_reply(self, request):
        history = [message["content"] or "" for message in request["messages"]]
        self.append_record(branch_history=history)
        reply = [f"reply {secrets.token_hex(4)}"]
        if sum(message["role"] == "assistant" for message in request["messages"]) < KITCHEN_STEP_COUNT:
            reply.append(call("bake_pizza", turn=history[0].removeprefix("bake ")))
        return reply


def build_call(name, turn, messages):
    if name == "ask_kitchen":
        return call(name, request=f"bake {turn}")
    if name == "confirm_call":
        calls = [tool_call for message in messages for tool_call in message.get("tool_calls", ())]
        toppings = [tool_call for tool_call in calls if tool_call["function"]["name"] == "add_topping"]
        return call(name, call_id=toppings[-1]["id"])
    return call(name, turn=turn)


def create_tool(name, **options):
    default_note = secrets.token_hex(4)

    def record_call(ctx: Context[Attempt], turn: str, note: str = default_note) -> str:
        return ctx.data.record_side_effect(name, turn, ctx.key)

    return tool(record_call, name=name, **options)


def find_shipment(ctx: Context[Attempt]) -> str:
    if not any(record.get("key") == ctx.key for record in ctx.data.read_records()):
        raise ToolError("No such shipment.")
    return "shipped"


def open_chat(location, id, attempt):
    kitchen = Agent(ScriptedModel(*[attempt.generate_kitchen_reply] * 10), [create_tool("bake_pizza")])
    tools = [
        create_tool("read_menu", effect="read"),
        create_tool("place_order"),
        create_tool("charge_card", effect="idempotent"),
        create_tool("ship_order", approval=True, reconcile=find_shipment),
        create_tool("add_topping", effect="write"),
        kitchen.as_tool(name="ask_kitchen", description="Bake a pizza."),
    ]
    agent = Agent(ScriptedModel(*[attempt.generate_reply] * 30), tools, store=location, max_steps=20)
    return agent.conversation(id, owner="alice", context=attempt)


def run_conversation(location, id, attempt):
    chat = open_chat(location, id, attempt)
    for turn in PROMPTS:
        result = chat.run(turn, key=turn)
        while result.pending:
            result = chat.approve(result.pending[0].id)
        attempt.append_record(answer=result.text, turn=turn)


def add_statement_kill_points(attempt):
    def wrap_method(method):
        def execute_statement(session, statement, *parameters):
            attempt.pass_kill_point()
            result = method(session, statement, *parameters)
            if statement == "COMMIT":
                attempt.pass_kill_point()
            return result

        return execute_statement

    Session.execute = wrap_method(Session.execute)
    Session.fetch_all = wrap_method(Session.fetch_all)


def run_attempt(location, id, ledger_path, generator):
    """Run the conversation in a child process. Return True if it was killed, and False if it finished."""
    kill_point = generator.randint(1, KILL_POINT_COUNT)
    delay_seconds = generator.choice([None, generator.uniform(0, MAX_KILL_DELAY_SECONDS)])
    read_descriptor, write_descriptor = os.pipe()

    def request_kill():
        if delay_seconds:
            os.write(write_descriptor, b"!")
        else:
            os.kill(os.getpid(), signal.SIGKILL)

    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # the store's threads are fork-safe
        child_pid = os.fork()
    if not child_pid:
        try:
            attempt = Attempt(ledger_path, kill_point, request_kill)
            logging.disable(logging.WARNING)
            add_statement_kill_points(attempt)
            run_conversation(location, id, attempt)
            os._exit(0)
        finally:
            traceback.print_exc()
            os._exit(1)
    os.close(write_descriptor)
    if os.read(read_descriptor, 1):
        time.sleep(delay_seconds)
        os.kill(child_pid, signal.SIGKILL)
    os.close(read_descriptor)
    exit_code = os.waitstatus_to_exitcode(os.waitpid(child_pid, 0)[1])
    if exit_code not in (0, -signal.SIGKILL):
        raise SystemExit(f"Conversation {id} did not resume: exit code {exit_code}.")
    return exit_code != 0


def audit_conversation(chat, records):
    """Count the violations, and the writes by outcome."""
    counts = Counter()
    for turn in PROMPTS:
        counts.update(audit_turn(chat.recorded(turn), [record for record in records if record.get("turn") == turn]))
    export = chat.export()
    texts_by_branch = defaultdict(list)
    for message, details in zip(export["messages"], export["details"], strict=True):
        texts_by_branch[details["branch"]].append(message.text)
    histories = [record[name] for record in records for name in ("history", "branch_history") if name in record]
    for history in histories:
        counts["lost steps"] += all(history != texts[: len(history)] for texts in texts_by_branch.values())
    counts["lost steps"] += count_repeated_steps(records)
    return counts


def audit_turn(result, records):
    counts = Counter()
    for name, max_effect_count in MAX_EFFECT_COUNTS.items():
        keys = [record["key"] for record in records if record.get("tool") == name]
        effect_count = len(keys)
        statuses = [call_record.status for call_record in result.calls if call_record.name == name]
        counts["repeated writes"] += effect_count - min(len(set(keys)), max_effect_count)
        counts[f"effects of {name}"] += effect_count
        counts["false outcomes"] += "unknown" not in statuses and statuses.count("ok") != effect_count
        counts["outcome unknown"] += "unknown" in statuses
        counts["reconciled: did not happen"] += "error" in statuses
    keys = [record["key"] for record in records if record.get("tool") == "charge_card"]
    counts["repeated writes"] += len(set(keys)) - 1
    counts["idempotent retries"] += len(keys) - 1
    counts["reconciled: happened"] += any(call_record.content == "shipped" for call_record in result.calls)
    counts["lost steps"] += sum(record["answer"] != result.text for record in records if "answer" in record)
    return counts


def count_repeated_steps(records):
    """Count the steps that ran again after the following step had started."""
    repeat_count = 0
    previous_length = 0
    tool_names = []
    for record in records:
        if "history" in record:
            length = len(record["history"])
            repeat_count += length < previous_length or (length == previous_length and bool(tool_names))
            previous_length = length
            tool_names = []
        elif "tool" in record:
            repeat_count += record["tool"] in tool_names and record["tool"] != tool_names[-1]
            tool_names.append(record["tool"])
    return repeat_count


def run_benchmark(directory, kill_count, seed, url=None):
    generator = random.Random(seed)
    counts = Counter()
    run_conversation(directory / "warmup.db", "warmup", Attempt(directory / "warmup"))  # children inherit its imports
    while counts["kills"] < kill_count:
        id = f"crash-{secrets.token_hex(6)}"
        location = url or directory / f"{counts['conversations'] // CONVERSATIONS_PER_FILE}.db"
        ledger_path = directory / id
        while run_attempt(location, id, ledger_path, generator):
            counts["kills"] += 1
        attempt = Attempt(ledger_path)
        chat = open_chat(location, id, attempt)
        counts.update(audit_conversation(chat, attempt.read_records()))
        counts["conversations"] += 1
        chat.delete()
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--store", help="a postgresql:// URL; by default, temporary SQLite files")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as directory:
        counts = run_benchmark(Path(directory), options.kills, options.seed, options.store)
    for name, count in sorted(counts.items()):
        print(f"{name:30}{count}")
    sys.exit(any(counts[name] for name in VIOLATIONS))


if __name__ == "__main__":
    main()
