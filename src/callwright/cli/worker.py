"""`callwright worker`."""

import asyncio
import contextlib
import pkgutil
import signal
from collections.abc import Callable
from typing import Any

import click

from ..errors import CallwrightError, ConfigError, require_extra
from .options import add_agent_options, build_agent
lazy from ..agent import Agent
lazy from ..temporal import worker

_DEFAULT_ADDRESS = "localhost:7233"
_MAX_WORKFLOW_TASKS = 10  # a busy worker that took every waiting workflow task would let them time out


@click.command()
@click.argument("file", metavar="TOOLS.py")
@click.option("--store", required=True, envvar="CALLWRIGHT_STORE", show_envvar=True, help="A postgresql:// URL.")
@click.option("--context", "factory", metavar="MODULE:FUNCTION", help="Takes the owner; returns the turn's context.")
@click.option("--address", help="Temporal's host:port.  [default: TEMPORAL_ADDRESS, or localhost:7233]")
@click.option("--task-queue", default="callwright", show_default=True)
@click.option("--turns", type=click.IntRange(min=1), default=100, show_default=True, help="How many run at once.")
@add_agent_options
def command(file: str, factory: str | None, address: str | None, task_queue: str, turns: int, **options: Any) -> None:
    """Run stored conversations' turns from a Temporal queue.

    The namespace, TLS and API key come from Temporal's own TEMPORAL_* variables and config file.
    Ctrl-C or SIGTERM gives running turns 30 seconds to end.
    """
    agent, file_context = build_agent(file, **options)
    context = _load_context_factory(factory, agent) if factory else lambda owner: file_context
    asyncio.run(_run_worker(agent, address, context=context, task_queue=task_queue, max_concurrent_activities=turns))


def _load_context_factory(name: str, agent: Agent) -> Callable[[str], Any]:
    try:
        factory: Callable[[str], Any] = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise ConfigError(f"--context {name} was not found ({error}). Write it as MODULE:FUNCTION.") from None
    if any(getattr(tool, "function", None) is factory for tool in agent.registry.tools_by_name.values()):
        raise ConfigError(f"{name} is also a tool, so the model could call it for any owner. Begin its name with _.")
    return factory


async def _run_worker(agent: Agent, address: str | None, **options: Any) -> None:
    with require_extra("temporal"):
        from temporalio.client import Client
        from temporalio.envconfig import ClientConfig

    settings = ClientConfig.load_client_connect_config()
    address = address or settings.get("target_host") or _DEFAULT_ADDRESS
    settings["target_host"] = address
    try:
        client = await Client.connect(**settings)
    except (RuntimeError, ValueError) as error:
        raise CallwrightError(f"Temporal at {address} cannot be reached. Check --address. {error}") from None
    temporal_worker = worker(client, agent, max_concurrent_workflow_tasks=_MAX_WORKFLOW_TASKS, **options)
    stop_requested = asyncio.Event()
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        with contextlib.suppress(NotImplementedError):  # on Windows
            asyncio.get_running_loop().add_signal_handler(signal_number, stop_requested.set)
    try:
        async with temporal_worker:
            click.echo(f"Taking turns from queue {options['task_queue']} at {address}.", err=True)
            await stop_requested.wait()
    except RuntimeError as error:
        raise CallwrightError(f"The Temporal worker stopped: {error}") from None
