"""Tools and shortcuts for tests that run whole turns on a scripted model."""

import functools
import re

from callwright import Agent, ToolError, from_openai, tool
from callwright.testing import ScriptedModel, call


@tool(effect="read")
def add(a: int, b: int) -> int:
    """Add."""
    return a + b


class Shop:
    def __init__(self):
        self.log = []

    def order(self, item: str, count: int = 1):
        if item == "sold out":
            raise ToolError("We have none.")
        self.log.append(item)
        if item == "cursed":
            raise RuntimeError("secret detail")
        return f"order {len(self.log)}"

    def pay(self):
        self.log.append("paid")

    def run_script(self, *script, **options):
        self.model = ScriptedModel(*script, "Done.")
        return Agent(self.model, [tool(self.order, **options), self.pay]).run("go")


def run_script(tools, *script, prompt="go", **options):
    return Agent(ScriptedModel(*script, "Done."), tools, **options).run(prompt)


def confirm_held(request):
    """A scripted reply that confirms every call that was held."""
    results = " ".join(message["content"] for message in request["messages"] if message["role"] == "tool")
    return [call("confirm_call", call_id=call_id) for call_id in re.findall(r'confirm_call\(call_id="(\w+)"', results)]


def get_statuses(result):
    return [record.status for record in result.calls]


def run_for_statuses(tools, *script, **options):
    return get_statuses(run_script(tools, *script, **options))


def wrap_function(function):
    return functools.wraps(function)(lambda *args, **keywords: function(*args, **keywords))


def assert_valid_history(messages):
    assert from_openai(messages) == messages  # nothing had to be filled in or renamed
    assert [c.id for m in messages for c in m.calls] == [m.call_id for m in messages if m.role == "tool"]


async def collect_events(events):
    return [event async for event in events]
