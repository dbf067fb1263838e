"""An agent: a model, its tools and its limits. It holds no state of a run, so one can serve every user."""

import os
from collections.abc import AsyncGenerator, Callable, Generator, Iterable, Mapping
from functools import partial
from typing import Any, Self, TypedDict, TypeForm, Unpack, overload

from .concurrency.dispatcher import Dispatcher, Operation
from .concurrency.event_stream import stream_async
from .concurrency.sync_bridge import run_sync, stream_sync
from .concurrency.thread_pool import run_in_thread
from .errors import ConfigError
from .events import Event
from .execution.config import ApprovalCallback, CallWrapper
from .messages import Message
from .models.model import Model
from .results import Result
from .runner.config import (
    AnswerValidator,
    EventCallback,
    Instructions,
    Prompt,
    RunArguments,
    RunConfig,
    RunOptions,
    TurnOptions,
    parse_prompt,
    resolve_tool_choice,
    validate_instructions,
    validate_options,
)
from .runner.output import get_output_type
from .runner.state import TurnState
from .runner.supervision import supervise_run
from .runner.turn import TurnRunner
from .serialization.openai_format import from_openai
from .tools.context import Context
from .tools.registry import LiveToolList, ToolFor, ToolRegistry
from .tools.tool import Tool
lazy from .conversation import Conversation
lazy from .runner.proposal import ProposalRunner
lazy from .runner.sub_agent import SubAgent
lazy from .store import Store, open_store, resolve_store_location


class SubAgentOptions(TypedDict, total=False):
    """The options of `@tool` that apply to a sub-agent."""

    approval: bool | Callable[..., Any]
    approver: str | None
    enabled: bool | Callable[[Context[Any]], Any]


