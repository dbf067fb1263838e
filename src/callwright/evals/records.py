"""What a model did with a case, and the append-only file that lets a run resume."""

import contextlib
import json
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field

from ..errors import ConfigError
from ..serialization.json_schema import get_defaults
from ..tools.registry import ToolRegistry
from ..usage import Usage

_LINE_PREFIX = b'{"key": "'
_UTF8_BOM = b"\xef\xbb\xbf"


class RecordedCall(Struct):
    name: str
    arguments: dict[str, Any]
    status: str = "proposed"
    content: str = ""
    is_write: bool = field(default=False, name="write")
    defaults: dict[str, Any] = {}  # of its tool's parameters

    def add_tool_metadata(self, registry: ToolRegistry) -> RecordedCall:
        """Return a copy with the declared name, the effect and the defaults of its tool, if `registry` has it."""
        tool = registry.find_tool(self.name)
        if tool is None:
            return self
        defaults = get_defaults(tool.spec.parameters)
        return msgspec.structs.replace(self, name=tool.name, is_write=tool.is_write, defaults=defaults)


class RecordedTurn(Struct):
    text: str = ""
    calls: list[RecordedCall] = []
    unsourced: list[str] = []
    has_invalid_call: bool = field(default=False, name="unreadable")  # one failed parsing or validation


class Outcome(Struct):
    key: str
    id: str
    mode: str
    turns: list[RecordedTurn] = []
    instructions: str = ""
    usage: Usage = Usage()
    seconds: float = 0.0
    error: str = ""
    should_retry: bool = field(default=False, name="retry")  # the server or the configuration caused the error


class ResultsFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.outcomes_by_key: dict[str, Outcome] = {}
        try:
            lines = self._open_for_appending()
        except OSError as error:
            raise ConfigError(f"Cannot keep results in {path}: {error.strerror}. Choose another --results.") from None
        for line in lines:
            with contextlib.suppress(ValueError, msgspec.ValidationError):  # truncated by a kill: its case runs again
                self._load_line(line)

    def _open_for_appending(self) -> list[bytes]:
        """Create the file or terminate its last line, and return its lines."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        data = b""
        if self.path.exists():
            data = self.path.read_bytes().removeprefix(_UTF8_BOM)
        first_line_prefix = data.lstrip()[: len(_LINE_PREFIX)].partition(b"\n")[0]
        if not _LINE_PREFIX.startswith(first_line_prefix):
            raise ConfigError(f"{self.path} is not a results file, so it was not modified. Choose another --results.")
        with self.path.open("ab") as file:
            if data and not data.endswith(b"\n"):
                file.write(b"\n")
        return data.splitlines()

    def append_outcome(self, outcome: Outcome) -> None:
        line = json.dumps(msgspec.to_builtins(outcome, enc_hook=str)).encode()
        with self.path.open("ab") as file:
            file.write(line + b"\n")
        self._load_line(line)  # it is scored as a later run will read it

    def _load_line(self, line: bytes) -> None:
        outcome = msgspec.convert(json.loads(line), Outcome)
        self.outcomes_by_key[outcome.key] = outcome
