"""What every tool gets as `ctx.data`. No tool takes a customer id, so the model cannot choose one."""

from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncSession
from sqlalchemy.orm import selectinload

from callwright import ToolError

from .database import SessionFactory
from .tables import Customer, Order


@dataclass(frozen=True)
class CustomerScope:
    customer: Customer
    sessions: SessionFactory

    async def load_order(self, session: AsyncSession, order_id: int) -> Order:
        """Return the customer's order. Another customer's order gives the same error as a missing one."""
        query = select(Order).filter_by(id=order_id, customer_id=self.customer.id).options(selectinload(Order.items))
        order = await session.scalar(query)
        if order is None:
            raise ToolError(f"The customer has no order with order_id={order_id}.")
        return order
