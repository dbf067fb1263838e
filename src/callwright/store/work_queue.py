"""The bounded set of threads on which every store in the process runs its blocking calls."""

import os
import threading
from collections import deque
from collections.abc import Callable

from ..concurrency.thread_pool import submit_to_thread

MAX_THREAD_COUNT = 16

type Job = Callable[[], None]


class WorkQueue:
    """Runs jobs in order, at most `max_worker_count` at once, on the workers of `parent`. A job must not raise."""

    def __init__(self, max_worker_count: int, parent: WorkQueue | None = None) -> None:
        self._max_worker_count = max_worker_count
        self._parent = parent
        self.reset_state()

    def reset_state(self) -> None:
        self._jobs: deque[Job] = deque()
        self._lock = threading.Lock()
        self._worker_count = 0

    def submit_job(self, job: Job) -> None:
        with self._lock:
            self._jobs.append(job)
            if self._worker_count == self._max_worker_count:
                return
            self._worker_count += 1
        if self._parent:
            self._parent.submit_job(self._run_jobs)
        else:
            submit_to_thread(self._run_jobs)

    def _run_jobs(self) -> None:
        while job := self._pop_job():
            job()
            if self._parent and self._jobs:  # the parent's other queues go first
                self._parent.submit_job(self._run_jobs)
                return

    def _pop_job(self) -> Job | None:
        """Return the next job, or else None, which ends the calling worker."""
        with self._lock:
            if self._jobs:
                return self._jobs.popleft()
            self._worker_count -= 1
            return None


process_queue = WorkQueue(MAX_THREAD_COUNT)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=process_queue.reset_state)
