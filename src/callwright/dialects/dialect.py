"""A dialect: one model family's way of declaring tools, writing calls and framing turns."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from msgspec import Struct

from ..messages import ToolSpec
lazy from ..serialization.lenient_json import Reader

_FRAME_TOKEN = re.compile(r"<[^<>\s{}]+>|\[/?[A-Za-z_]+\]")

type NamedArguments = tuple[str, dict[str, Any]]  # a tool's name and the arguments of a call to it
# An alias, because msgspec evaluates a field's annotation, which would load the lenient parser.
type BodyParser = Callable[[Reader], list[NamedArguments]]


class PastCall(Struct, frozen=True):
    """A call to write into a prompt. Its strings are already escaped."""

    name: str
    arguments: dict[str, Any]
    id: str = "c00000000"
    number: int = 0  # the call's index in the conversation


EXAMPLE_CALL = PastCall("tool_name", {"parameter": "value"})


class Dialect(Struct, frozen=True, eq=False):
    """A row of data. With `openers` it can be parsed; with `write` and `declare` it can be prompted."""

    name: str
    description: str = ""

    # Parsing.
    openers: tuple[str, ...] = ()  # markers that begin a call
    closers: tuple[str, ...] = ()  # markers that may follow one
    inner_markers: tuple[str, ...] = ()  # markers inside one
    separators: tuple[str, ...] = ()  # markers between a call's name and its arguments
    ignored_markers: tuple[str, ...] = ()  # markers around an answer, which are dropped
    reasoning: tuple[str, str] | None = None  # the start and end tags
    other_reasoning: Mapping[str, str] = {}  # more end tags by start tag, which is empty if only a prompt has it
    calls_end_reasoning: bool = False  # the model makes calls without closing its reasoning
    read: BodyParser | None = None  # default: any built-in body format
    body_format: str = ""  # selects among dialects that share an opener
    unmarked_formats: tuple[str, ...] = ()  # its body formats that have no marker, or none that a server leaves in

    # Prompting.
    write: Callable[[Sequence[PastCall]], str] | None = None
    declare: Callable[[Sequence[ToolSpec]], str] | None = None
    explains_call_format: bool = True  # the declaration tells the model how to write a call
    allows_confirmation: bool = True  # False for a model that confirms whatever held call it is told of
    tools_first: bool = False  # the declaration precedes the instructions
    result: str | Callable[[str, PastCall], str] = "{text}"  # may use {text}, {name}, {id} and {number}
    result_separator: str | None = "\n"  # None gives each result its own turn
    answer_template: str = "{}"  # the assistant's text in a message without calls
    preamble_template: str = "{}"  # the assistant's text before its calls

    # The template of each role's turn, with {} for its text: system, user, assistant and tool; optionally "call"
    # (an assistant turn with calls), "tools" (the declaration), and "resumed" (the assistant after results).
    turns: Mapping[str, str] = {}
    prefix: str = ""  # begins every raw prompt, after `bos`
    bos: str = ""
    stop: tuple[str, ...] = ()
    over_chat: str = ""  # the dialect to use instead on a chat endpoint, where templates reject this one

    @property
    def promptable(self) -> bool:
        return bool(self.write and self.declare)

    @property
    def special_tokens(self) -> tuple[str, ...]:
        """The markers that a server must leave in the model's output."""
        return (*self.openers, *self.closers, *self.inner_markers, *self.separators, *(self.reasoning or ()))

    @property
    def frame_tokens(self) -> tuple[str, ...]:
        """The markers that frame turns and results."""
        result = self.result
        if not isinstance(result, str):
            result = result("", EXAMPLE_CALL)
        frame = " ".join((self.bos, self.prefix, *self.turns.values(), result, *self.stop))
        tokens = dict.fromkeys(_FRAME_TOKEN.findall(frame))
        return tuple(token for token in tokens if token not in ("<result>", "</result>"))
