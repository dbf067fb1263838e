"""Read the model-labelled answers (each file's first lines give the format), and score `Sources` on them."""

import re
from collections import Counter
from pathlib import Path

from callwright.grounding import Sources
from callwright.messages import Call, Message

ANSWER_FILES = sorted((Path(__file__).parents[1] / "data" / "grounding").glob("answers*.txt"))


def read_answers(path):
    """Yield (sources, answer, the span of each wrong figure)."""
    for block in path.read_text().split("\n\n"):
        instructions = ""
        messages = []
        arguments = "{}"
        for line in block.splitlines():
            text = line[3:].replace("\\n", "\n")
            match line[:1]:
                case "S":
                    instructions = text
                case "U":
                    messages.append(Message("user", text))
                case "C":
                    arguments = line[3:]
                case "T":
                    call = Call(f"c{len(messages)}", "tool", arguments)
                    messages.append(Message("assistant", calls=[call]))
                    messages.append(Message("tool", text, call_id=call.id, status="ok"))
                    arguments = "{}"
                case "A":
                    yield Sources(instructions, messages), re.sub("[«»]", "", text), find_wrong_spans(text)


def find_wrong_spans(text):
    """Return the span that each «marked» figure has once the markers are removed."""
    matches = enumerate(re.finditer("«[^»]*»", text))
    return [(match.start() - 2 * index, match.end() - 2 * index - 2) for index, match in matches]


def score_answers(paths):
    """Return the counts of answers, figures and errors, and a description of each error."""
    counts = Counter()
    errors = []
    for sources, answer, wrong_spans in (*read_answers(path) for path in paths):
        figures = sources.trace(answer)
        right_figures = set(figures)
        for start, end in wrong_spans:
            overlapping = [figure for figure in figures if figure.start < end and start < figure.end]
            right_figures.difference_update(overlapping)
            if all(figure.sourced for figure in overlapping):
                counts["false_negatives"] += 1
                errors.append(f"false negative {answer[start:end]!r} in {answer!r}")
        for figure in right_figures:
            if not figure.sourced:
                counts["false_positives"] += 1
                errors.append(f"false positive {figure.text!r} in {answer!r}")
        counts.update(answers=1, wrong=len(wrong_spans), right=len(right_figures))
    return counts, errors
