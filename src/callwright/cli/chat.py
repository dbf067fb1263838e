"""`callwright chat`."""

import contextlib
import importlib
import sys
from collections.abc import Iterator
from typing import Any

import click

from ..errors import CallwrightError, ConfigError
from .exit_codes import EXIT_SUCCESS, get_exit_code
from .options import add_agent_options, build_agent
from .terminal import escape_control_characters, print_events, print_json, prompt_for_approval
lazy from ..agent import Agent
lazy from ..messages import Message


@click.command()
@click.argument("file", metavar="[TOOLS.py]", required=False)
@click.option("--json", "as_json", is_flag=True, help="Print each turn's result as JSON.")
@add_agent_options
def command(file: str | None, as_json: bool, **options: Any) -> None:
    """Chat in the terminal with the tools in a file. Ctrl-C stops a turn, and Ctrl-D leaves."""
    agent, context = build_agent(file, approve=prompt_for_approval, **options)
    run_chat(agent, context, as_json=as_json)


def run_chat(agent: Agent, context: Any, *, as_json: bool = False) -> None:
    """Run a turn for each line of stdin. With piped input, exit with the code of the first failed turn."""
    is_interactive = sys.stdin.isatty()
    exit_code = EXIT_SUCCESS
    history: list[Message] = []
    for prompt in _read_prompts(is_interactive):
        try:
            if as_json:
                result = agent.run(prompt, context=context, history=history)
                print_json(result.to_dict())
            else:
                result = print_events(agent.stream(prompt, context=context, history=history))
            history = result.messages
            exit_code = exit_code or get_exit_code(result)
        except ConfigError:
            raise
        except (CallwrightError, KeyboardInterrupt) as error:
            if isinstance(error, KeyboardInterrupt) and not is_interactive:
                raise
            exit_code = exit_code or get_exit_code(error)
            click.secho(f"\n{escape_control_characters(str(error)) or 'Stopped.'}", fg="red", err=True)
            partial_result = getattr(error, "result", None)
            if partial_result is not None:  # the model must know which calls already ran
                history = partial_result.messages
    if not is_interactive:
        sys.exit(exit_code)


def _read_prompts(is_interactive: bool) -> Iterator[str]:
    """Yield the non-empty lines of stdin, until end of input, "exit" or "quit"."""
    input_prefix = ""
    if is_interactive:
        input_prefix = "you> "
        with contextlib.suppress(ImportError):
            importlib.import_module("readline")  # enables line editing in input(); absent on Windows
    while True:
        try:
            line = input(input_prefix).strip()
        except EOFError:
            return
        if line in ("exit", "quit"):
            return
        if line:
            yield line
