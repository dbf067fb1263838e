"""`callwright demo`."""

import os
import sys
from typing import Any

import click

from .demo_data import QUESTIONS, load_demo_tools
from .exit_codes import EXIT_FAILURE
from .options import add_model_options
from .terminal import print_events, print_json
lazy from ..agent import Agent
lazy from ..models.model import Model
lazy from .chat import run_chat
lazy from .serve import ensure_data_directory, run_server

_WEB_TIMEOUT_SECONDS = 600  # on a busy CPU, the local model can need minutes for its first call


@click.command()
@click.option("--chat", "is_interactive", is_flag=True, help="Type your own requests.")
@click.option("--web", is_flag=True, help="Open the chat page in a browser.")
@click.option("--port", default=8000, show_default=True, help="The port for --web.")
@click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
@add_model_options
def command(model: Model, is_interactive: bool, web: bool, port: int, as_json: bool) -> None:
    """Have a model place an order and quote a balance."""
    if web:
        _serve_demo(model, port)
        return
    agent = Agent(model, load_demo_tools(), grounded=True)
    if is_interactive:
        run_chat(agent, None, as_json=as_json)
    else:
        _ask_questions(agent, as_json)


def _ask_questions(agent: Agent, as_json: bool) -> None:
    results = []
    for question in QUESTIONS:
        click.secho(f"you> {question}", bold=True, err=as_json)
        if as_json:
            results.append(agent.run(question))
        else:
            results.append(print_events(agent.stream(question)))
    if as_json:
        print_json([result.to_dict() for result in results])
    if not all(any(call.status == "ok" for call in result.calls) for result in results):
        click.echo("Error: the model did not use the tools.", err=True)
        sys.exit(EXIT_FAILURE)


def _serve_demo(model: Model, port: int) -> None:
    data_directory = ensure_data_directory()
    store = str(data_directory / "demo.db")
    os.environ.setdefault("PIZZERIA_DB", str(data_directory / "demo-orders.db"))  # read when the tools are loaded
    agent = Agent(model, load_demo_tools(requires_approval=True), grounded=True, store=store)
    app_options: dict[str, Any] = {"title": "Pizzeria", "examples": QUESTIONS, "timeout": _WEB_TIMEOUT_SECONDS}
    run_server(agent, "127.0.0.1", port, store, open_browser=True, **app_options)
