"""Tools that change the shop. Each commits its own transaction, so the status `ok` means that it is committed."""

from typing import Annotated

from pydantic import Field
from sqlalchemy import select, update

from callwright import Context, ToolError, tool

from .context import CustomerScope
from .tables import Customer, DamageReport, Order, Refund

REFUND_LIMIT_CENTS = 5_000
MANAGER_ROLE = "manager"

type Text = Annotated[str, Field(min_length=1, max_length=500)]


@tool(effect="write")
async def update_phone(ctx: Context[CustomerScope], phone: Text) -> dict[str, str]:
    """Change the customer's phone number."""
    async with ctx.data.sessions.begin() as session:
        await session.execute(update(Customer).filter_by(id=ctx.data.customer.id).values(phone=phone))
    return {"phone": phone}


@tool(effect="write")
async def change_address(ctx: Context[CustomerScope], order_id: int, address: Text) -> str:
    """Change the delivery address of an order that has not shipped."""
    await _update_unshipped_order(ctx.data, order_id, address=address)
    return f"Order {order_id} will be delivered to {address}."


@tool(effect="write")
async def cancel_order(ctx: Context[CustomerScope], order_id: int) -> str:
    """Cancel an order that has not shipped. It has not been charged, so it needs no refund."""
    await _update_unshipped_order(ctx.data, order_id, status="cancelled")
    return f"Order {order_id} is cancelled."


async def _update_unshipped_order(scope: CustomerScope, order_id: int, **values: str) -> None:
    async with scope.sessions.begin() as session:
        order = await scope.load_order(session, order_id)
        statement = update(Order).filter_by(id=order.id, status="placed").values(values)
        if await session.scalar(statement.returning(Order.id)) is None:
            raise ToolError(f"Order {order_id} cannot be changed: its status is {order.status!r}.")


@tool(effect="write")
async def report_damage(ctx: Context[CustomerScope], order_id: int, description: Text) -> DamageReport:
    """Record that an item arrived damaged.

    Args:
        description: Which item is damaged and how, from the customer's words and photo.
    """
    async with ctx.data.sessions.begin() as session:
        order = await ctx.data.load_order(session, order_id)
        report = DamageReport(order_id=order.id, description=description)
        session.add(report)
    return report


async def exceeds_refund_limit(ctx: Context[CustomerScope], order_id: int, amount_cents: int) -> bool:
    """Earlier refunds of the order count, so a series of small refunds also reaches the limit."""
    query = select(Order.refunded_cents).filter_by(id=order_id, customer_id=ctx.data.customer.id)
    async with ctx.data.sessions() as session:
        refunded_cents = await session.scalar(query)
    # With no such order, `refund_order` fails, and there is nothing for a manager to decide.
    return refunded_cents is not None and refunded_cents + amount_cents > REFUND_LIMIT_CENTS


async def find_refund(ctx: Context[CustomerScope]) -> dict[str, int]:
    """After a crash inside `refund_order`, determine whether its transaction was committed."""
    async with ctx.data.sessions() as session:
        refund = await session.scalar(select(Refund).filter_by(idempotency_key=ctx.key))
    if refund is None:
        raise ToolError("The refund was not issued.")
    return {"refunded_cents": refund.amount_cents}


@tool(effect="write", approval=exceeds_refund_limit, approver=MANAGER_ROLE, reconcile=find_refund)
async def refund_order(
    ctx: Context[CustomerScope], order_id: int, amount_cents: Annotated[int, Field(gt=0)], reason: Text
) -> dict[str, int]:
    """Refund all or part of a delivered order. A large refund waits for a manager."""
    async with ctx.data.sessions.begin() as session:
        order = await ctx.data.load_order(session, order_id)
        if order.status != "delivered":
            raise ToolError(f"Order {order_id} cannot be refunded: its status is {order.status!r}.")
        # One statement checks and updates the balance, since another conversation may refund the same order.
        new_total = Order.refunded_cents + amount_cents
        statement = update(Order).where(Order.id == order.id, new_total <= Order.total_cents)
        if await session.scalar(statement.values(refunded_cents=new_total).returning(Order.id)) is None:
            raise ToolError(f"amount_cents={amount_cents} exceeds the amount of order {order_id} not yet refunded.")
        session.add(Refund(order_id=order.id, amount_cents=amount_cents, reason=reason, idempotency_key=ctx.key))
    return {"refunded_cents": amount_cents}


WRITE_TOOLS = (update_phone, change_address, cancel_order, report_damage, refund_order)
