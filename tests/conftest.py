import os
import secrets

import pytest
from hypothesis import HealthCheck, settings

from tests.support.loopback import LoopbackServer
from tests.support.processes import ChildProcesses
from tests.support.stored_shop import Shop, close_stores

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.register_profile("long", settings.get_profile("seeded"), max_examples=5000)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "seeded"))


@pytest.fixture
def start_server():
    """Starts loopback servers: `start_server(reply, ...)`."""
    servers = []

    def start(*replies):
        servers.append(LoopbackServer(*replies))
        return servers[-1]

    yield start
    for server in servers:
        server.close()


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr("callwright.http.retry.INITIAL_BACKOFF_SECONDS", 0.001)


def get_service_address(variable):
    return os.environ.get(variable) or pytest.fail(f"Set {variable}: `source .ci/services` starts the servers.")


@pytest.fixture
def temporal_address():
    return get_service_address("CALLWRIGHT_TEST_TEMPORAL")


@pytest.fixture
def postgres_url(close_stores_after_test):
    """The URL of an empty schema, whose name is also the application name of its connections."""
    import psycopg

    url = get_service_address("CALLWRIGHT_TEST_POSTGRES")
    schema = f"test_{secrets.token_hex(6)}"
    separator = "&" if "?" in url else "?"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {schema}")
        yield f"{url}{separator}options=-csearch_path%3D{schema}&application_name={schema}"
        connection.execute(f"DROP SCHEMA {schema} CASCADE")


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.real)])
def store_location(request, tmp_path, close_stores_after_test):
    if request.param == "postgres":
        return request.getfixturevalue("postgres_url")
    return str(tmp_path / "chats.db")


@pytest.fixture
def close_stores_after_test():
    yield
    close_stores()


@pytest.fixture
def shop(store_location, tmp_path):
    return Shop(store_location, tmp_path / "ledger")


@pytest.fixture
def children():
    processes = ChildProcesses()
    yield processes
    processes.kill_remaining()
