"""The command line. A command's module is imported only when that command is used."""

import logging
import sys
from importlib import import_module
from typing import Any, override

import click

from ..errors import CallwrightError
from .exit_codes import EXIT_INTERRUPTED, get_exit_code
lazy from .terminal import escape_control_characters

COMMANDS = {
    "run": "Answer one question with the tools in a file.",
    "chat": "Chat in the terminal with the tools in a file.",
    "demo": "Try a pizzeria on the local model.",
    "schema": "Print the tools in a file as a model sees them.",
    "prompt-format": "List the text dialects, or print one's exact prompt.",
    "eval": "Score a model on a file of cases.",
    "serve": "Serve a chat page and an OpenAI-compatible endpoint.",
    "mcp": "Serve the tools in a file over MCP.",
    "log": "Show stored conversations, and settle unknown outcomes.",
    "worker": "Run stored conversations' turns from a Temporal queue.",
}


class _LazyCommandGroup(click.Group):
    @override
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    @override
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f".{cmd_name.replace('-', '_')}", __name__).command
        return command

    @override
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    @override
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except CallwrightError as error:
            click.echo(f"Error: {escape_control_characters(str(error))}", err=True)
            sys.exit(get_exit_code(error))
        except KeyboardInterrupt:
            click.echo(err=True)
            sys.exit(EXIT_INTERRUPTED)


@click.group(cls=_LazyCommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="callwright")
def main() -> None:
    """Typed functions in, any language model, a correct answer out.

    \b
    Exit codes: 0 answered; 1 failed; 2 a mistake in the command or the tools;
    3 the model's server failed; 4 stopped at a limit or with a write's outcome
    unknown; 130 interrupted.
    """
    logging.basicConfig(format="%(message)s")
