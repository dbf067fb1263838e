"""Running the command line in the test's process."""

from click.testing import CliRunner

from callwright.cli import main


def invoke_cli(*command_line, server=None, input=None):
    if server:
        command_line += ("--model", "m", "--base-url", server.url)
    return CliRunner().invoke(main, list(map(str, command_line)), input=input, catch_exceptions=False)
