"""Fuzz the search for a snippet's last value: it never raises, and valid code stays valid."""

import ast
import sys
import warnings

import atheris

with atheris.instrument_imports(include=["callwright"]):
    from callwright.toolkit.interpreter.last_value import capture_last_value

warnings.simplefilter("ignore")


def check_input(data: bytes) -> None:
    code, variable = capture_last_value(data.decode(errors="replace"))
    if variable:
        assert ast.parse(code).body[-1].targets[0].id == variable, code


if __name__ == "__main__":
    atheris.Setup(sys.argv, check_input)
    atheris.Fuzz()
