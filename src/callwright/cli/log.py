"""`callwright log`: the operator's view of a store."""

import json
import os
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

import click

from ..errors import ConfigError
from .terminal import escape_control_characters, format_call, print_json
lazy from ..messages import Message
lazy from ..store import Claim, Store, open_store, resolve_store_location

_store_option = click.option(
    "--store",
    "location",
    required=True,
    envvar="CALLWRIGHT_STORE",
    show_envvar=True,
    help="A SQLite file or a postgresql:// URL.",
)
_json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@click.group()
def command() -> None:
    """Show stored conversations, and settle unknown outcomes. Times are in UTC."""


@command.command("list")
@_store_option
@click.option("--owner", help="Only this owner's.")
@click.option("--limit", type=click.IntRange(1, 10**9), default=50, show_default=True)
@_json_option
def list_conversations(location: str, owner: str | None, limit: int, as_json: bool) -> None:
    """List conversations, latest first."""
    store = _open_existing_store(location)
    summaries = store.all_conversations(limit=limit) if owner is None else store.conversations(owner, limit=limit)
    if as_json:
        print_json([asdict(summary) for summary in summaries])
        return
    rows = [(summary.id, summary.owner, _format_time(summary.updated), str(summary.messages)) for summary in summaries]
    _print_table(("CONVERSATION", "OWNER", "UPDATED", "MESSAGES"), rows, "There are no conversations.")


@command.command("show")
@click.argument("conversation")
@_store_option
@_json_option
def show_conversation(conversation: str, location: str, as_json: bool) -> None:
    """Show a conversation with its calls, results, timings and tokens."""
    store = _open_existing_store(location)
    owner = store.get_owner(conversation)
    if owner is None:
        raise ConfigError(f"There is no conversation {conversation!r}. `callwright log list` shows the existing ids.")
    export = store.export_conversation(conversation, owner)
    if as_json:
        print_json(export)
        return
    click.secho(escape_control_characters(f"{conversation}, owned by {owner}"), bold=True)
    for message, details in zip(export["messages"], export["details"], strict=True):
        _print_message(message, details)
    for request in export["pending"]:
        click.secho(_format_request(request), fg="yellow")
    for call_id in export["unknown"]:
        click.secho(escape_control_characters(f"Outcome unknown: {call_id}"), fg="yellow")
    usages = [details["usage"] for details in export["details"] if details["usage"]]
    totals = (sum(usage[name] for usage in usages) for name in ("requests", "input_tokens", "output_tokens"))
    click.echo("In all: {} requests, {} tokens in, {} out".format(*totals))


@command.command("unknown")
@_store_option
@_json_option
def list_unknown_outcomes(location: str, as_json: bool) -> None:
    """List the writes that may or may not have happened."""
    claims = _open_existing_store(location).unknown()
    if as_json:
        print_json([claim.to_dict() for claim in claims])
        return
    headings = ("CONVERSATION", "CALL", "OWNER", "STARTED", "KEY", "STOPPED", "TOOL")
    _print_table(headings, [_format_claim(claim) for claim in claims], "No outcome is unknown.")


@command.command("settle")
@click.argument("conversation")
@click.argument("call")
@click.option("--happened", is_flag=True, help="It took effect.")
@click.option("--did-not-happen", is_flag=True, help="It did not, and its process has stopped. It may then run again.")
@click.option("--result", default="", help="What the model is told, such as the order's number.")
@_store_option
def settle_write(
    conversation: str, call: str, happened: bool, did_not_happen: bool, result: str, location: str
) -> None:
    """Record whether a write with an unknown outcome happened."""
    if happened == did_not_happen:
        raise click.UsageError("Give one of --happened and --did-not-happen.")
    _open_existing_store(location).settle(conversation, call, happened=happened, result=result)
    click.echo("Settled. The model is told when the conversation continues.")


def _open_existing_store(location: str) -> Store:
    resolved_location = resolve_store_location(location)
    if "://" not in resolved_location and not os.path.exists(resolved_location):  # opening would create the file
        raise ConfigError(f"There is no store {location}. Give the path that Agent(store=...) was given.")
    return open_store(resolved_location)


def _print_message(message: Message, details: dict[str, Any]) -> None:
    click.secho(_format_heading(message, details), fg="cyan")
    lines = escape_control_characters(message.text).splitlines()
    lines += [_escape_line(f"[{file.media_type}] {file.name or file.url}".strip()) for file in message.files]
    for call in message.calls:
        lines.append(f"→ {format_call(call.name, json.loads(call.arguments))}  [{escape_control_characters(call.id)}]")
    for line in lines:
        click.echo(f"    {line}")  # indented, so that message text cannot imitate a heading


def _format_heading(message: Message, details: dict[str, Any]) -> str:
    usage = details["usage"]
    state = message.state or {}
    fields: list[Any] = [
        _format_time(details["written"]),
        details["branch"] and f"sub-agent of [{details['branch']}]:",
        f"{message.name or message.role} [{message.call_id}]" if message.call_id else message.role,
        message.status,
        message.outcome if message.status == "note" else None,
        state.get("decided_by") and f"decided by {state['decided_by']}",
        "arguments" in state and f"edited to {format_call('', state['arguments'])}",
        details["key"] and f"key {details['key']}",
        details["seconds"] and f"{details['seconds']:.3f} s",
        usage and f"{usage['input_tokens']} tokens in, {usage['output_tokens']} out",
        details["stop_reason"],
    ]
    return _escape_line("  ".join(filter(None, fields)))


def _format_request(request: dict[str, Any]) -> str:
    awaited = "the client's result" if request["external"] else "approval"
    approver = request["approver"] and f" by {request['approver']}"
    return _escape_line(f"Waiting for {awaited}{approver or ''}: {request['call_id']}  {request['reason']}".strip())


def _format_claim(claim: Claim) -> list[str]:
    return [
        claim.conversation,
        claim.call_id,
        claim.owner,
        _format_time(claim.claimed),
        claim.key,
        "yes" if claim.has_stopped else "not known",
        format_call(claim.name, claim.arguments),
    ]


def _format_time(timestamp: float) -> str:
    return f"{datetime.fromtimestamp(timestamp, UTC):%Y-%m-%d %H:%M:%S}"


def _escape_line(text: str) -> str:
    return escape_control_characters(text).replace("\n", " ")


def _print_table(headings: Sequence[str], rows: Sequence[Sequence[str]], empty_message: str) -> None:
    if not rows:
        click.echo(empty_message, err=True)
        return
    lines = [[_escape_line(cell) for cell in row] for row in (headings, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        click.echo("  ".join(map(str.ljust, line, widths, strict=True)).rstrip())
