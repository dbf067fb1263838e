"""`callwright serve` and `callwright demo --web`, as processes."""

import os
import signal
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
from click.testing import CliRunner

from callwright.cli import main
from tests.support.app_server import API_KEY, AppClient
from tests.support.loopback import build_completion, build_stream, build_tool_call
from tests.support.polling import wait_until


@pytest.fixture
def start_command(tmp_path):
    processes = []

    def start_process(*arguments, **variables):
        # `true` replaces the browser.
        environment = os.environ | {"XDG_DATA_HOME": str(tmp_path), "BROWSER": "true", "CALLWRIGHT_SERVE_KEY": ""}
        command = [sys.executable, "-m", "callwright", *arguments, "--port", "0", "--model", "m"]
        processes.append(subprocess.Popen(command, env=environment | variables, stdout=subprocess.PIPE, text=True))
        lines = [processes[-1].stdout.readline().split(maxsplit=1)[1].strip() for _ in range(3)]
        return processes[-1], AppClient(urlsplit(lines[1]).port), lines

    yield start_process
    for process in processes:
        process.kill()
        process.communicate()


def test_demo_web_generates_key_requires_approval_and_stores_data(start_command, start_server, tmp_path):
    upstream = start_server(
        build_completion(calls=[build_tool_call("place_order", {"user": "Jan", "products": ["Diavola"]})])
    )
    process, client, (link, _, key) = start_command("demo", "--web", "--base-url", upstream.url)
    assert link == f"{client.origin}/#key={key}"
    assert client.send_request("/v1/models").status == 401
    client.key = key
    client.send_request("/api/conversations/a", {"prompt": "A Diavola for Jan."})
    assert client.send_request("/api/conversations/a").json["items"][-1]["status"] == "pending"
    assert {"demo.db", "demo-orders.db"} <= set(os.listdir(tmp_path / "callwright"))
    process.send_signal(signal.SIGINT)
    assert process.wait(20) == 130


def test_serve_with_configured_key_runs_tools_without_printing_it(start_command, start_server, tmp_path):
    (tmp_path / "shop.py").write_text(
        "CONTEXT = 'noon'\nimport callwright\ndef get_opening_time(c: callwright.Context): return c.data"
    )
    upstream = start_server(
        build_completion(calls=[build_tool_call("get_opening_time", {})]), build_completion("At noon.")
    )
    _, client, lines = start_command(
        "serve", tmp_path / "shop.py", "--base-url", upstream.url, CALLWRIGHT_SERVE_KEY=API_KEY
    )
    assert API_KEY not in str(lines)
    assert client.post_completion().json["choices"][0]["message"]["content"] == "At noon."
    assert upstream.bodies[-1]["messages"][-1]["content"] == "noon"


def test_serve_with_port_in_use_reports_it(start_server, tmp_path):
    upstream = start_server()
    used_port = str(urlsplit(upstream.url).port)
    options = ["--base-url", upstream.url, "--port", used_port, "--store", str(tmp_path / "a.db")]
    result = CliRunner().invoke(main, ["serve", "--model", "m", *options])
    assert (result.exit_code, "Choose another --port" in result.output) == (2, True)


def test_serve_on_second_interrupt_exits_without_output(start_command, start_server, tmp_path, capfd):
    (tmp_path / "shop.py").write_text(
        "import time\ndef bake_pizza():\n    print('baking', flush=True)\n    time.sleep(60)"
    )
    upstream = start_server(build_completion(calls=[build_tool_call("bake_pizza", {})]))
    process, client, lines = start_command("serve", tmp_path / "shop.py", "--base-url", upstream.url)
    client.key = lines[2]
    connection = client.start_request("/api/conversations/a", {"prompt": "Bake."})
    assert "baking\n" in process.stdout
    wait_until(lambda: process.send_signal(signal.SIGINT) or process.poll())
    connection.close()
    assert (process.returncode, capfd.readouterr().err) == (130, "")


def test_serve_applies_timeout_and_role(start_command, start_server):
    upstream = start_server(build_stream(30))
    _, client, lines = start_command("serve", "--base-url", upstream.url, "--timeout", "0.2", "--role", "manager")
    client.key = lines[2]
    assert client.send_request("/api/conversations/a", {"prompt": "Hi."}).events[-1]["error"]["code"] == "timeout"
    assert client.send_request("/api/conversations").json["roles"] == ["manager"]
