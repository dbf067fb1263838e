"""The embedded server, with a tiny generated model."""

import json
import subprocess
import sys
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest

from callwright import Model
from callwright.errors import ConfigError, ModelError
from callwright.models.local import server, weights


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("absent.gguf", "No such file"),
        ("a/b/typo.gguf", "No such file"),
        ("a", "directory"),
        ("config.json", "not a GGUF"),
    ],
)
def test_start_server_invalid_path_raises_without_download(downloads, tmp_path, monkeypatch, name, message):
    (tmp_path / "a/b").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ConfigError, match=message):
        server.start_server(name)
    assert downloads == []


def test_start_server_invalid_setup_names_the_cause(downloads, tmp_path, monkeypatch):
    (tmp_path / "cut.gguf").write_bytes(b"GGUF" + bytes(9))
    with pytest.raises(ModelError, match="truncated"):
        server.start_server(str(tmp_path / "cut.gguf"))
    monkeypatch.setenv("CALLWRIGHT_THREADS", "many")
    with pytest.raises(ConfigError, match="CALLWRIGHT_THREADS"):
        server.start_server("")
    monkeypatch.setitem(sys.modules, "xllamacpp", None)
    with pytest.raises(ConfigError, match=r"callwright\[local\]"):
        server.start_server("")


def test_start_server_same_file_shares_one_authenticated_server(downloads):
    with ThreadPoolExecutor(3) as pool:
        ((url, key),) = set(pool.map(server.start_server, ["", "", str(weights.resolve_model_path(""))]))
    assert url.startswith("http://127.0.0.1:")
    body = json.dumps({"messages": [{"role": "user", "content": "ab"}], "max_tokens": 1}).encode()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError, match="401"):
        opener.open(f"{url}/chat/completions", body)
    request = urllib.request.Request(f"{url}/chat/completions", body, {"Authorization": f"Bearer {key}"})
    with opener.open(request) as response:
        assert json.load(response)["usage"]["completion_tokens"] == 1


def test_start_server_process_exits_without_output(downloads):
    weights.resolve_model_path("")
    code = "from callwright.models.local.server import start_server; start_server()"
    process = subprocess.run([sys.executable, "-W", "error", "-c", code], capture_output=True, timeout=60)
    assert (process.returncode, process.stdout, process.stderr) == (0, b"", b"")


async def test_model_prepare_local_name_starts_and_probes_the_server(downloads):
    model = Model("local")
    await model.prepare()
    assert model.endpoint.base_url == server.start_server()[0]
    assert model.capabilities.context_window_tokens == server.CONTEXT_WINDOW_TOKENS
    assert model.coach is not None
