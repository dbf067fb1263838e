"""Downloading and converting weights, with a tiny generated model."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import gguf
import numpy as np
import pytest

from callwright.errors import ConfigError, ModelError
from callwright.models.local import convert, weights


def test_resolve_model_path_concurrent_calls_convert_once(downloads):
    with ThreadPoolExecutor(4) as pool:
        (path,) = set(pool.map(weights.resolve_model_path, [""] * 4))
    assert downloads == [(weights.DEFAULT_REPO, file) for file in convert.SOURCE_FILES]
    tensors = {item.name: gguf.dequantize(item.data, item.tensor_type) for item in gguf.GGUFReader(path).tensors}
    assert np.round(tensors["blk.0.attn_v.weight"][:4, 0] * 256).tolist() == [0, 1, 2, 3]
    assert np.round(tensors["blk.0.attn_q.weight"][:4, 0] * 256).tolist() == [0, 16, 1, 17]


def test_resolve_model_path_failed_conversion_leaves_no_file(downloads, monkeypatch):
    def fail_conversion(source, target, name):
        target.write_bytes(b"GGUF, half of it")
        raise OSError("No space left on device")

    monkeypatch.setattr(convert, "convert_to_gguf", fail_conversion)
    with pytest.raises(ConfigError, match=r"No space left.*CALLWRIGHT_CACHE"):
        weights.resolve_model_path("")
    assert [path for path in weights.get_cache_directory().iterdir() if path.suffix != ".lock"] == []


def test_resolve_model_path_hub_name_downloads_or_names_the_fix(downloads, tmp_path):
    (tmp_path / "small.gguf").write_bytes(b"GGUF")
    assert weights.resolve_model_path("someone/models/small.gguf") == tmp_path / "small.gguf"
    with pytest.raises(ModelError, match=r"large\.gguf from someone/models.*404 Client Error\. Check the name"):
        weights.resolve_model_path("someone/models/large.gguf")


def test_resolve_model_path_missing_gguf_package_names_the_extra(downloads):
    code = (
        "import sys; sys.modules['gguf'] = None\n"
        "from callwright.models.local.weights import resolve_model_path; resolve_model_path('')"
    )
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60)
    assert "callwright[local]" in process.stderr.splitlines()[-1]
