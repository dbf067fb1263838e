"""Running one case in one mode, and recording its outcome."""

import time

from ..agent import Agent
from ..errors import AuthError, CallwrightError, ConfigError, QuotaError, RateLimitError, TransportError
from ..messages import Message
from ..results import Result
from ..tools.registry import ToolRegistry
from ..tools.tool import Tool
from .baselines import MAX_STEPS, UnguardedLoop, propose_baseline_calls, render_baseline_prompt
from .case_tools import ToolsLoader, build_case_registry, load_case_tools
from .cases import BfclCase, Case, ConversationCase
from .modes import Mode
from .records import Outcome, RecordedCall, RecordedTurn

_FATAL_ERRORS = (AuthError, QuotaError, RateLimitError, TransportError, ConfigError)


def run_case(case: Case, mode: Mode, key: str, load_tools: ToolsLoader) -> Outcome:
    """Record an error that is specific to `case`. Raise one that would affect every case."""
    outcome = Outcome(key, case.id, mode.name)
    start_time = time.perf_counter()
    try:
        if isinstance(case, BfclCase):
            _run_bfcl_case(case, mode, outcome)
        else:
            _run_conversation_case(case, mode, outcome, load_tools)
    except _FATAL_ERRORS:
        raise
    except CallwrightError as error:
        outcome.error = f"{type(error).__name__}: {error}"
        outcome.should_retry = bool(getattr(error, "status", None))
    outcome.seconds = time.perf_counter() - start_time
    return outcome


def _run_bfcl_case(case: BfclCase, mode: Mode, outcome: Outcome) -> None:
    [question] = case.question
    instructions = "\n\n".join(message.content for message in question if message.role == "system")
    messages = [Message(message.role, message.content) for message in question if message.role != "system"]
    if mode.name == "baseline":
        prompt = render_baseline_prompt(mode.baseline_prompt, case.function, instructions)
        outcome.turns.append(propose_baseline_calls(mode.model, prompt, messages, outcome))
        return
    try:
        registry = ToolRegistry(map(Tool.from_schema, case.function))
    except ConfigError as error:
        outcome.error = f"ConfigError: {error}"
        outcome.should_retry = True
        return
    if mode.name == "unguarded":
        UnguardedLoop(mode.model, registry, instructions, outcome).propose_calls(messages)
        return
    agent = Agent(mode.model, registry.tools, instructions=instructions)
    try:
        _record_result(agent.propose(history=messages), outcome)
    except CallwrightError as error:
        if error.result:
            _record_result(error.result, outcome)
        raise


def _run_conversation_case(case: ConversationCase, mode: Mode, outcome: Outcome, load_tools: ToolsLoader) -> None:
    loaded = load_case_tools(case, load_tools)
    registry = build_case_registry(case, loaded.tools)
    outcome.instructions = loaded.instructions if case.instructions is None else case.instructions
    if mode.name == "unguarded":
        loop = UnguardedLoop(mode.model, registry, outcome.instructions, outcome, loaded.context)
        for turn in case.turns:
            loop.run_turn(turn.user)
        return
    agent = Agent(
        mode.model,
        registry.tools,
        instructions=outcome.instructions,
        grounded=case.grounded,
        max_steps=MAX_STEPS,
        approve=lambda call: True,
    )
    history: list[Message] = []
    for turn in case.turns:
        try:
            result = agent.run(turn.user, history=history, context=loaded.context)
        except CallwrightError as error:
            if error.result:  # a write counts even if its turn ends in an error
                _record_result(error.result, outcome, registry)
            raise
        _record_result(result, outcome, registry)
        history = result.messages


def _record_result(result: Result, outcome: Outcome, registry: ToolRegistry | None = None) -> None:
    """Add a turn to `outcome`. With a `registry`, include what only a conversation's scoring needs."""
    calls = [RecordedCall(call.name, call.arguments, call.status, call.content) for call in result.calls]
    has_refused_call = any(message.role == "tool" and message.status == "refused" for message in result.messages)
    turn = RecordedTurn(result.text, calls, has_invalid_call=has_refused_call and not calls)
    if registry is not None:
        turn.calls = [call.add_tool_metadata(registry) for call in calls]
        turn.unsourced = result.unsourced
    outcome.turns.append(turn)
    outcome.usage += result.usage
