"""The two modes that bypass the runtime: a model card's recipe, and a hand-written loop with no checks."""

import asyncio
import inspect
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..concurrency.sync_bridge import run_sync
from ..errors import ConfigError, ToolError, require_extra
from ..grounding import Sources
from ..messages import Call, Message
from ..models.model import Model
from ..models.types import ModelRequest, ModelResponse, StreamCallbacks
from ..serialization.tool_result import serialize_result
from ..tools.context import Context
from ..tools.registry import ToolRegistry
from .case_files import read_text_file
from .records import Outcome, RecordedCall, RecordedTurn
lazy from ..models.local.weights import DEFAULT_REPO

MAX_STEPS = 6  # for each turn, in every mode
_TOOLS_PLACEHOLDER = re.compile(r"\{\{ *tools *\}\}")


def _send_request(model: Model, request: ModelRequest, outcome: Outcome) -> ModelResponse:
    """Send one request, and add its usage to `outcome`."""
    request.settings = model.settings
    response = run_sync(lambda _: model.generate_response(request, StreamCallbacks()))
    outcome.usage += response.usage
    return response


def load_baseline_prompt(path: Path | None) -> str:
    """Return a system prompt with a placeholder for the tools: a whole file, or a Python string in a model card."""
    path = path or _find_default_model_card()
    for text in read_text_file(path).split('"""'):
        if _TOOLS_PLACEHOLDER.search(text):
            return text
    raise ConfigError(f"{path} holds no prompt with {{{{ tools }}}} in it. Put that where the tools go.")


def _find_default_model_card() -> Path:
    with require_extra("local"):
        from huggingface_hub import try_to_load_from_cache
    cached_path = try_to_load_from_cache(DEFAULT_REPO, "README.md")
    if not isinstance(cached_path, str):
        raise ConfigError(f"The baseline needs --baseline-prompt FILE, or: hf download {DEFAULT_REPO} README.md")
    return Path(cached_path)


def render_baseline_prompt(template: str, functions: Sequence[dict[str, Any]], instructions: str) -> str:
    tools_json = json.dumps([{"type": "function", "function": function} for function in functions])
    prompt = _TOOLS_PLACEHOLDER.sub(lambda _: tools_json, template)
    return "\n\n".join(filter(None, (prompt, instructions)))


def propose_baseline_calls(model: Model, prompt: str, messages: Sequence[Message], outcome: Outcome) -> RecordedTurn:
    """The model card's recipe: one request, and `json.loads` on the text between the tags."""
    text = _send_request(model, ModelRequest(prompt, messages, verbatim=True), outcome).raw_text
    _, opening_tag, remainder = text.partition("<tool_call>")
    body, closing_tag, _ = remainder.partition("</tool_call>")
    if not closing_tag:
        return RecordedTurn(text, has_invalid_call=bool(opening_tag))
    try:
        calls = [RecordedCall(str(call["name"]), dict(call["arguments"])) for call in json.loads(body)]
    except ValueError, TypeError, KeyError, RecursionError:
        return RecordedTurn(text, has_invalid_call=True)
    return RecordedTurn(text, calls)


class UnguardedLoop:
    """Executes every call that the model makes, with no validation, deduplication or grounding."""

    def __init__(
        self, model: Model, registry: ToolRegistry, instructions: str, outcome: Outcome, context: Any = None
    ) -> None:
        self._model = model
        self._registry = registry
        self._instructions = instructions
        self._outcome = outcome
        self._context = context
        self._history: list[Message] = []

    def propose_calls(self, messages: Sequence[Message]) -> None:
        """Record the calls of one response to `messages`, without executing them."""
        message = self._generate_message(messages)
        calls = [self._parse_call(call) for call in message.calls if not call.fault]
        self._outcome.turns.append(RecordedTurn(message.text, calls, has_invalid_call=len(calls) < len(message.calls)))

    def run_turn(self, prompt: str) -> None:
        turn = RecordedTurn()
        self._outcome.turns.append(turn)  # first, so that its writes count even if a request fails
        self._history.append(Message("user", prompt))
        for _ in range(MAX_STEPS):
            message = self._generate_message(self._history)
            self._history.append(message)
            if not message.calls:
                turn.text = message.text
                break
            for call in message.calls:
                record = self._execute_call(call)
                turn.calls.append(record)
                self._history.append(Message("tool", record.content, call_id=call.id, name=call.name))
        turn.unsourced = Sources(self._instructions, self._history).unsourced(turn.text)

    def _generate_message(self, messages: Sequence[Message]) -> Message:
        request = ModelRequest(self._instructions, list(messages), self._registry.specs, self._registry.specs_by_name)
        return _send_request(self._model, request, self._outcome).message

    def _parse_call(self, call: Call) -> RecordedCall:
        return RecordedCall(call.name, json.loads(call.arguments)).add_tool_metadata(self._registry)

    def _execute_call(self, call: Call) -> RecordedCall:
        record = self._parse_call(call)
        try:
            if call.fault:
                raise ToolError(call.fault)
            tool = self._registry.tools_by_name[call.name]
            result = tool.bind_arguments(record.arguments, Context(self._context))()
            if inspect.iscoroutine(result):
                result = asyncio.run(result)
            record.content = serialize_result(result)
            record.status = "ok"
        except Exception as error:
            record.content = f"Error: {error}"
            record.status = "error"
        return record
