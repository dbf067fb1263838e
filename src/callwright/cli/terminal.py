"""Terminal output. Control characters from models and tools are escaped, so they cannot move the cursor."""

import contextlib
import json
import re
import sys
from collections.abc import Iterable
from typing import Any

import click

from ..events import CallFinished, CallProgress, CallRunning, Event, Finished, HistoryTrimmed, Retrying, TextDelta
from ..results import CallRecord, Result

_CONTROL_CHARACTER = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_MAX_LINE_LENGTH = 300
_LINE_EVENTS = (CallRunning, CallProgress, CallFinished, HistoryTrimmed, Retrying, Finished)  # they end a line of text
_LIMIT_NAMES = frozendict(step_limit="step", length="output")  # by stop reason


def escape_control_characters(text: str) -> str:
    return _CONTROL_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def format_call(name: str, arguments: dict[str, Any]) -> str:
    """Return the call as one escaped line, with no argument truncated."""
    keywords = (f"{key}={json.dumps(value, ensure_ascii=False, default=str)}" for key, value in arguments.items())
    return escape_control_characters(f"{name}({', '.join(keywords)})").replace("\n", " ")


def truncate_line(text: str) -> str:
    """Return the start of `text` as one escaped line."""
    line = " ".join(text[: _MAX_LINE_LENGTH * 2].split())
    if len(line) > _MAX_LINE_LENGTH:
        line = f"{line[:_MAX_LINE_LENGTH]}…"
    return escape_control_characters(line)


def print_json(value: Any) -> None:
    text = json.dumps(value, ensure_ascii=False, indent=2, default=str)
    click.echo(_CONTROL_CHARACTER.sub(lambda match: f"\\u{ord(match[0]):04x}", text))


def print_events(events: Iterable[Event]) -> Result:
    """Stream the answer to stdout, print each call and its result to stderr, and return the run's result."""
    needs_newline = False
    printed_call_ids = set()
    for event in events:
        if needs_newline and isinstance(event, _LINE_EVENTS):
            click.echo()
            needs_newline = False
        match event:
            case TextDelta():
                click.echo(escape_control_characters(event.text), nl=False)
                needs_newline = True
            case CallRunning():
                printed_call_ids.add(event.id)
                _print_call(event.name, event.arguments)
            case CallProgress():
                _print_progress(event)
            case HistoryTrimmed():
                _print_status(f"… earlier messages left out to fit the context window: {event.message_count}", "yellow")
            case CallFinished(call=call):
                if call.id not in printed_call_ids:
                    _print_call(call.name, call.arguments)
                _print_call_result(call)
            case Retrying():
                _print_status(f"… asking again: {truncate_line(event.reason)}", "yellow")
            case Finished():
                result = event.result
    if result.stop_reason in _LIMIT_NAMES:
        _print_status(f"The answer stopped at the {_LIMIT_NAMES[result.stop_reason]} limit.", "yellow")
    return result


def _print_call(name: str, arguments: dict[str, Any]) -> None:
    _print_status(f"→ {truncate_line(format_call(name, arguments))}", "cyan")


def _print_progress(event: CallProgress) -> None:
    parts = ["…", truncate_line(event.message)]
    if event.fraction is not None:
        parts.append(f"({event.fraction:.0%})")
    _print_status(" ".join(filter(None, parts)), "cyan")


def _print_call_result(call: CallRecord) -> None:
    if call.status == "ok":
        _print_status(f"← {truncate_line(call.content)}", "green")
    else:
        _print_status(f"← [{call.status}] {truncate_line(call.content)}", "yellow")


def _print_status(text: str, color: str) -> None:
    click.secho(f"  {text}", fg=color, err=True)


def prompt_for_approval(call: CallRecord) -> bool:
    """Prompt for y/n, showing the runtime's reason and the arguments in full. End of input denies the call."""
    if call.reason:  # on one line, so that a value in it cannot imitate the prompt
        click.secho(
            f"Approval needed: {escape_control_characters(' '.join(call.reason.split()))}", fg="yellow", err=True
        )
    click.echo(f"Run {format_call(call.name, call.arguments)}? [y/N] ", nl=False, err=True)
    with contextlib.suppress(OSError, ValueError):
        return sys.stdin.readline().strip().lower() in ("y", "yes")
    return False
