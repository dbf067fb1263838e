"""What one run is asked to do, and the validation of its options."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict, override

from ..errors import ConfigError
from ..execution.config import ExecutionConfig
from ..files import MAX_FILE_COUNT, File
from ..messages import Message
from ..models.model import Model, validate_settings
from ..models.types import TOOL_CHOICE_MODES
from ..results import Result
from ..tools.context import Context
from ..tools.registry import ToolRegistry
from .output import OutputType

type Prompt = str | File | Sequence[str | File]
type Instructions = str | Callable[[Context[Any]], Any]
type EventCallback = Callable[..., Any]  # takes `(event)` or `(ctx, event)`
type AnswerValidator = Callable[[Context[Any], Result], Any]

_MISPLACED_OPTION_ADVICE = frozendict(
    context="Give it to agent.conversation(..., context=...).",
    history="A stored conversation keeps its own.",
    key="It needs a stored conversation: agent.conversation(...).run(prompt, key=...).",
)


class TurnLimits(TypedDict, total=False):
    """What one turn may set differently from its agent, besides `output`."""

    tool_choice: str | None
    settings: Mapping[str, Any]
    max_steps: int
    token_budget: int | None
    timeout: float | None  # seconds for the whole run


class TurnOptions(TurnLimits, total=False):
    output: Any


class RunArguments[Data](TurnLimits, total=False):
    context: Data  # what tools get as `ctx.data`
    history: Iterable[Mapping[str, Any]] | None  # an earlier `result.messages`, or OpenAI messages


class RunOptions[Data = Any](RunArguments[Data], TurnOptions, total=False): ...


class KeyedArguments(TurnLimits, total=False):
    key: str | None  # sending the same key again resumes or returns the same turn


class KeyedOptions(KeyedArguments, TurnOptions, total=False): ...


@dataclass(slots=True, kw_only=True)
class RunConfig(ExecutionConfig):
    """An agent's settings, with one run's on top."""

    model: Model
    instructions: Instructions
    settings: Mapping[str, Any]  # each request puts these on top of its model's
    max_steps: int
    token_budget: int | None
    grounded: bool
    output: OutputType | None
    tool_choice: str | None
    timeout: float | None
    on_event: EventCallback | None
    validate_answer: AnswerValidator | None

    def __post_init__(self) -> None:
        if not isinstance(self.max_steps, int) or self.max_steps < 1:
            raise ConfigError(f"max_steps must be a whole number, at least 1, got {self.max_steps!r}.")
        if self.timeout is not None and not (isinstance(self.timeout, int | float) and self.timeout > 0):
            raise ConfigError(f"timeout must be a positive number of seconds or None, got {self.timeout!r}.")
        validate_settings(self.settings)

    @property
    @override
    def allows_confirmation(self) -> bool:
        return not self.model.dialect or self.model.dialect.allows_confirmation

    def require_handlers(self) -> None:
        if self.registry.tools_without_handler:
            name = self.registry.tools_without_handler[0]
            raise ConfigError(f"Tool {name!r} has no handler. Give it one, or use propose().")


def parse_prompt(prompt: object) -> Message:
    """Return the message for a string, a `File`, or a list of those. Its texts are joined, and its files follow."""
    parts = prompt if isinstance(prompt, list | tuple) else [prompt]
    if not parts or not all(isinstance(part, str | File) for part in parts):
        raise ConfigError(
            "The prompt must be a string, or a list of strings and File objects. Pass a list of messages as history=."
        )
    files = [part for part in parts if isinstance(part, File)]
    if len(files) > MAX_FILE_COUNT:
        raise ConfigError(f"The prompt has {len(files)} files; the maximum is {MAX_FILE_COUNT}.")
    return Message("user", "\n".join(part for part in parts if isinstance(part, str)), files=files)


def validate_instructions(instructions: object) -> str:
    if not isinstance(instructions, str | None):
        raise ConfigError(
            f"instructions must be a string, or a function of ctx that returns one, got {type(instructions).__name__}."
        )
    return instructions or ""


def validate_options(options: Mapping[str, Any], option_names: frozenset[str]) -> None:
    for name in options.keys() - option_names:
        advice = _MISPLACED_OPTION_ADVICE.get(name, "Model parameters such as temperature go in settings={...}.")
        raise ConfigError(f"There is no option {name!r} here. Use one of: {', '.join(sorted(option_names))}. {advice}")


def resolve_tool_choice(choice: Any, registry: ToolRegistry) -> str | None:
    """Return `choice` as None, a mode, or a tool's name as the model sees it."""
    if isinstance(choice, dict):  # OpenAI's form
        choice = choice.get("function", choice).get("name", "")
    if choice == "required" and not registry.specs:
        raise ConfigError("tool_choice='required' needs at least one tool.")
    if choice is None:
        return None
    if choice in TOOL_CHOICE_MODES:
        return str(choice)
    if not isinstance(choice, str) or choice not in registry.specs_by_name:
        raise ConfigError(f"tool_choice must be {', '.join(TOOL_CHOICE_MODES)} or a tool's name, not {choice!r}.")
    return registry.specs_by_name[choice].name
