import pytest

from callwright import Agent
from callwright.serve import create_app
from tests.support.app_server import API_KEY, AppServer


@pytest.fixture
def serve_agent(tmp_path):
    """Serves an agent on loopback: `serve_agent(model, tools, agent_options, **app_options)`."""
    servers = []

    def start_app(model, tools=(), agent_options=None, port=0, **app_options):
        if "identify" not in app_options:
            app_options.setdefault("key", API_KEY)
        agent = Agent(model, tools, store=tmp_path / "chats.db", **agent_options or {})
        servers.append(AppServer(create_app(agent, **app_options), port))
        return servers[-1]

    yield start_app
    for server in servers:
        server.should_exit = True
