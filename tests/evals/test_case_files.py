import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from callwright.errors import ConfigError
from callwright.evals.case_files import read_cases
from tests.support.eval_cases import JSON_VALUES

ROW = {"id": "a", "tools": "t.py", "turns": [{"user": "Cześć\u2028!"}]}


@pytest.fixture
def read_data(tmp_path):
    def read_bytes(data):
        (tmp_path / "t.py").touch()
        (tmp_path / "cases.jsonl").write_bytes(data if isinstance(data, bytes) else data.encode())
        return read_cases([tmp_path])

    return read_bytes


def test_read_cases_accepts_every_layout(read_data):
    line = json.dumps(ROW, ensure_ascii=False)
    assert read_data(line) == read_data(f"\ufeff\r\n{line}\r\n\r\n") == read_data(json.dumps([ROW], indent=2))
    assert read_data(line) == read_data(json.dumps(ROW | {"category": " Conversations"}))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("", "no cases"),
        ("[" * 100_000, "must be JSON"),
        ("[\n{},\n]", "trailing commas"),
        (json.dumps(ROW).encode("utf-16"), "UTF-8"),
        (f"{json.dumps(ROW)}\n\n{json.dumps(ROW)}", "line 3: the id 'a'"),
        (json.dumps(ROW | {"turns": [{"user": "", "contain": []}]}), "unknown field `contain`"),
        (json.dumps(ROW | {"tools": "gone.py"}), "no tools file"),
        ('{"id": "simple_java_0", "question": []}', "single-turn Python"),
        ('{"id": "a_0", "question": [[{"role": "user", "content": ""}]], "function": []}', "possible_answer"),
    ],
    ids=range(9),
)
def test_read_cases_invalid_file_error_names_cause(read_data, data, message):
    with pytest.raises(ConfigError, match=message):
        read_data(data)


@given(field=st.sampled_from([*ROW, "question", "defaults", "env"]), value=JSON_VALUES)
def test_read_cases_arbitrary_field_is_parsed_or_rejected(read_data, field, value):
    with contextlib.suppress(ConfigError):
        assert len(read_data(json.dumps(ROW | {field: value}))) == 1
