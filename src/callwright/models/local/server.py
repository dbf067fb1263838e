"""Run llama.cpp's own HTTP server inside this process, one for each model file."""

import atexit
import os
import secrets
import threading
from pathlib import Path
from typing import Any

from ...errors import ConfigError, ModelError, require_extra
from .weights import resolve_model_path

CONTEXT_WINDOW_TOKENS = 8192
_PROMPT_CACHE_MB = 1024  # keeps a conversation's prompts warm while the one slot serves another

_lock = threading.Lock()
_servers_by_path: dict[Path, tuple[Any, str]] = {}


def start_server(name: str = "") -> tuple[str, str]:
    """Serve the model on loopback, unless it is being served already, and return (base_url, api_key).

    `name` is "" for the default model, a GGUF path, or "owner/repo/file.gguf". Blocks until it is ready.
    """
    with require_extra("local"):
        import xllamacpp  # type: ignore[import-untyped]
    thread_count = _get_thread_count()
    path = resolve_model_path(name).absolute()
    with _lock:
        real_path = path.resolve()
        if real_path not in _servers_by_path:
            api_key = secrets.token_urlsafe(32)
            _servers_by_path[real_path] = (_launch_server(xllamacpp, path, api_key, thread_count), api_key)
        server, api_key = _servers_by_path[real_path]
        return f"{server.listening_address}/v1", api_key


def _launch_server(xllamacpp: Any, path: Path, api_key: str, thread_count: int | None) -> Any:
    try:
        server = xllamacpp.Server(_configure_parameters(xllamacpp.CommonParams(), path, api_key, thread_count))
    except RuntimeError as error:
        raise ModelError(
            f"llama.cpp could not load {path}. The file may be truncated (delete it and download it again), "
            "too large for this machine's memory, or newer than the installed xllamacpp."
        ) from error
    # A server that is stopped before its loop has begun never stops, so wait until it has served something.
    server.handle_completions({"prompt": "a", "max_tokens": 1})
    return server


def _get_thread_count() -> int | None:
    """Return CALLWRIGHT_THREADS, else the CPU affinity if it is restricted, else None for llama.cpp's default."""
    configured = os.environ.get("CALLWRIGHT_THREADS", "").strip()
    if not configured:
        available_count = os.process_cpu_count()
        return available_count if available_count != os.cpu_count() else None
    if not configured.isdecimal() or not 1 <= int(configured) <= 512:
        raise ConfigError(f"CALLWRIGHT_THREADS must be an integer from 1 to 512, not {configured!r}.")
    return int(configured)


def _configure_parameters(params: Any, path: Path, api_key: str, thread_count: int | None) -> Any:
    params.model.path = str(path)
    params.model_alias = {path.stem}
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.api_keys = [api_key]
    params.n_ctx = CONTEXT_WINDOW_TOKENS
    params.n_parallel = 1
    params.cache_ram_mib = _PROMPT_CACHE_MB
    params.ui = False
    params.endpoint_slots = False
    params.warmup = False
    params.verbosity = 0
    if thread_count:
        params.cpuparams.n_threads = thread_count
        params.cpuparams_batch.n_threads = thread_count
    return params


# The servers' threads must be joined before the interpreter is finalized.
atexit.register(_servers_by_path.clear)
