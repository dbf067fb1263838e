"""A message has one representation, and its memo holds no behaviour."""

import pytest

from callwright import Agent, Context, Message
from callwright.testing import ScriptedModel, call


@pytest.mark.parametrize("attribute", ["role", "text", "calls", "call_id", "name", "status", "state"])
def test_message_attribute_is_read_only(attribute):
    with pytest.raises(AttributeError):
        setattr(Message("user", "a"), attribute, "b")


def test_cleared_memo_keeps_idempotency_key():
    keys = []

    def place_order(ctx: Context):
        keys.append(ctx.key)

    agent = Agent(ScriptedModel(*[call("place_order"), "Done."] * 2), [place_order])
    prompt = agent.run("go").messages[0]
    prompt.memo.clear()
    agent.run(history=[prompt])
    assert keys == [keys[0]] * 2
