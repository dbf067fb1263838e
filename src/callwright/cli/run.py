"""`callwright run`."""

import sys
from contextlib import redirect_stdout
from typing import Any

import click

from ..errors import CallwrightError
from .exit_codes import get_exit_code
from .options import add_agent_options, build_agent
from .terminal import print_events, print_json, prompt_for_approval
lazy from ..agent import Agent
lazy from ..files import File
lazy from ..results import CallRecord, Result
lazy from ..runner.config import Prompt


@click.command()
@click.argument("arguments", metavar="[TOOLS.py] QUESTION", nargs=-1, required=True)
@click.option("--json", "as_json", is_flag=True, help="Print the whole result as JSON.")
@click.option("--file", "file_paths", metavar="PATH", multiple=True, help="Attach an image or a PDF. May be repeated.")
@add_agent_options
def command(arguments: tuple[str, ...], as_json: bool, file_paths: tuple[str, ...], **options: Any) -> None:
    """Answer one question with the tools in a file."""
    files = [File.from_path(path) for path in file_paths]
    match arguments:
        case [path, question]:
            agent, context = build_agent(path, approve=_request_approval, **options)
        case [question] if options["toolkit"]:
            agent, context = build_agent(None, approve=_request_approval, **options)
        case [_]:
            raise click.UsageError('Give a tools file and a question: callwright run tools.py "question".')
        case _:
            raise click.UsageError("Put the question in quotes.")
    prompt: Prompt = [question, *files] if files else question
    if as_json:
        result = _run_with_json_output(agent, prompt, context)
    else:
        result = print_events(agent.stream(prompt, context=context))
    sys.exit(get_exit_code(result))


def _run_with_json_output(agent: Agent, prompt: Prompt, context: Any) -> Result:
    try:
        with redirect_stdout(sys.stderr):  # a tool's output must not corrupt the JSON
            result = agent.run(prompt, context=context)
    except CallwrightError as error:
        output = {"error": str(error)}
        if error.result:
            output |= error.result.to_dict()
        print_json(output)
        raise
    print_json(result.to_dict())
    return result


def _request_approval(call: CallRecord) -> bool | str:
    """Prompt in a terminal. Otherwise deny the call, with a reason for the model."""
    if sys.stdin and sys.stdin.isatty():
        return prompt_for_approval(call)
    click.echo("This call needs approval, so run the command in a terminal, or use `callwright chat`.", err=True)
    return "there is nobody to ask"
