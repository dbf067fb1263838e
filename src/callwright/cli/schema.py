"""`callwright schema`."""

import click

from .terminal import print_json
lazy from ..tools.registry import ToolRegistry
lazy from .toolsfile import load_tools_file


@click.command()
@click.argument("file", metavar="TOOLS.py")
@click.option("--json", is_flag=True, hidden=True, expose_value=False)
def command(file: str) -> None:
    """Print the tools in a file as a model sees them, as JSON in OpenAI's `tools` format."""
    specs = ToolRegistry(load_tools_file(file).tools).specs
    functions = [{"name": spec.name, "description": spec.description, "parameters": spec.parameters} for spec in specs]
    print_json([{"type": "function", "function": function} for function in functions])
