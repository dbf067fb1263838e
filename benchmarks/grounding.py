"""Accuracy on the labelled answers, and CPU time at two sizes. Run: python -m benchmarks.grounding [CONVERSATIONS]

CONVERSATIONS is a JSON Lines file of recorded conversations, each with `task_id` and OpenAI-format `messages`. Their
system prompt is read from NAME-instructions.txt beside NAME.jsonl. The published figures use GPT-4o's airline
conversations from tau-bench (Yao et al., Sierra, 2024; MIT licence).
"""

import json
import random
import re
import sys
import time
from collections import Counter
from decimal import Decimal
from pathlib import Path

from callwright import from_openai
from callwright.grounding import Sources, StreamFilter
from callwright.messages import Call, Message
from tests.support.labelled_answers import ANSWER_FILES, score_answers

AMOUNT = re.compile(r"(?<=\$)\d+(?:,\d{3})*(?:\.\d+)?")


def build_history(turns):
    messages = []
    for index in range(turns):
        messages += [
            Message("user", f"I am Jan Nowak. What is {index + 17} points worth?"),
            Message("assistant", calls=[Call(f"c{index}", "worth", json.dumps({"points": index + 17}))]),
            Message("tool", json.dumps({"credit": index * 3.25, "tier": "gold"}), call_id=f"c{index}", status="ok"),
        ]
    return messages


def measure_cpu_ms(function):
    start = time.process_time()
    function()
    return f"{(time.process_time() - start) * 1000:.1f}"


def stream_answer(sources, answer):
    stream_filter = StreamFilter(sources)
    emitted = (
        "".join(stream_filter.feed(answer[index : index + 4]) for index in range(0, len(answer), 4))
        + stream_filter.close()
    )
    assert emitted == answer


def print_timings(size):
    messages = build_history(size)
    answer = "".join(f"Your {index + 17} points are worth ${index * 3.25:,.2f} today. " for index in range(size))
    jobs = {
        "first check": lambda: Sources("", messages).unsourced("It is $3.25."),
        "next check": lambda: Sources("", messages).unsourced("It is $3.25."),
        "long answer": lambda: Sources("", messages).unsourced(answer),
        "streamed": lambda: stream_answer(Sources("", messages), answer),
        "absent name": lambda: Sources("", messages).missing("Jan Nowicki"),
    }
    times = ", ".join(f"{name} {measure_cpu_ms(job)}" for name, job in jobs.items())
    print(f"{size} turns, {2 * size} figures in the long answer (CPU ms): {times}")


def print_accuracy(name, paths):
    counts, errors = score_answers(paths)
    print(
        f"{name}: {counts['answers']} answers; flagged {counts['wrong'] - counts['false_negatives']} of "
        f"{counts['wrong']} wrong figures and {counts['false_positives']} of {counts['right']} right ones",
        *errors,
        sep="\n  ",
    )


def read_recorded_answers(path, task_parity):
    """Yield (sources, answer) for each answer with a dollar amount. All trials of a task are in the same half."""
    instructions = path.with_name(f"{path.stem}-instructions.txt").read_text()
    for conversation in map(json.loads, path.read_text().splitlines()):
        if conversation["task_id"] % 2 == task_parity:
            messages = from_openai(conversation["messages"])
            for index, message in enumerate(messages):
                if message.role == "assistant" and AMOUNT.search(message.text):
                    yield Sources(instructions, messages[:index]), message.text


def change_amount(amount, generator):
    """Return three wrong versions of `amount`: with one digit replaced, with up to 20 added, and scaled."""
    index = generator.choice([match.start() for match in re.finditer(r"\d", amount)])
    digit = generator.choice([digit for digit in "123456789" if digit != amount[index]])
    value = Decimal(amount.replace(",", ""))
    scaled = (value * generator.randint(110, 150) / 100).quantize(value)
    shifted = value + generator.randint(1, 20)
    return [amount[:index] + digit + amount[index + 1 :], f"{shifted:,}", f"{max(scaled, value + 1):,}"]


def print_recorded_accuracy(name, answers):
    """Count the flagged answers, and the changed amounts that are flagged when one amount at a time is changed."""
    generator = random.Random(0)
    counts = Counter()
    for sources, answer in answers:
        counts.update(answers=1, flagged=bool(sources.unsourced(answer)))
        for match in AMOUNT.finditer(answer):
            for wrong_amount in change_amount(match[0], generator):
                figures = sources.trace(answer[: match.start()] + wrong_amount + answer[match.end() :])
                is_caught = any(not figure.sourced and figure.start <= match.start() < figure.end for figure in figures)
                counts.update(changed=1, caught=is_caught)
    print(
        f"{name}: flagged {counts['flagged']} of {counts['answers']} answers with an amount, "
        f"and {counts['caught']} of {counts['changed']} changed amounts"
    )


if __name__ == "__main__":
    print_accuracy("Whole set", ANSWER_FILES)
    print_accuracy("Held out", [path for path in ANSWER_FILES if "held_out" in path.name])
    for path in map(Path, sys.argv[1:]):
        print_recorded_accuracy("Even tasks (used for tuning)", read_recorded_answers(path, 0))
        print_recorded_accuracy("Odd tasks (held out)", read_recorded_answers(path, 1))
    print_timings(100)
    print_timings(1000)
