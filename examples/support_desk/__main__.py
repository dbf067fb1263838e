"""`python -m examples.support_desk`: serve the app, configured by the environment variables in README.md."""

import asyncio
import os

import uvicorn

from callwright import Model

from .app import create_app
from .sample_data import insert_sample_data


def main() -> None:
    model = Model(os.environ.get("CALLWRIGHT_MODEL", "local"), fallback=os.environ.get("FALLBACK_MODEL"))
    database_url = os.environ.get("DATABASE_URL", "sqlite+aiosqlite:///shop.db")
    store = os.environ.get("CONVERSATION_STORE", "chats.db")
    for account_id, token in asyncio.run(insert_sample_data(database_url)).items():
        print(f"export {account_id.upper()}_TOKEN={token}", flush=True)
    uvicorn.run(create_app(model, database_url, store), port=int(os.environ.get("PORT", "8000")))


if __name__ == "__main__":
    main()
