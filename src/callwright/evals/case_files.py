"""Reading case files: BFCL's as they are published, and conversations on a tools file."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from unicodedata import normalize

import msgspec

from ..errors import ConfigError
from .cases import BfclCase, Case, ConversationCase

MAX_FILE_BYTES = 100_000_000
_VALUE_START = re.compile(r"\S")
_UNSUPPORTED_CATEGORY = re.compile("java|multi_turn|memory|web_search|exec|rest|sql")


def read_cases(paths: Sequence[Path]) -> list[Case]:
    """Return the cases in `paths`, which are files, or directories of .json and .jsonl files."""
    cases_by_id: dict[str, Case] = {}
    for path in paths:
        previous_count = len(cases_by_id)
        for file in _list_case_files(path):
            for location, case in _read_case_file(file):
                if case.id in cases_by_id:
                    raise ConfigError(f"{location}: the id {case.id!r} was already used. Give each case its own.")
                cases_by_id[case.id] = case
        if len(cases_by_id) == previous_count:
            raise ConfigError(f"{path} holds no cases. Write one JSON object for each.")
    return list(cases_by_id.values())


def _list_case_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return sorted(file for file in path.iterdir() if file.suffix.lower() in (".json", ".jsonl"))


def _read_case_file(path: Path) -> Iterator[tuple[str, Case]]:
    """Yield each case with its location."""
    defaults: dict[str, Any] = {}
    answers_path = path.parent / "possible_answer" / path.name
    ground_truths = {}
    if answers_path.is_file():
        ground_truths = {str(row.get("id")): row.get("ground_truth") for _, row in _read_objects(answers_path)}
    for location, row in _read_objects(path):
        try:
            if row.keys() == {"defaults"}:
                defaults = msgspec.convert(row["defaults"], dict[str, Any])
            elif "question" in row:
                row.setdefault("ground_truth", ground_truths.get(str(row.get("id"))))
                yield location, _parse_bfcl_case(row, answers_path)
            else:
                yield location, _parse_conversation_case(defaults | row, path.parent)
        except (ValueError, msgspec.ValidationError) as error:
            raise ConfigError(f"{location}: {error}. The format is in docs/evals.md.") from None


def _parse_bfcl_case(row: dict[str, Any], answers_path: Path) -> BfclCase:
    if _UNSUPPORTED_CATEGORY.match(str(row.get("id")).removeprefix("simple_")):
        raise ValueError(f"{row['id']} is not in one of BFCL's single-turn Python categories, which alone are scored")
    case = msgspec.convert(row, BfclCase)
    if case.ground_truth is None and "relevance" not in case.category:
        raise ValueError(f"{case.id} has no ground_truth in {answers_path}")
    return case


def _parse_conversation_case(row: dict[str, Any], directory: Path) -> ConversationCase:
    if "ground_truth" in row:
        raise ValueError("these are BFCL's answers: give the file of questions instead")
    case = msgspec.convert(row, ConversationCase)
    case.category = " ".join(normalize("NFKC", case.category).lower().split())  # spelling variants share a row
    case.tools = str((directory / case.tools).resolve())
    if not Path(case.tools).is_file():
        raise ValueError(f"there is no tools file {case.tools}: give its path relative to the case file")
    return case


def read_text_file(path: Path) -> str:
    """Return the UTF-8 text at `path`. Raise ConfigError if it is unreadable or larger than MAX_FILE_BYTES."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ConfigError(f"{path} is over {MAX_FILE_BYTES // 10**6} MB. Split it.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeError:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def _read_objects(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each JSON object with its location, whether they are one to a line, indented or in an array."""
    for line_number, value in _read_json_values(path):
        if isinstance(value, list):
            for item_number, item in enumerate(value, 1):
                yield _validate_object(f"{path}, item {item_number}", item)
        else:
            yield _validate_object(f"{path}, line {line_number}", value)


def _validate_object(location: str, value: Any) -> tuple[str, dict[str, Any]]:
    if not isinstance(value, dict):
        raise ConfigError(f"{location}: a case must be a JSON object, got {type(value).__name__}.")
    return location, value


def _read_json_values(path: Path) -> Iterator[tuple[int, Any]]:
    """Yield each top-level JSON value with the number of its first line."""
    text = read_text_file(path)
    decoder = json.JSONDecoder()
    line_number = 1
    start = 0
    end = 0
    while match := _VALUE_START.search(text, end):
        line_number += text.count("\n", start, match.start())
        start = match.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise ConfigError(
                f"{path}, line {getattr(error, 'lineno', line_number)}: {getattr(error, 'msg', error)}. "
                "It must be JSON in UTF-8, with no comments, code fences or trailing commas."
            ) from None
        yield line_number, value