class Agent[Data = Any, Output = Any]:
    """Offers `tools` to `model`, runs the calls that it makes, and brings back its answer.

    Args:
        instructions: The system prompt, or a function of `ctx` that is evaluated at each step.
        max_steps: Requests with tools on. After them the model is asked once more, with tools off.
        grounded: Refuse an answer that holds a figure with no source.
        store: A SQLite path or a `postgresql://` URL, for `conversation`.
        output: A type for the final answer, returned as `result.output`.
        tool_choice: "auto", "required", "none" or a tool's name. A forced choice holds for the first call.
        settings: Fields for each request, such as `temperature`, on top of the model's.
        token_budget: No request starts once a run has used this many tokens.
        max_concurrency: How many reads of one run execute in parallel.
        approve: Decides on calls that need approval. It gets the `CallRecord`, and returns True to allow it.
        timeout: Seconds for a whole run, after which it raises `RunTimeoutError`.
        on_event: `(event)` or `(ctx, event)`. Gets every event, under `run` and `stream` alike.
        wrap_call: `async (ctx, call, execute)`, around each tool. What it returns is the call's result.
        validate_answer: `(ctx, result)`. It raises `AnswerError` to have the model correct its answer.
    """

    def __init__(
        self,
        model: Model | str,
        tools: Iterable[ToolFor[Data] | LiveToolList] = (),
        *,
        instructions: Instructions = "",
        max_steps: int = 20,
        grounded: bool = False,
        store: str | os.PathLike[str] | None = None,
        output: TypeForm[Output] | None = None,
        tool_choice: str | None = None,
        settings: Mapping[str, Any] | None = None,
        token_budget: int | None = None,
        max_concurrency: int = 16,
        approve: ApprovalCallback | None = None,
        timeout: float | None = None,
        on_event: EventCallback | None = None,
        wrap_call: CallWrapper | None = None,
        validate_answer: AnswerValidator | None = None,
    ) -> None:
        if not isinstance(model, Model | str):
            raise ConfigError(f"model must be a Model, or a name such as 'local' or 'provider:model', got {model!r}.")
        hooks = {"approve": approve, "on_event": on_event, "wrap_call": wrap_call, "validate_answer": validate_answer}
        for name, hook in hooks.items():
            if hook is not None and not callable(hook):
                raise ConfigError(f"{name} must be a function, got {type(hook).__name__}.")
        if max_concurrency < 1:
            raise ConfigError(f"max_concurrency must be at least 1, got {max_concurrency}.")
        self.model = Model(model) if isinstance(model, str) else model
        self.registry = ToolRegistry(tools)
        self.instructions = instructions if callable(instructions) else validate_instructions(instructions)
        self.max_steps = max_steps
        self.grounded = grounded
        self.output: Any = output
        self.tool_choice = tool_choice
        self.settings = dict(settings or {})
        self.token_budget = token_budget
        self.max_concurrency = max_concurrency
        self.approve = approve
        self.timeout = timeout
        self.on_event = on_event
        self.wrap_call = wrap_call
        self.validate_answer = validate_answer
        self._store_location = None if store is None else resolve_store_location(store)
        self._create_config(None, {})  # a bad setting fails here, not at the first run

    def __replace__(self, /, **changes: Any) -> Self:
        """Implement `copy.replace(agent, tools=...)`, which takes the constructor's keywords."""
        options = dict(vars(self))
        options["tools"] = options.pop("registry").entries
        options["store"] = options.pop("_store_location")
        return type(self)(**options | changes)

    @overload
    def run(self, prompt: Prompt | None = None, **options: Unpack[RunArguments[Data]]) -> Result[Output]: ...
    @overload
    def run[T](
        self, prompt: Prompt | None = None, *, output: TypeForm[T], **options: Unpack[RunArguments[Data]]
    ) -> Result[T]: ...
    def run(self, prompt: Prompt | None = None, **options: Any) -> Result[Any]:
        """Run one turn to its answer. With no prompt, continue the last turn of `history`."""
        return run_sync(self._prepare_turn(prompt, options))

    @overload
    async def arun(self, prompt: Prompt | None = None, **options: Unpack[RunArguments[Data]]) -> Result[Output]: ...
    @overload
    async def arun[T](
        self, prompt: Prompt | None = None, *, output: TypeForm[T], **options: Unpack[RunArguments[Data]]
    ) -> Result[T]: ...
    async def arun(self, prompt: Prompt | None = None, **options: Any) -> Result[Any]:
        """`run`, for async code."""
        return await self._prepare_turn(prompt, options)(Dispatcher())

    def stream(self, prompt: Prompt | None = None, **options: Unpack[RunOptions[Data]]) -> Generator[Event]:
        """Run one turn, yielding events as they happen. Leaving the stream stops the run."""
        return stream_sync(self._prepare_turn(prompt, options))

    def astream(self, prompt: Prompt | None = None, **options: Unpack[RunOptions[Data]]) -> AsyncGenerator[Event]:
        """`stream`, for async code."""
        return stream_async(self._prepare_turn(prompt, options))

    def propose(self, prompt: Prompt | None = None, **options: Unpack[RunOptions[Data]]) -> Result:
        """Return the valid calls of the model's first step, with none of them run."""
        return run_sync(self._prepare_proposal(prompt, options))

    async def apropose(self, prompt: Prompt | None = None, **options: Unpack[RunOptions[Data]]) -> Result:
        """`propose`, for async code."""
        return await self._prepare_proposal(prompt, options)(Dispatcher())

    def astream_proposal(
        self, prompt: Prompt | None = None, **options: Unpack[RunOptions[Data]]
    ) -> AsyncGenerator[Event]:
        """`apropose`, streamed. Text that arrives faster than it is read comes as one event."""
        return stream_async(self._prepare_proposal(prompt, options), join_text=True)

    def conversation(self, id: str, *, owner: str, context: Data | None = None) -> Conversation[Output]:
        """Open a stored conversation, in which each write happens at most once. Another owner's id raises."""
        store = self.store
        conversation: Conversation[Output] = Conversation(store, partial(self._create_config, context), id, owner)
        store.check_owner(conversation.id, conversation.owner)
        return conversation

    async def aconversation(self, id: str, *, owner: str, context: Data | None = None) -> Conversation[Output]:
        """`conversation`, for async code."""
        return await run_in_thread(partial(self.conversation, id, owner=owner, context=context))

    def as_tool(self, *, name: str, description: str, **options: Unpack[SubAgentOptions]) -> Tool[..., Any, Data]:
        """Return this agent as a tool that takes `request: str`."""
        for option in options.keys() - SubAgentOptions.__optional_keys__:
            raise ConfigError(f"as_tool takes approval, approver and enabled, but not {option!r}.")
        self._create_config(None, {}).require_handlers()
        sub_agent = SubAgent(partial(self._create_config, options={}))
        return Tool(sub_agent, name=name, description=description, repeatable=True, generated=True, **options)

    async def aresolve_instructions(self, context: Data | None = None, owner: str | None = None) -> str:
        """Return the instructions as a step with this context would get them."""
        if not callable(self.instructions):
            return self.instructions
        return validate_instructions(
            await Dispatcher().call_hook(partial(self.instructions, Context(context, "", owner)))
        )

    @property
    def store(self) -> Store:
        """The store: list conversations, and find and settle unknown outcomes."""
        if self._store_location is None:
            raise ConfigError("This needs a store. Pass store='chats.db' or a postgresql:// URL to Agent.")
        return open_store(self._store_location)

    def _prepare_turn(self, prompt: Prompt | None, options: Any) -> Operation[Result]:
        config, messages = self._parse_options(prompt, options)
        config.require_handlers()

        async def run_turn(dispatcher: Dispatcher) -> Result:
            return await TurnRunner(config, dispatcher, TurnState.from_history(messages, config.registry)).run_turn()

        return supervise_run(run_turn, config)

    def _prepare_proposal(self, prompt: Prompt | None, options: RunOptions) -> Operation[Result]:
        config, messages = self._parse_options(prompt, options)
        state = TurnState(messages)
        state.has_held_call = False  # the caller runs these calls, so the rules for repeats do not apply
        return supervise_run(lambda dispatcher: ProposalRunner(config, dispatcher, state).run_turn(), config)

    def _parse_options(self, prompt: Prompt | None, options: RunOptions) -> tuple[RunConfig, list[Message]]:
        validate_options(options, RunOptions.__optional_keys__)
        config = self._create_config(options.get("context"), options)
        messages = from_openai(options.get("history") or ())
        if messages and messages[0].role == "system" and messages[0].text == self.instructions:
            del messages[0]
        if prompt is not None:
            messages.append(parse_prompt(prompt))
        return config, messages

    def _create_config(self, context: Any, options: TurnOptions) -> RunConfig:
        registry = self.registry = self.registry.get_current()
        return RunConfig(
            registry,
            context=context,
            instructions=self.instructions,
            max_concurrency=self.max_concurrency,
            approve=self.approve,
            wrap_call=self.wrap_call,
            on_event=self.on_event,
            validate_answer=self.validate_answer,
            timeout=options.get("timeout", self.timeout),
            model=self.model,
            settings={**self.settings, **(options.get("settings") or {})},
            max_steps=options.get("max_steps", self.max_steps),
            token_budget=options.get("token_budget", self.token_budget),
            grounded=self.grounded,
            output=get_output_type(options.get("output", self.output)),
            tool_choice=resolve_tool_choice(options.get("tool_choice", self.tool_choice), registry),
        )
