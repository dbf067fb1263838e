"""FastAPI dependencies: the app's resources, and the signed-in account. Put your own authentication here."""

import hashlib
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from sqlalchemy import select

from callwright import Agent

from .context import CustomerScope
from .database import SessionFactory
from .tables import Account, Customer, Manager


async def get_agent(request: Request) -> Agent[CustomerScope]:
    agent: Agent[CustomerScope] = request.state.agent
    return agent


async def get_sessions(request: Request) -> SessionFactory:
    sessions: SessionFactory = request.state.sessions
    return sessions


SupportAgent = Annotated[Agent[CustomerScope], Depends(get_agent)]
Sessions = Annotated[SessionFactory, Depends(get_sessions)]
Credentials = Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]


def hash_token(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


async def authenticate_customer(sessions: Sessions, credentials: Credentials) -> CustomerScope:
    return CustomerScope(await _load_account(sessions, Customer, credentials.credentials), sessions)


async def authenticate_manager(sessions: Sessions, credentials: Credentials) -> Manager:
    return await _load_account(sessions, Manager, credentials.credentials)


async def _load_account[T: Account](sessions: SessionFactory, table: type[T], token: str) -> T:
    async with sessions() as session:
        account = await session.scalar(select(table).filter_by(token_hash=hash_token(token)))
    if account is None:
        raise HTTPException(401, f"The bearer token is not that of a {table.__name__.lower()}.")
    return account


SignedInCustomer = Annotated[CustomerScope, Depends(authenticate_customer)]
SignedInManager = Annotated[Manager, Depends(authenticate_manager)]
