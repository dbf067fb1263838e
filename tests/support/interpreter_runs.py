"""Runs of the code interpreter on a scripted model."""

from callwright import Agent
from callwright.testing import ScriptedModel, call


def build_model(*snippets):
    return ScriptedModel(*(call("code_interpreter", code=code) for code in snippets), "Done.")


def run_snippets(interpreter, *snippets, **options):
    """Return the record of each snippet. Each runs in its own step of one run."""
    calls = Agent(build_model(*snippets), [interpreter]).run("Go.", **options).calls
    return [record for record in calls if record.name == "code_interpreter"]
