"""Forked child processes that crash, stall and race."""

import os
import pickle
import signal
import warnings


def kill_process(*_):
    os.kill(os.getpid(), signal.SIGKILL)


def suspend_process(*_):
    signal.raise_signal(signal.SIGSTOP)  # sent to the calling thread, so that it stops immediately


class ChildProcess:
    def __init__(self, function):
        read_descriptor, write_descriptor = os.pipe()
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # forking with threads is tested
            self.pid = os.fork()
        if not self.pid:
            try:
                try:
                    outcome = function()
                except Exception as error:
                    outcome = type(error)(str(error))
                os.write(write_descriptor, pickle.dumps(outcome))
            finally:
                os._exit(0)
        os.close(write_descriptor)
        self._pipe = os.fdopen(read_descriptor, "rb")

    def wait_for_outcome(self):
        """Return the function's result or exception, or "killed"."""
        with self._pipe:
            data = self._pipe.read()
        os.waitpid(self.pid, 0)
        self.pid = None
        return pickle.loads(data) if data else "killed"

    def wait_until_suspended(self):
        assert os.WIFSTOPPED(os.waitpid(self.pid, os.WUNTRACED)[1])
        return self

    def resume_and_wait(self):
        os.kill(self.pid, signal.SIGCONT)
        return self.wait_for_outcome()

    def kill_and_wait(self):
        os.kill(self.pid, signal.SIGKILL)
        return self.wait_for_outcome()


class ChildProcesses:
    def __init__(self):
        self._children = []

    def start_child(self, function):
        self._children.append(ChildProcess(function))
        return self._children[-1]

    def run_until_killed(self, function):
        assert self.start_child(function).wait_for_outcome() == "killed"

    def run_concurrently(self, process_count, function):
        """Start `function` at the same moment in `process_count` children, and return their outcomes."""
        read_descriptor, write_descriptor = os.pipe()
        children = [self.start_child(lambda: os.read(read_descriptor, 1) and function()) for _ in range(process_count)]
        os.write(write_descriptor, b"!" * process_count)
        outcomes = [child.wait_for_outcome() for child in children]
        os.close(read_descriptor)
        os.close(write_descriptor)
        return outcomes

    def kill_remaining(self):
        for child in self._children:
            if child.pid:
                child.kill_and_wait()
