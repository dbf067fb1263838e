"""Compare callwright's BFCL verdicts with the official checker's, and pass the ground truth through `Tool.check`.

pip install --no-deps bfcl-eval
python benchmarks/bfcl_agreement.py DIRECTORY
"""

import copy
import random
import sys
from collections import Counter, defaultdict
from pathlib import Path
from types import SimpleNamespace

from callwright import Tool
from callwright.errors import ConfigError
from callwright.evals.bfcl import find_failure
from callwright.evals.case_files import read_cases
from callwright.evals.records import RecordedCall
from callwright.tools.schema import ArgumentValidationError

SAMPLES_PER_CASE = 120
EDGE_VALUES = [None, "", 0, 1, 1.0, True, False, [], {}, [""], [1], [1.0], "x", [{}], {"x": 1}]


def load_official_checker():
    """Stub the checker's model table, which imports every provider's SDK and only affects the spelling of names."""
    model_table = defaultdict(lambda: SimpleNamespace(underscore_to_dot=False))
    sys.modules["bfcl_eval.constants.model_config"] = SimpleNamespace(MODEL_CONFIG_MAPPING=model_table)
    from bfcl_eval.constants.enums import Language
    from bfcl_eval.eval_checker.ast_eval.ast_checker import ast_checker

    def is_correct(case, calls):
        """The official verdict, or None if the checker crashes."""
        output = [{call.name: call.arguments} for call in calls]
        try:
            return ast_checker(case.function, output, case.ground_truth, Language.PYTHON, case.category, "m")["valid"]
        except AttributeError, TypeError, KeyError:
            return None

    return is_correct


def sample_value(accepted, rng):
    """Return one of the values that a ground truth accepts."""
    if isinstance(accepted, list):
        return [sample_value(item, rng) for item in accepted]
    if not isinstance(accepted, dict):
        return accepted
    selected = dict(accepted)
    for key, options in accepted.items():
        if isinstance(options, list):
            selected[key] = rng.choice(options or [""])
    return {key: sample_value(value, rng) for key, value in selected.items() if value != ""}


def sample_correct_calls(case, rng):
    return [
        RecordedCall(name, sample_value(accepted, rng))
        for expected_call in case.ground_truth
        for name, accepted in expected_call.items()
    ]


def mutate_value(value, rng):
    if rng.random() < 0.2 or value is None:
        return copy.deepcopy(rng.choice(EDGE_VALUES))
    if isinstance(value, str):
        return rng.choice([value.upper(), value.replace(" ", "_"), f"{value}.", f"{value}s", f"'{value}'", [value]])
    if isinstance(value, int | float):
        return rng.choice([int(value), float(value), str(value), value + 1, -value, bool(value), [value]])
    if value and rng.random() < 0.7:
        key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[key] = mutate_value(value[key], rng)
        return value
    if isinstance(value, dict):
        return rng.choice([dict(list(value.items())[1:]), value | {"extra": 1}])
    return rng.choice([value[::-1], value[1:], value + value[:1], str(value)])


def mutate_calls(case, calls, rng):
    call = rng.choice(calls)
    function = rng.choice(case.function)
    variate = rng.random()
    if variate < 0.7:
        call.arguments = mutate_value(call.arguments, rng)
        if not isinstance(call.arguments, dict):
            call.arguments = {}
    elif variate < 0.8:
        for key, schema in list(function["parameters"]["properties"].items())[-1:]:
            call.arguments[key] = copy.deepcopy(schema.get("default", rng.choice(EDGE_VALUES)))
    elif variate < 0.87:
        call.name = rng.choice([function["name"], call.name.replace(".", "_"), call.name.upper()])
    else:
        calls[:] = rng.choice([calls[1:], [*calls, call], [call, *calls[1:]]])


def compare_verdicts(cases, official_checker, rng):
    counts = Counter()
    for case in cases:
        for sample_index in range(SAMPLES_PER_CASE):
            calls = sample_correct_calls(case, rng)
            rng.shuffle(calls)
            for _ in range(sample_index % 3):
                if calls:
                    mutate_calls(case, calls, rng)
            expected = official_checker(case, calls)
            actual = find_failure(case, calls) is None
            if expected is None:
                agreement = "official checker crashed"
            elif expected == actual:
                agreement = "both"
            else:
                agreement = "DISAGREE"
                print("disagree:", case.id, calls)
            counts[f"{agreement}, {'right' if actual else 'wrong'}"] += 1
    return counts


def register_definitions(cases):
    counts = Counter()
    for case in cases:
        for function in case.function:
            try:
                Tool.from_schema(function)
                counts["registered"] += 1
            except ConfigError as error:
                counts["refused"] += 1
                print("not registered:", case.id, error)
    return counts


def validate_correct_calls(cases, official_checker, rng):
    """Count what `Tool.check` does to calls that the official checker accepts."""
    counts = Counter()
    for case in cases:
        examples = collect_validation_outcomes(case, official_checker, rng)
        counts[" or ".join(sorted(examples)) or "no right call found"] += 1
        if not examples:
            print("no right call found:", case.id)
        frequency = "sometimes" if "kept" in examples else "always"
        for outcome in examples.keys() - {"kept"}:
            print(f"{frequency} {outcome}:", case.id, examples[outcome])
    return counts


def collect_validation_outcomes(case, official_checker, rng):
    """Return an example of each outcome that occurs: "kept", "made wrong" or "refused"."""
    tools = {function["name"]: Tool.from_schema(function) for function in case.function}
    examples = {}
    for _ in range(SAMPLES_PER_CASE):
        calls = sample_correct_calls(case, rng)
        if not official_checker(case, calls):
            continue
        try:
            validated_calls = [RecordedCall(call.name, tools[call.name].check(call.arguments)[0]) for call in calls]
        except ArgumentValidationError as error:
            examples["refused"] = error
            continue
        if official_checker(case, validated_calls):
            examples["kept"] = calls, validated_calls
        else:
            examples["made wrong"] = calls, validated_calls
    return examples


def main(directory):
    cases = read_cases([directory])
    cases_with_calls = [case for case in cases if case.ground_truth]
    official_checker = load_official_checker()
    rng = random.Random(0)
    print("verdicts:", dict(compare_verdicts(cases_with_calls, official_checker, rng)))
    print("definitions:", dict(register_definitions(cases)))
    print("cases whose ground truth is:", dict(validate_correct_calls(cases_with_calls, official_checker, rng)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
