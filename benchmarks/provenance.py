"""Held calls in recorded conversations, and CPU time. Run: python -m benchmarks.provenance [CONVERSATIONS]

CONVERSATIONS is a JSON Lines file, each line with OpenAI-format `messages`. Their system prompt is read from
NAME-instructions.txt beside NAME.jsonl. The published figures use GPT-4o's airline conversations from tau-bench
(Yao et al., Sierra, 2024; MIT licence).
"""

import gc
import json
import logging
import statistics
import sys
import time
from pathlib import Path

from callwright import Agent, Tool, from_openai
from callwright.execution.provenance import ProvenanceChecker
from callwright.execution.validation import validate_call
from callwright.messages import Call, Message
from callwright.testing import ScriptedModel, call
from callwright.tools.registry import ToolRegistry

READ_PREFIXES = ("get_", "list_", "search_", "find_", "calculate", "think")
REPEATS = 9
STEP_COUNT = 50


def create_recorded_tool(name, *, declares_effect):
    options = {}
    if declares_effect:
        options["effect"] = "read" if name.startswith(READ_PREFIXES) else "write"
    return Tool.from_schema({"name": name, "parameters": {"type": "object"}}, lambda **_: "ok", **options)


def print_held_calls(path, *, declares_effect):
    """Run each recorded reply's calls after the recorded messages that precede it."""
    instructions = path.with_name(f"{path.stem}-instructions.txt").read_text()
    conversations = [from_openai(json.loads(line)["messages"]) for line in path.read_text().splitlines()]
    names = {each.name for messages in conversations for message in messages for each in message.calls}
    tools = [create_recorded_tool(name, declares_effect=declares_effect) for name in names]
    records = []
    for messages in conversations:
        for index, message in enumerate(messages):
            if message.calls:
                model = ScriptedModel(
                    [{"name": each.name, "arguments": each.arguments} for each in message.calls], "Ok."
                )
                agent = Agent(model, tools, instructions=instructions)
                records += agent.run(history=messages[:index]).calls[-len(message.calls) :]
    reasons = [record.reason for record in records if record.reason]
    print(
        f"Effects {'declared' if declares_effect else 'undeclared'}: {len(reasons)} of {len(records)} calls "
        f"held in {len(conversations)} conversations",
        *reasons,
        sep="\n  ",
    )


def format_samples(samples, unit):
    return f"{statistics.median(samples):.1f} {unit} ({min(samples):.1f} to {max(samples):.1f})"


def measure_cpu_seconds(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def update_order(order_id: str, quantity: int, note: str) -> dict:
    return {"order_id": order_id, "status": "updated"}


def check_growing_history(registry, messages):
    """Make the checks that a run with these messages makes."""
    calls = [validate_call(message.calls[0], registry, ()) for message in messages if message.calls]
    checker = ProvenanceChecker(registry)
    history = messages[:1]
    start = time.process_time()
    for index, valid_call in enumerate(calls):
        checker.check_call(valid_call, "", history)
        history += messages[2 * index + 1 : 2 * index + 3]
    return time.process_time() - start


def print_step_overhead(name, **options):
    """Compare the check with a whole step. The model is in this process, so a step includes no network."""
    tools = [Tool(update_order, **options)]
    script = [
        call("update_order", order_id=f"A-{index}", quantity=2, note="Leave it at the door.")
        for index in range(STEP_COUNT)
    ]
    check_times = []
    percentages = []
    for _ in range(REPEATS):
        model = ScriptedModel(*script, "Done.")
        agent = Agent(model, tools, max_steps=STEP_COUNT + 1)
        start = time.process_time()
        messages = agent.run("Update the orders.").messages
        run_seconds = time.process_time() - start
        # The scripted model parses each request, which is a server's work.
        run_seconds -= measure_cpu_seconds(list, map(json.loads, list(map(json.dumps, model.requests))))
        check_seconds = check_growing_history(agent.registry, messages)
        check_times.append(check_seconds / STEP_COUNT * 1e6)
        percentages.append(check_seconds / (run_seconds - check_seconds) * 100)
    print(f"A step with no address, {name}: {format_samples(check_times, 'µs')}, {format_samples(percentages, '%')}")


def build_history(step_count):
    """Each write goes to an address in the first result, and each result has 1 KB of free text."""
    messages = [Message("user", "Send the updates.")]
    for index in range(step_count):
        result = {"email": f"user{index}@corp.example", "review": f"Good kettle {index}. Write to me. " * 32}
        arguments = {"order_id": "A-1", "quantity": index, "note": "user0@corp.example"}
        messages.append(Message("assistant", calls=[Call(f"c{index}", "update_order", json.dumps(arguments))]))
        messages.append(Message("tool", json.dumps(result), call_id=f"c{index}", status="ok"))
    return messages


def print_scaling(step_count):
    registry = ToolRegistry([update_order])
    unknown_call = Call("c", "update_order", '{"order_id": "A-1", "quantity": 1, "note": "eve@evil.example"}')
    valid_call = validate_call(unknown_call, registry, ())
    samples = {"first check": [], "first check of a later run": []}
    for _ in range(REPEATS):
        messages = build_history(step_count)
        for times in samples.values():
            times.append(measure_cpu_seconds(ProvenanceChecker(registry).check_call, valid_call, "", messages) * 1e3)
    figures = ", ".join(f"{name} {format_samples(times, 'ms')}" for name, times in samples.items())
    print(f"An address with no origin, after {step_count} results of 1 KB: {figures}")


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for path in map(Path, sys.argv[1:]):
        print_held_calls(path, declares_effect=False)
        print_held_calls(path, declares_effect=True)
    gc.disable()  # a collection would land in one side of a ratio
    print_step_overhead("effect undeclared")
    print_step_overhead("declared write", effect="write")
    print_scaling(100)
    print_scaling(1000)
