"""Find the GGUF file that a local model's name refers to, downloading and converting it the first time."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...errors import ConfigError, ModelError, require_extra
lazy from . import convert

DEFAULT_REPO = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
_HUB_FILE = re.compile(r"(\w[\w.-]*/\w[\w.-]*)/(.+\.gguf)", re.IGNORECASE)


def resolve_model_path(name: str) -> Path:
    """`name` is "" for the default model, a path, or "owner/repo/file.gguf" on the Hugging Face Hub."""
    path = Path(name).expanduser() if name else _ensure_default_model()
    hub_match = _HUB_FILE.fullmatch(name)
    # A mistyped file in a directory that exists is not a reason to go online.
    if hub_match and not path.parent.is_dir():
        path = _download_file(hub_match[1], hub_match[2])
    try:
        with path.open("rb") as file:
            magic = file.read(4)
    except OSError as error:
        raise ConfigError(
            f"Cannot read the model file {path}: {error.strerror}. Use 'local' for the default model, "
            "'local:path/to/model.gguf' or 'local:owner/repo/file.gguf'."
        ) from None
    if magic != b"GGUF":
        raise ConfigError(f"{path} is not a GGUF file. Download the model's .gguf build, or convert it to one.")
    return path


def get_cache_directory() -> Path:
    if configured := os.environ.get("CALLWRIGHT_CACHE"):
        return Path(configured).expanduser()
    platform_directory = {"win32": "AppData/Local", "darwin": "Library/Caches"}.get(sys.platform, ".cache")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / platform_directory) / "callwright"


def _ensure_default_model() -> Path:
    target = get_cache_directory() / f"{Path(DEFAULT_REPO).name}-Q8_0.gguf"
    if target.exists():
        return target
    with require_extra("local"):
        source_files = convert.SOURCE_FILES  # the first use, which imports gguf and numpy
    with _lock_for_writing(target) as partial_path:
        if not target.exists():  # another process may have finished while this one waited
            sources = [_download_file(DEFAULT_REPO, file) for file in source_files]
            convert.convert_to_gguf({source.name: source for source in sources}, partial_path, Path(DEFAULT_REPO).name)
            with partial_path.open("r+b") as file:
                os.fsync(file.fileno())
            partial_path.replace(target)
    return target


@contextmanager
def _lock_for_writing(target: Path) -> Iterator[Path]:
    """Hold an inter-process lock, and yield a temporary path that is always removed."""
    with require_extra("local"):
        from filelock import FileLock
    partial_path = target.with_suffix(".partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_suffix(".lock")):
            try:
                yield partial_path
            finally:
                partial_path.unlink(missing_ok=True)
    except OSError as error:
        raise ConfigError(
            f"Cannot write the model to {target.parent}: {error}. It needs 2 GB. "
            "Set CALLWRIGHT_CACHE to use another directory."
        ) from error


def _download_file(repo: str, file: str) -> Path:
    with require_extra("local"):
        from huggingface_hub import hf_hub_download, try_to_load_from_cache
    try:
        cached = try_to_load_from_cache(repo, file)
        return Path(cached if isinstance(cached, str) else hf_hub_download(repo, file))
    except Exception as error:  # the hub client lets through its HTTP library's errors as well as its own
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise ModelError(
            f"Could not download {file} from {repo} on the Hugging Face Hub: {cause} "
            "Check the name and the connection, or use a file on disk: 'local:path/to/model.gguf'."
        ) from error
