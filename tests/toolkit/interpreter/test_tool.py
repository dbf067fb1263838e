import subprocess
import sys
from pathlib import Path

import pytest

from callwright import Agent, tool
from callwright.errors import ConfigError
from callwright.events import CallRunning
from callwright.testing import ScriptedModel, call
from callwright.toolkit import code_interpreter
from tests.support.interpreter_runs import run_snippets
from tests.support.loopback import build_call_fragment, build_completion, build_stream


def test_interpreter_returns_output_and_last_value(backend):
    expected = {
        "print('a')\n1 + 1": "a\n2",
        "print('a', end='')\n'é'": "a\n'é'",
        "s = 'é'; (len(s),\n 2)  # a comment": "(1, 2)",
        "root = round(math.sqrt(23131231), 2)": "root = 4809.49",
        "print(1)\nquiet = 2": "1",
        "\ufeffx = 2\r\n\r\nx * 3\r\n": "6",
        "import sys\nprint('warned', file=sys.stderr)": "warned",
        "for n in range(2):\n    print(n)": "0\n1",
        "```python\n6 * 7\n```": "42",
        "": "The code ran and printed nothing. Use print() to see a value.",
    }
    records = run_snippets(code_interpreter(backend=backend), *expected)
    assert [record.content for record in records] == list(expected.values())


def test_interpreter_exception_is_reported_and_keeps_variables(backend):
    failed, invalid, after = run_snippets(
        code_interpreter(backend=backend), "x = 7\nprint('hi')\nx / 0", "x = = 1", "x"
    )
    assert failed.content == "Error: ZeroDivisionError: division by zero (line 3)\nPrinted before that:\nhi"
    assert (invalid.status, "SyntaxError" in invalid.content, after.content) == ("error", True, "7")


def test_interpreter_calls_in_one_response_run_in_order(backend):
    snippets = ["import time\ntime.sleep(0.03)\nseen = []", "1 / 0", *(f"seen.append({n})" for n in range(20)), "seen"]
    model = ScriptedModel([call("code_interpreter", code=code) for code in snippets], "Done.")
    assert Agent(model, [code_interpreter(backend=backend)]).run("Go.").calls[-1].content == str(list(range(20)))


def test_interpreter_does_not_start_mid_stream(start_server):
    events = []
    mid_stream_events = []
    first = build_call_fragment('{"code": "1"}', id="a", name="code_interpreter")
    second = build_call_fragment('{"code": "2"}', 1, id="b", name="code_interpreter")
    server = start_server(
        build_stream(first, second, 0.05, lambda: mid_stream_events.extend(events), finish="tool_calls"),
        build_completion("Ok"),
    )
    for event in Agent(server.model(dialect="native"), [code_interpreter()]).stream("Go."):
        if isinstance(event, CallRunning):
            events.append(event)
    assert (len(mid_stream_events), len(events)) == (0, 2)


def test_interpreter_long_output_keeps_both_ends(backend):
    interpreter = code_interpreter(backend=backend, max_output=100)
    printed, value, error = run_snippets(
        interpreter, "for n in range(9999): print(n)\n'end'", "'ab' * 10**6 + 'end'", "raise ValueError('a' * 10**6)"
    )
    assert printed.content.startswith("0\n1\n") and printed.content.endswith("9998\n'end'")
    assert value.content.endswith("abend'")
    assert all("cut here" in record.content and len(record.content) < 160 for record in (printed, value, error))
    assert "too long" in run_snippets(interpreter, "1\n" * 60_000)[0].content


def test_interpreter_cannot_access_host(backend, tmp_path, monkeypatch, start_server):
    secret = tmp_path / "secret.txt"
    server = start_server("swordfish")
    secret.write_text("swordfish")
    monkeypatch.setenv("TEST_SECRET", "swordfish")
    *attempts, after = run_snippets(
        code_interpreter(backend=backend),
        f"open({str(secret)!r}).read()",
        f"open({__file__!r}).read()",
        f"open({str(secret)!r}, 'w').write('changed')",
        "import os\nos.environ['TEST_SECRET']",
        f"import urllib.request\nurllib.request.urlopen({server.url!r}).read()",
        "6 * 7",
    )
    assert [(record.status, "swordfish" in record.content) for record in attempts] == [("error", False)] * 5
    assert (secret.read_text(), server.received, after.content) == ("swordfish", [], "42")


@pytest.mark.parametrize(
    "options",
    [
        {"tools": [tool(lambda: 1, name="write")]},
        {"tools": [tool(lambda: 1, name="asks", effect="read", approval=True)]},
        {"backend": "host"},
        {"timeout": None},
        {"timeout": float("inf")},
        {"memory_mb": 0},
    ],
)
def test_interpreter_invalid_option_raises_config_error(options):
    with pytest.raises(ConfigError):
        code_interpreter(**options)


def test_interpreter_example_prints_172_months():
    example = Path(__file__).parents[3] / "examples" / "interpreter.py"
    process = subprocess.run([sys.executable, example, "savings"], capture_output=True, text=True, check=True)
    assert "172 months, 14.33 years" in process.stdout
    assert not process.stderr


def test_interpreter_output_counts_as_model_text():
    assert code_interpreter().trust == "model"
