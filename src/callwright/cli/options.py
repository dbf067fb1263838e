"""The options that several commands share, and the model and agent that they describe."""

import functools
import os
from collections.abc import Callable, Sequence
from typing import Any

import click

lazy from ..agent import Agent
lazy from ..models.model import Model
lazy from .toolsfile import load_tools_with_toolkit

type CommandFunction = Callable[..., Any]

add_toolkit_option = click.option(
    "--with",
    "toolkit",
    multiple=True,
    type=click.Choice(["code_interpreter", "brave_search", "wolfram_alpha"]),
    help="Add a built-in tool.",
)


def add_model_options(command: CommandFunction) -> CommandFunction:
    """Add the options that describe a model. `command` receives them as one `model` argument."""

    @click.option(
        "--model",
        "-m",
        default="local",
        show_default=True,
        envvar="CALLWRIGHT_MODEL",
        help="local, local:FILE.gguf, provider:name, or any name with --base-url.",
    )
    @click.option("--base-url", help="An OpenAI-compatible server. Its key is read from CALLWRIGHT_API_KEY.")
    @click.option("--dialect", default="auto", show_default=True, help="auto, native, functions or a text dialect.")
    @click.option(
        "--api",
        type=click.Choice(["chat", "responses", "anthropic", "completions"]),
        help="The protocol, if not the provider's usual one.",
    )
    @functools.wraps(command)
    def call_with_model(model: str, base_url: str | None, dialect: str, api: str | None, **options: Any) -> Any:
        return command(model=build_model(model, base_url, dialect=dialect, api=api), **options)

    return call_with_model


def build_model(name: str, base_url: str | None, **model_options: Any) -> Model:
    """Build the model. CALLWRIGHT_API_KEY is sent only to an explicit `base_url`."""
    if base_url:
        model_options["api_key"] = os.environ.get("CALLWRIGHT_API_KEY")
    return Model(name, base_url=base_url, **model_options)


def add_agent_options(command: CommandFunction) -> CommandFunction:
    """Add the model options and the other options that `build_agent` takes."""
    for add_option in (
        click.option("--grounded/--no-grounded", default=False, help="Refuse answers with unsourced figures."),
        click.option("--max-steps", type=click.IntRange(min=1), default=20, show_default=True),
        click.option("--instructions", help="The system prompt, instead of the file's INSTRUCTIONS."),
        add_toolkit_option,
    ):
        command = add_option(command)
    return add_model_options(command)


def build_agent(
    path: str | None, *, toolkit: Sequence[str], instructions: str | None, **options: Any
) -> tuple[Agent, Any]:
    """Return the agent for the tools file at `path`, and the file's CONTEXT."""
    tools_file = load_tools_with_toolkit(path, toolkit)
    if instructions is None:
        instructions = tools_file.instructions
    return Agent(tools=tools_file.tools, instructions=instructions, **options), tools_file.context
