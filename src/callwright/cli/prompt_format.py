"""`callwright prompt-format`: list the dialects, or show what a model is sent in one of them."""

from pathlib import Path

import click

from ..dialects import Dialect, PastCall, build_prompt, get_dialect, list_dialect_names
from ..messages import Call, Message, ToolSpec
from ..serialization.arguments import serialize_arguments
from .terminal import escape_control_characters
lazy from .toolsfile import load_tools_file

_SAMPLE_SCHEMA = {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}
_SAMPLE_TOOL = ToolSpec("brave_search", "Search the web.", _SAMPLE_SCHEMA)
_SAMPLE_CALL = PastCall(_SAMPLE_TOOL.name, {"query": "weather in Oslo"})
_ROLE_LABELS = {
    "system": "instructions",
    "tools": "tool declarations",
    "user": "user",
    "assistant": "assistant",
    "call": "assistant, calling",
    "tool": "results",
    "resumed": "assistant, after results",
}


@click.command("prompt-format")
@click.argument("dialect", required=False)
@click.argument("tools", required=False, type=click.Path(path_type=Path))
@click.option("--message", "-m", default="What is the weather in Oslo?", help="The user's message.")
@click.option("--instructions", default="", help="The system text, if not the file's INSTRUCTIONS.")
@click.option("--raw", is_flag=True, help="Print only the prompt, byte for byte.")
def command(dialect: str | None, tools: Path | None, message: str, instructions: str, raw: bool) -> None:
    """List the dialects, or explain one and print the exact prompt for the tools in a Python file."""
    if dialect is None:
        _print_dialect_list()
        return
    selected = get_dialect(dialect)
    if not raw:
        _print_description(selected)
    if raw or selected.promptable:
        _print_prompt(selected, tools, Message("user", message), instructions, raw)


def _print_dialect_list() -> None:
    for dialect in map(get_dialect, list_dialect_names()):
        support = "read, prompted" if dialect.promptable else "read"
        click.echo(f"{dialect.name:17}{support:16}{dialect.description}")


def _print_description(dialect: Dialect) -> None:
    click.echo(f"{dialect.name}: {dialect.description}")
    tokens_by_label = {
        "begins the text": [dialect.bos],
        "begins a call": dialect.openers,
        "within a call": dialect.inner_markers,
        "may end a call": dialect.closers,
        "around reasoning": dialect.reasoning or (),
        "stops the model": dialect.stop,
    }
    _print_table("Tokens", {label: "  ".join(tokens) for label, tokens in tokens_by_label.items() if any(tokens)})
    templates_by_label = {
        label: dialect.turns[role].replace("{}", "TEXT").replace("\n", "\\n")
        for role, label in _ROLE_LABELS.items()
        if role in dialect.turns
    }
    _print_table("Roles", templates_by_label)
    if dialect.write:
        click.echo(f"\nA call\n{dialect.write([_SAMPLE_CALL])}")
    if not dialect.promptable:
        click.echo("\nThis dialect is read in any reply, but cannot be prompted.")


def _print_table(title: str, rows: dict[str, str]) -> None:
    if rows:
        click.echo(f"\n{title}")
    for label, value in rows.items():
        click.echo(f"  {label:26}{value}")


def _print_prompt(dialect: Dialect, tools_path: Path | None, question: Message, instructions: str, raw: bool) -> None:
    specs = [_SAMPLE_TOOL]
    if tools_path:
        tools_file = load_tools_file(tools_path)
        specs = [tool.spec for tool in tools_file.tools]
        instructions = instructions or tools_file.instructions
    prompt = build_prompt(dialect, instructions, [question], specs)
    if raw:
        click.echo(dialect.bos + prompt, nl=False, color=True)
        return
    click.echo(f"\nThe prompt\n{escape_control_characters(dialect.bos + prompt)}")
    if not tools_path:
        next_prompt = build_prompt(dialect, instructions, [question, *_create_sample_exchange()], specs)
        click.echo(f"\nWhat a call and its result add\n{next_prompt.removeprefix(prompt)}")


def _create_sample_exchange() -> list[Message]:
    call = Call(_SAMPLE_CALL.id, _SAMPLE_CALL.name, serialize_arguments(_SAMPLE_CALL.arguments))
    return [Message("assistant", calls=[call]), Message("tool", "Sunny.", call_id=call.id)]
