"""Fuzz the reader of case files: any bytes give cases or a ConfigError."""

import contextlib
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["callwright"]):
    from callwright.errors import ConfigError
    from callwright.evals.case_files import read_cases
    from callwright.evals.cases import select_cases

# Coverage cannot see inside the JSON decoder, so high bytes map to whole fragments of a case.
FRAGMENTS = [
    *("{", "}", "[]", "null", ",", "\n", '"id":', '"id":"irrelevance_0",', '"function":[]', '"ground_truth":'),
    *('"tools":"cases.json",', '"turns":[{"user":""}]', '"question":[[{"role":"user","content":""}]],'),
    *('{"defaults":{', '"tools":', '"\\u0000"', '"\\ud800"', '"category":', "\ufeff"),
]


def decode_byte(byte: int) -> str:
    if byte < 128:
        return chr(byte)
    return FRAGMENTS[byte % len(FRAGMENTS)]


def check_input(data: bytes) -> None:
    path.write_bytes("".join(map(decode_byte, data)).encode())
    with contextlib.suppress(ConfigError):
        cases = read_cases([path])
        assert len(select_cases(cases)) == len(cases) > 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "cases.json")
        atheris.Setup(sys.argv, check_input)
        atheris.Fuzz()
