"""Two customers, their orders and a manager, for an empty database."""

import secrets

from sqlalchemy import select

from .database import open_database
from .dependencies import hash_token
from .tables import Customer, Manager, Order, OrderItem, OrderStatus, Product


async def insert_sample_data(database_url: str) -> dict[str, str]:
    """Return each new account's bearer token by its id. If the shop has products already, insert nothing."""
    async with open_database(database_url) as sessions, sessions.begin() as session:
        if await session.scalar(select(Product).limit(1)):
            return {}
        anna = Customer(id="anna", name="Anna Berg", phone="+1 202 555 0143", iban="DE89370400440532013000")
        jan = Customer(id="jan", name="Jan Nowak", phone="+1 202 555 0178", iban="GB82WEST12345698765432")
        accounts = [anna, jan, Manager(id="maria", name="Maria Silva")]
        tokens = {account.id: secrets.token_urlsafe() for account in accounts}
        for account in accounts:
            account.token_hash = hash_token(tokens[account.id])
        teapot = Product(name="Porcelain teapot", price_cents=12_000)
        mug = Product(name="Stoneware mug", price_cents=1_500)
        session.add_all([*accounts, teapot, mug])
        await session.flush()
        session.add(_create_order(1001, anna, "delivered", teapot))
        session.add(_create_order(1002, anna, "placed", mug))
        session.add(_create_order(1003, jan, "delivered", mug))
        return tokens


def _create_order(order_id: int, customer: Customer, status: OrderStatus, product: Product) -> Order:
    order = Order(id=order_id, customer_id=customer.id, status=status, address="12 Oak Street")
    order.items = [OrderItem(product_name=product.name, quantity=1, price_cents=product.price_cents)]
    order.total_cents = product.price_cents
    if status != "placed":
        order.tracking_number = f"TRK-{order_id}"
    return order
