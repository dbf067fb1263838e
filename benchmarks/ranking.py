"""How often the expected tool is among the first few of 500. Run: python -m benchmarks.ranking BFCL_DIRECTORY

Cases are split by a hash of their id. The ranking was tuned on one half (--tuning); the other is reported.
"""

import argparse
import json
import random
import time
import zlib
from pathlib import Path

from callwright.messages import ToolSpec, sanitize_tool_name
from callwright.tools.ranking import ToolIndex

TOOL_COUNT = 500
CUTOFFS = (5, 10, 16, 20, 32, 64)


def read_rows(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8-sig").splitlines() if line.strip()]


def create_spec(function):
    return ToolSpec(sanitize_tool_name(function["name"]), function["description"], function["parameters"])


def load_cases(directory):
    """Every function by name, and each case as (id, query, the functions that it needs)."""
    pool = {}
    cases = []
    for path in sorted(directory.glob("BFCL_*.json")):
        answers = directory / "possible_answer" / path.name
        ground_truth = {row["id"]: row["ground_truth"] for row in read_rows(answers)} if answers.exists() else {}
        for row in read_rows(path):
            case_specs = {function["name"]: create_spec(function) for function in row["function"]}
            pool |= case_specs
            if row["id"] in ground_truth:
                query = " ".join(message["content"] for message in row["question"][0] if message["role"] == "user")
                cases.append(
                    (row["id"], query, {name: case_specs[name] for call in ground_truth[row["id"]] for name in call})
                )
    return pool, cases


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--tuning", action="store_true")
    options = parser.parse_args()
    pool, cases = load_cases(options.directory)
    ranks = {"one tool": [], "all of several": []}
    index_seconds = 0.0
    query_seconds = 0.0
    cases = [case for case in cases if zlib.crc32(case[0].encode()) % 2 == options.tuning]
    for case_id, query, expected in cases:
        generator = random.Random(case_id)
        distractors = generator.sample(
            [pool[name] for name in pool if name not in expected], TOOL_COUNT - len(expected)
        )
        specs = generator.sample([*distractors, *expected.values()], TOOL_COUNT)
        start = time.process_time()
        index = ToolIndex(specs)
        built = time.process_time()
        ranked = index.rank_specs(query)
        query_seconds += time.process_time() - built
        index_seconds += built - start
        ranks["all of several" if len(expected) > 1 else "one tool"].append(max(map(ranked.index, expected.values())))
    scale = 1000 / len(cases)
    ranks["every case"] = ranks["one tool"] + ranks["all of several"]
    print("| needs | cases |", " | ".join(f"top {count}" for count in CUTOFFS), "|")
    for name, group_ranks in ranks.items():
        recalls = (f"{sum(rank < count for rank in group_ranks) / len(group_ranks):.1%}" for count in CUTOFFS)
        print(f"| {name} | {len(group_ranks)} |", " | ".join(recalls), "|")
    print(f"{len(pool)} functions; CPU ms: index {index_seconds * scale:.1f}, query {query_seconds * scale:.2f}")


if __name__ == "__main__":
    main()
