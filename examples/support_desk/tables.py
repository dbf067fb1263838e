"""The shop's tables. Every row about a customer is deleted with that customer, by `ON DELETE CASCADE`."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from sqlalchemy import JSON, DateTime, ForeignKey
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

type OrderStatus = Literal["placed", "shipped", "delivered", "cancelled"]

PrimaryKey = Annotated[int, mapped_column(primary_key=True)]
CustomerId = Annotated[str, mapped_column(ForeignKey("customers.id", ondelete="CASCADE"), index=True)]
OrderId = Annotated[int, mapped_column(ForeignKey("orders.id", ondelete="CASCADE"), index=True)]


class Base(DeclarativeBase):
    pass


class Account(Base):
    __abstract__ = True

    id: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str]
    token_hash: Mapped[str] = mapped_column(unique=True)


class Manager(Account):
    __tablename__ = "managers"


class Customer(Account):
    __tablename__ = "customers"

    phone: Mapped[str]
    iban: Mapped[str]


class Product(Base):
    __tablename__ = "products"

    id: Mapped[PrimaryKey]
    name: Mapped[str]
    price_cents: Mapped[int]


class Order(Base):
    __tablename__ = "orders"

    id: Mapped[PrimaryKey]
    customer_id: Mapped[CustomerId]
    status: Mapped[OrderStatus]
    address: Mapped[str]
    tracking_number: Mapped[str | None]
    total_cents: Mapped[int]
    refunded_cents: Mapped[int] = mapped_column(default=0)
    items: Mapped[list[OrderItem]] = relationship(lazy="raise")


class OrderItem(Base):
    __tablename__ = "order_items"

    id: Mapped[PrimaryKey]
    order_id: Mapped[OrderId]
    product_name: Mapped[str]
    quantity: Mapped[int]
    price_cents: Mapped[int]


class Refund(Base):
    __tablename__ = "refunds"

    id: Mapped[PrimaryKey]
    order_id: Mapped[OrderId]
    amount_cents: Mapped[int]
    reason: Mapped[str]
    idempotency_key: Mapped[str] = mapped_column(unique=True)


class DamageReport(Base):
    __tablename__ = "damage_reports"

    id: Mapped[PrimaryKey]
    order_id: Mapped[OrderId]
    description: Mapped[str]


class AuditEntry(Base):
    __tablename__ = "audit_log"

    id: Mapped[PrimaryKey]
    created_at: Mapped[datetime] = mapped_column(DateTime(timezone=True), default=lambda: datetime.now(UTC))
    customer_id: Mapped[CustomerId]
    conversation_id: Mapped[str]
    call_id: Mapped[str]
    tool_name: Mapped[str]
    arguments: Mapped[dict[str, Any]] = mapped_column(JSON)
    status: Mapped[str]
    decided_by: Mapped[str | None]
