"""Tools that change nothing. They run concurrently, so each opens its own session."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import select

from callwright import Context, ToolError, tool

from .context import CustomerScope
from .tables import Customer, DamageReport, Order, Product, Refund

MAX_ROW_COUNT = 50


@tool(effect="read")
async def get_profile(ctx: Context[CustomerScope]) -> dict[str, str]:
    """Get the customer's name, phone number and the bank account that refunds go to."""
    async with ctx.data.sessions() as session:
        customer = await session.get_one(Customer, ctx.data.customer.id)
    return {"name": customer.name, "phone": customer.phone, "iban": customer.iban}


@tool(effect="read")
async def search_products(ctx: Context[CustomerScope], text: str) -> Sequence[Product]:
    """Find products whose name contains `text`."""
    query = select(Product).where(Product.name.icontains(text, autoescape=True)).limit(MAX_ROW_COUNT)
    async with ctx.data.sessions() as session:
        return (await session.scalars(query)).all()


@tool(effect="read")
async def list_orders(ctx: Context[CustomerScope]) -> Sequence[Order]:
    """List the customer's orders, latest first."""
    query = select(Order).filter_by(customer_id=ctx.data.customer.id).order_by(Order.id.desc()).limit(MAX_ROW_COUNT)
    async with ctx.data.sessions() as session:
        return (await session.scalars(query)).all()


@tool(effect="read")
async def get_order(ctx: Context[CustomerScope], order_id: int) -> Order:
    """Get one order, with its items."""
    async with ctx.data.sessions() as session:
        return await ctx.data.load_order(session, order_id)


@tool(effect="read")
async def track_shipment(ctx: Context[CustomerScope], order_id: int) -> dict[str, str]:
    """Get the status and tracking number of an order's shipment."""
    order = await get_order(ctx, order_id)
    if order.tracking_number is None:
        raise ToolError(f"Order {order_id} has no shipment: its status is {order.status!r}.")
    return {"status": order.status, "tracking_number": order.tracking_number}


@tool(effect="read")
async def list_refunds(ctx: Context[CustomerScope], order_id: int) -> list[dict[str, Any]]:
    """List the refunds that were issued for an order."""
    async with ctx.data.sessions() as session:
        order = await ctx.data.load_order(session, order_id)
        refunds = await session.scalars(select(Refund).filter_by(order_id=order.id))
        return [{"amount_cents": refund.amount_cents, "reason": refund.reason} for refund in refunds]


@tool(effect="read")
async def list_damage_reports(ctx: Context[CustomerScope], order_id: int) -> Sequence[DamageReport]:
    """List the damage that was reported for an order."""
    async with ctx.data.sessions() as session:
        order = await ctx.data.load_order(session, order_id)
        return (await session.scalars(select(DamageReport).filter_by(order_id=order.id))).all()


READ_TOOLS = (get_profile, search_products, list_orders, get_order, track_shipment, list_refunds, list_damage_reports)
