"""The dialects by name, and the table of their markers. Both are built on first use."""

from collections.abc import Callable, Iterable
from functools import cached_property

from ..errors import ConfigError
from .dialect import Dialect
from .markers import MarkerTable, compile_character_class

_RESERVED_NAMES = ("auto", "native")
_MIN_MARKER_LENGTH = 3
_BUILTIN_START_CHARACTERS = "<[]◁"

# A substring of a chat template, and the dialect that it implies. The first match applies.
_TEMPLATE_SIGNATURES = (
    ("named SmolLM, trained by Hugging Face<|im_end|>", "smollm2"),  # SmolLM3's template continues after the name
    ("<|header_start|>", "llama4"),
    ("<parameter=", "qwen-xml"),
    ("<arg_key>", "glm"),
    ("<tool_call>", "hermes"),
    ("<|start_header_id|>", "llama3-json"),
    ("[ARGS]", "mistral"),
    ("[TOOL_CALLS]", "mistral-v3"),
)


class DialectRegistry:
    """The built-in and user-defined dialects.

    `start_characters` holds the first character of every marker, so that text with none of them loads no dialect.
    `memo_key` changes with each registration, and so invalidates a result that is memoised under it.
    """

    def __init__(self) -> None:
        self._load_builtins: Callable[[], Iterable[Dialect]] = tuple
        self.memo_key = "markers"
        self._set_start_characters(_BUILTIN_START_CHARACTERS)

    @cached_property
    def dialects(self) -> dict[str, Dialect]:
        return {dialect.name: dialect for dialect in self._load_builtins()}

    @cached_property
    def markers(self) -> MarkerTable:
        return MarkerTable(self.dialects.values())

    def set_builtin_loader(self, load_builtins: Callable[[], Iterable[Dialect]]) -> None:
        self._load_builtins = load_builtins

    def add_dialect(self, dialect: Dialect) -> None:
        self.dialects[dialect.name] = dialect
        self.markers = MarkerTable(self.dialects.values())
        self._set_start_characters(self.markers.all.start_characters)
        self.memo_key = f"markers of {len(self.dialects)} dialects"

    def _set_start_characters(self, characters: Iterable[str]) -> None:
        self.start_characters = "".join(characters)
        self.find_marker_start = compile_character_class(self.start_characters).search


REGISTRY = DialectRegistry()


def list_dialect_names() -> list[str]:
    """Return the name of every registered dialect."""
    return list(REGISTRY.dialects)


def get_dialect(name: str) -> Dialect:
    """Return the dialect registered under `name`."""
    dialect = REGISTRY.dialects.get(name) or REGISTRY.dialects.get(name.strip().lower())
    if dialect is None:
        raise ConfigError(f"There is no dialect {name!r}. Choose from: {', '.join(REGISTRY.dialects)}.")
    return dialect


def register_dialect(dialect: Dialect) -> None:
    """Add a dialect. From now on it is parsed in every reply, and can be selected by name."""
    if dialect.name in REGISTRY.dialects or dialect.name in _RESERVED_NAMES:
        raise ConfigError(f"The dialect name {dialect.name!r} is taken. Choose another.")
    for marker in (*dialect.special_tokens, *dialect.ignored_markers):
        if len(marker) < _MIN_MARKER_LENGTH or marker[0].isalnum() or marker[0].isspace():
            raise ConfigError(
                f"The markers of dialect {dialect.name!r} must have at least {_MIN_MARKER_LENGTH} characters "
                f"and begin with a symbol, got {marker!r}."
            )
    REGISTRY.add_dialect(dialect)


def detect_dialect(chat_template: str) -> Dialect:
    """Return the dialect to prompt in, given a server's chat template. Most models can follow Hermes."""
    for signature, name in _TEMPLATE_SIGNATURES:
        if signature in chat_template:
            return get_dialect(name)
    return get_dialect("hermes")
