"""Full CPython, confined by bubblewrap. No code path in this module runs it unconfined."""

import contextlib
import inspect
import os
import platform
import shutil
import subprocess
import sys
import sysconfig

import msgspec

from ...errors import ConfigError
from . import guest
from .sandbox import (
    CRASH_MESSAGE,
    MAX_OUTPUT_LENGTH,
    MEMORY_LIMIT_MESSAGE,
    OUTPUT_LIMIT_MESSAGE,
    HostCallback,
    OutputCallback,
    SandboxTerminatedError,
)
from .seccomp import ARCHITECTURES, build_seccomp_filter

# Not the whole of /usr: containers keep the application, and its secrets, in /usr/src.
_SYSTEM_PATHS = ("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/share/zoneinfo", "/etc/ld.so.cache")
_ENVIRONMENT = frozendict(HOME="/tmp", MALLOC_ARENA_MAX="1", OMP_NUM_THREADS="1")
_TMPFS_BYTES = 64 * 2**20


def _build_command(memory_bytes: int, seccomp_fd: int) -> list[str]:
    python = os.path.realpath(getattr(sys, "_base_executable", sys.executable))
    prefix = os.path.dirname(os.path.dirname(python))
    library_paths = [os.path.join(prefix, name) for name in ("lib", "lib64")]
    package_paths = dict.fromkeys(sysconfig.get_path(name) for name in ("purelib", "platlib"))
    read_only_paths = dict.fromkeys([*_SYSTEM_PATHS, *library_paths, *package_paths, python])
    command = [str(shutil.which("bwrap"))]
    command += f"--unshare-all --unshare-user --uid 65534 --gid 65534 --cap-drop ALL --seccomp {seccomp_fd}".split()
    command += (
        f"--die-with-parent --new-session --hostname sandbox --dev /dev --size {_TMPFS_BYTES} --tmpfs /tmp".split()
    )
    for path in read_only_paths:
        command += ["--ro-bind-try", path, path]
    command += ["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/tmp"]
    command += [python, "-I", "-S", "-u", "-X", "utf8", "-c", inspect.getsource(guest)]
    return [*command, str(memory_bytes), *package_paths]


def check_availability(memory_bytes: int) -> None:
    """Raise ConfigError if the sandbox cannot start on this machine."""
    if sys.platform != "linux" or platform.machine() not in ARCHITECTURES or not shutil.which("bwrap"):
        raise ConfigError(
            "backend='cpython' needs bubblewrap 0.7 or later on Linux (x86-64 or ARM64): "
            "apt-get install bubblewrap. Or use the default back end."
        )
    output_chunks: list[str] = []
    with contextlib.closing(BubblewrapSandbox(memory_bytes)) as sandbox:
        try:
            sandbox.run_code("", output_chunks.append, str)
        except SandboxTerminatedError:
            reason = "".join(output_chunks).strip()[-300:] or "no reason given"
            raise ConfigError(
                f"The bubblewrap sandbox cannot start here ({reason}). It needs version 0.7 or later, "
                "and permission to create user namespaces. Or use the default back end."
            ) from None


class BubblewrapSandbox:
    """Its process dies with the thread that created it, so create it on the event loop's thread."""

    def __init__(self, memory_bytes: int) -> None:
        read_fd, write_fd = os.pipe()
        with open(read_fd, "rb"):
            with open(write_fd, "wb") as pipe:
                pipe.write(build_seccomp_filter(platform.machine()))
            self._process = subprocess.Popen(
                _build_command(memory_bytes, read_fd),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=[read_fd],
                env=_ENVIRONMENT,
                start_new_session=True,
            )
        self._is_ready = False

    def run_code(self, code: str, write_output: OutputCallback, call_host: HostCallback) -> str | None:
        if not self._is_ready:
            self._receive_message(write_output)
            self._is_ready = True
        self._send_message(code)
        kind, text = self._receive_message(write_output)
        while kind == "call":
            self._send_message(call_host(text))
            kind, text = self._receive_message(write_output)
        if kind == "memory":
            raise SandboxTerminatedError(MEMORY_LIMIT_MESSAGE)
        return text or None

    def _send_message(self, text: str) -> None:
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):  # the next read reports that the process has exited
            self._process.stdin.write(msgspec.json.encode(text) + b"\n")
            self._process.stdin.flush()

    def _receive_message(self, write_output: OutputCallback) -> tuple[str, str]:
        """Forward the output up to the guest's next message. The code can forge a message, so none is trusted."""
        assert self._process.stdout
        while line := self._process.stdout.readline(MAX_OUTPUT_LENGTH):
            output, marker, message = line.decode(errors="replace").partition(guest.MESSAGE_MARKER)
            write_output(output)
            if not marker:
                continue
            try:
                return msgspec.json.decode(message, type=tuple[str, str])
            except msgspec.DecodeError:
                if len(line) == MAX_OUTPUT_LENGTH:
                    raise SandboxTerminatedError(OUTPUT_LIMIT_MESSAGE) from None
                break
        raise SandboxTerminatedError(CRASH_MESSAGE)

    def kill_process(self) -> None:
        self._process.kill()

    def close(self) -> None:
        with contextlib.suppress(BrokenPipeError), self._process:
            self.kill_process()
