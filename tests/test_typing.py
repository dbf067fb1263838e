"""What mypy and pyright infer of a program that uses callwright."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import callwright

PROGRAM = Path(__file__).parent / "data/typed_program.py"
SOURCE_ROOT = str(Path(callwright.__file__).parents[1])
COMMANDS = {
    "mypy": [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent"],
    "pyright": [os.environ.get("CALLWRIGHT_TEST_PYRIGHT", "pyright"), "--pythonpath", sys.executable],
}


@pytest.mark.real
@pytest.mark.parametrize("checker", COMMANDS)
def test_type_checker_reports_exactly_marked_lines(checker):
    environment = os.environ | {"MYPYPATH": SOURCE_ROOT}
    output = subprocess.run([*COMMANDS[checker], PROGRAM], capture_output=True, text=True, env=environment).stdout
    reported = {int(number) for number in re.findall(r"typed_program\.py:(\d+).*? error", output)}
    lines = PROGRAM.read_text().splitlines()
    assert reported == {number for number, line in enumerate(lines, 1) if line.endswith("# error")}, output
