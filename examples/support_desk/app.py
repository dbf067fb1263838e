"""The FastAPI application."""

from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager

from fastapi import FastAPI

from callwright import CallwrightError, Model

from . import customer_api, manager_api
from .assistant import create_agent
from .database import open_database
from .http_errors import create_error_response


def create_app(model: Model, database_url: str, store: str) -> FastAPI:
    """`database_url` is the shop's database, and `store` is where callwright keeps the conversations."""

    @asynccontextmanager
    async def open_resources(app: FastAPI) -> AsyncGenerator[dict[str, object]]:
        async with open_database(database_url) as sessions:
            yield {"sessions": sessions, "agent": create_agent(model, store)}

    app = FastAPI(title="Support desk", lifespan=open_resources)
    app.include_router(customer_api.router)
    app.include_router(manager_api.router)
    app.add_exception_handler(CallwrightError, create_error_response)
    return app
