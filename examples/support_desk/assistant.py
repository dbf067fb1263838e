"""The agent."""

from callwright import Agent, Context, Model

from .context import CustomerScope
from .hooks import redact_result, write_audit_entry
from .read_tools import READ_TOOLS
from .write_tools import WRITE_TOOLS

TURN_TIMEOUT_SECONDS = 120


def build_instructions(ctx: Context[CustomerScope]) -> str:
    return (
        f"You are the support assistant of a kitchenware shop. The customer is {ctx.data.customer.name}. "
        "Look up an order before you change it. Tools give amounts in US cents. "
        "For a damaged item, ask for a photo and report the damage before you refund it."
    )


def create_agent(model: Model, store: str) -> Agent[CustomerScope]:
    return Agent(
        model,
        tools=[*READ_TOOLS, *WRITE_TOOLS],
        instructions=build_instructions,
        on_event=write_audit_entry,
        wrap_call=redact_result,
        timeout=TURN_TIMEOUT_SECONDS,
        store=store,
    )
