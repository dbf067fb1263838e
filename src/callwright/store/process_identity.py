"""Process identities, from which another process on the same machine can prove that a process is dead."""

import functools
import os
import secrets
import socket
import uuid
from pathlib import Path

_HAS_PROCFS = Path("/proc/self/stat").exists()
# Indexes into /proc/PID/stat, counted from the field after the command name.
_STATE_INDEX = 0
_THREAD_COUNT_INDEX = 17
_START_TIME_INDEX = 19


def get_process_identity() -> str:
    return _build_process_identity(os.getpid())


def is_process_dead(identity: str) -> bool:
    """Return False whenever that cannot be determined, as for a process on another machine."""
    if not identity.startswith(f"{_get_machine_identity()} ") or os.name != "posix":
        return False
    try:
        _, pid, start_time = identity.rsplit(" ", 2)
        os.kill(int(pid), 0)
        return _read_start_time(int(pid)) != start_time
    except ProcessLookupError:
        return True
    except OSError, ValueError:
        return False


@functools.cache
def _build_process_identity(pid: int) -> str:
    return f"{_get_machine_identity()} {pid} {_read_start_time(pid)}"


@functools.cache
def _get_machine_identity() -> str:
    """Return a string that is equal only for processes with the same boot and PID namespace."""
    if not _HAS_PROCFS:
        return f"{socket.gethostname()}/{uuid.getnode():x}"
    try:
        boot_id = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{socket.gethostname()}/{boot_id}/{os.readlink('/proc/self/ns/pid')}"
    except OSError:  # a sandbox hides these files, so no other process may compare equal
        return secrets.token_hex(16)


def _read_start_time(pid: int) -> str | None:
    """Return the start time, which distinguishes processes that reuse `pid`, or None for a zombie."""
    if not _HAS_PROCFS:
        return ""
    fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    if fields[_STATE_INDEX] in b"ZX" and int(fields[_THREAD_COUNT_INDEX]) <= 1:
        return None
    return fields[_START_TIME_INDEX].decode()
