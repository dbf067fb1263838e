"""Waiting for a condition that another thread or process makes true."""

import time


def wait_until(condition, timeout_seconds=60):
    """Poll `condition` until it returns a true value, and return that value."""
    deadline = time.monotonic() + timeout_seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"condition was still false after {timeout_seconds} seconds"
        time.sleep(0.005)
    return value
