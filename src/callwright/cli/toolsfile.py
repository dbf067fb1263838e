"""A tools file: the public functions that a Python file defines, and never those that it imports."""

import importlib.util
import inspect
import os
import sys
import traceback
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from .. import toolkit
from ..errors import ConfigError
from ..tools.annotations import unwrap_function
from ..tools.tool import Tool


@dataclass
class ToolsFile:
    tools: list[Tool[..., Any]] = field(default_factory=list)
    instructions: str = ""  # its INSTRUCTIONS
    context: Any = None  # its CONTEXT


def load_tools_with_toolkit(path: str | None, toolkit_names: Sequence[str]) -> ToolsFile:
    """Load the file at `path`, if any, and add the built-in tools in `toolkit_names`."""
    tools_file = load_tools_file(path) if path else ToolsFile()
    tools_file.tools += [getattr(toolkit, name)() for name in dict.fromkeys(toolkit_names)]
    return tools_file


def load_tools_file(path: str | os.PathLike[str]) -> ToolsFile:
    """Execute the file at `path` as a new module, and collect its tools."""
    module = _execute_module(Path(path))
    namespace = vars(module)
    public_names = getattr(module, "__all__", [name for name in namespace if not name.startswith("_")])
    undefined_names = [name for name in public_names if name not in namespace]
    if undefined_names:
        raise ConfigError(f"{path} lists {undefined_names[0]!r} in __all__, but does not define it.")
    tools = _create_tools([namespace[name] for name in public_names if _is_defined_in(namespace[name], module)])
    if not tools:
        raise ConfigError(
            f"{path} defines no tools. Each public function in it is one. To offer an import, write: name = tool(name)."
        )
    instructions = namespace.get("INSTRUCTIONS") or ""
    if not isinstance(instructions, str):
        raise ConfigError(f"{path}: INSTRUCTIONS must be a string, got {type(instructions).__name__}.")
    return ToolsFile(tools, instructions, namespace.get("CONTEXT"))


def _create_tools(definitions: list[Any]) -> list[Tool[..., Any]]:
    """Return one tool for each definition, skipping aliases and functions that a listed `Tool` wraps."""
    skipped_ids = {id(unwrap_function(value.function)) for value in definitions if isinstance(value, Tool)}
    tools = []
    for definition in definitions:
        if id(definition) not in skipped_ids:
            skipped_ids.add(id(definition))
            tools.append(definition if isinstance(definition, Tool) else Tool(definition))
    return tools


def _is_defined_in(value: Any, module: ModuleType) -> bool:
    """Whether `value` is a tool, or a function other than `main`, that `module` itself defines."""
    if isinstance(value, Tool):
        return value.defined_in == module.__name__
    if not callable(value) or inspect.isclass(value):
        return False
    function = unwrap_function(value)
    return inspect.isfunction(function) and function.__module__ == module.__name__ and function.__name__ != "main"


def _execute_module(path: Path) -> ModuleType:
    if not path.is_file():
        raise ConfigError(f"There is no file {path}. Give the path of a Python file that defines your tools.")
    name = path.stem
    if not name.isidentifier() or name in sys.modules:
        name = f"tools_{abs(hash(path))}"
    loader = SourceFileLoader(name, str(path))  # explicit, so that any file extension works
    # typeshed still requires load_module, which Python 3.15 removed.
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)  # type: ignore[arg-type]
    assert spec
    module = importlib.util.module_from_spec(spec)
    sys.modules[name] = module
    directory = str(path.resolve().parent)
    if directory not in sys.path:
        sys.path.insert(0, directory)  # as when Python runs the file as a script
    try:
        with redirect_stdout(sys.stderr):  # stdout is for results and protocols
            loader.exec_module(module)
    except SyntaxError as error:
        raise ConfigError(
            f"{error.filename or path}, line {error.lineno or 1}: {error.msg}. It must be Python, saved as UTF-8."
        ) from None
    except (Exception, SystemExit) as error:
        raise ConfigError(f"{_locate_error(error, path)}: {type(error).__name__}: {error}") from None
    return module


def _locate_error(error: BaseException, path: Path) -> str:
    """Return `path`, with the line number of its innermost frame in the traceback of `error`."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if frame.filename == str(path):
            return f"{path}, line {frame.lineno}"
    return str(path)
