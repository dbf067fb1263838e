"""`code_interpreter`: each run has an `InterpreterSession`, which executes each `Cell` in a `Sandbox`."""

from .tool import code_interpreter

__all__ = ["code_interpreter"]
