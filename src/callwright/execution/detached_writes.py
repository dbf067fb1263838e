"""Writes that continue after their timeout or their run. No later write of the conversation may overlap one."""

import asyncio
from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from typing import Any

from ..messages import Message

type Execution = Future[Any] | asyncio.Future[Any]

DETACHED_WRITE_TIMEOUT = 10.0

# By the idempotency key in their results. Call ids are not unique: some servers give every user the same ones.
_writes_by_key: dict[str, DetachedWrite] = {}


class DetachedWrite:
    """Tracks `execution` so that the event loop of any thread can wait for it."""

    def __init__(self, key: str, execution: Execution) -> None:
        self._execution = execution
        self.completion: Future[None] = Future()
        execution.add_done_callback(lambda _: self.completion.set_result(None))
        for other_key, other in list(_writes_by_key.items()):
            if not other.is_running:
                _writes_by_key.pop(other_key, None)
        _writes_by_key[key] = self

    @property
    def is_running(self) -> bool:
        if isinstance(self._execution, asyncio.Future) and self._execution.get_loop().is_closed():
            return False
        return not self._execution.done()


async def wait_for_conversation(messages: Sequence[Message], key: str) -> bool:
    """Wait for the detached writes of `messages` and of `key`. Return False if one is still running at the timeout."""
    if not _writes_by_key:
        return True
    keys = {message.state.get("key", "") for message in messages if message.status == "unknown" and message.state}
    writes = list(filter(None, map(_writes_by_key.get, keys | {key})))
    await wait_for_writes(writes, DETACHED_WRITE_TIMEOUT)
    return not any(write.is_running for write in writes)


async def wait_for_writes(writes: Iterable[DetachedWrite], timeout: float | None = None) -> None:
    completions = [asyncio.wrap_future(write.completion) for write in writes if write.is_running]
    if completions:
        await asyncio.wait(completions, timeout=timeout)
