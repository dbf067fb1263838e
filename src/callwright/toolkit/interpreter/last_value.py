"""Finding the value that a snippet ends in, so that it can be printed as a REPL would."""

import ast
import re
import warnings

LAST_EXPRESSION_VARIABLE = "_"
_FILENAME = "<model code>"

warnings.filterwarnings("ignore", module=_FILENAME)  # parsing a snippet must not write to the host's log


def capture_last_value(code: str) -> tuple[str, str | None]:
    """Return the code to run, and the variable that holds its last value. A last expression is assigned to `_`.

    The value is then printed inside the sandbox, under its limits, and never returned to the host.
    """
    code = _strip_code_fence(re.sub(r"\r\n?", "\n", code.removeprefix("\ufeff")))
    try:
        last_statement = ast.parse(code, _FILENAME).body[-1]
    except SyntaxError, ValueError, IndexError, RecursionError, MemoryError:
        return code, None  # the sandbox reports the error, or supports newer syntax than this Python
    match last_statement:
        case ast.Assign(targets=[ast.Name(id=variable), *_]):
            return code, variable
        case ast.Expr(lineno=line_number, col_offset=column):
            lines = code.encode().split(b"\n")  # col_offset counts bytes
            line = lines[line_number - 1]
            lines[line_number - 1] = line[:column] + f"{LAST_EXPRESSION_VARIABLE} = ".encode() + line[column:]
            return b"\n".join(lines).decode(), LAST_EXPRESSION_VARIABLE
    return code, None


def _strip_code_fence(code: str) -> str:
    """Small models wrap the argument in a Markdown code block."""
    if code.lstrip().startswith("```") and code.rstrip().endswith("\n```"):
        return code.strip().partition("\n")[2].removesuffix("```")
    return code
