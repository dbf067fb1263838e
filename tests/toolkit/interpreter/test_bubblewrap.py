import sys

import pytest

from callwright.errors import ConfigError
from callwright.toolkit import code_interpreter
from tests.support.interpreter_runs import run_snippets


def test_bubblewrap_unavailable_raises_config_error(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ConfigError, match="install bubblewrap"):
        code_interpreter(backend="cpython")
    if sys.platform == "linux":
        (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2\nexit 1")
        (tmp_path / "bwrap").chmod(0o755)
        with pytest.raises(ConfigError, match="No permissions to create new namespace"):
            code_interpreter(backend="cpython")


@pytest.mark.real
def test_bubblewrap_runs_full_python_under_limits():
    expected = {
        "from fractions import Fraction\ndef g(): yield Fraction(1, 3)\nsum(g()) * 2": "Fraction(2, 3)",
        "import numpy\nint(numpy.arange(5) @ numpy.arange(5))": "30",
        "import concurrent.futures as f\nlist(f.ThreadPoolExecutor(4).map(abs, [-1, -2]))": "[1, 2]",
        "open('notes', 'w').write('abc'), open('/tmp/notes').read()": "(3, 'abc')",
        "import sys\nprint('bye')\nsys.exit()": "bye",
        "input()": "EOFError",
        "import os\nos.fork()": "PermissionError",
        "import subprocess\nsubprocess.run([sys.executable, '-V'])": "PermissionError",
        "open('/new', 'w')": "Read-only file system",
        "os.statvfs(os.__file__).f_flag & os.ST_RDONLY": "1",
        "open('big', 'wb').write(bytes(10**8))": "No space left",
        "import threading, time\nwhile True: threading.Thread(target=time.sleep, args=[60]).start()": "new thread",
        "os._exit(1)": "stopped unexpectedly",
        "6 * 7": "42",
    }
    for record, text in zip(
        run_snippets(code_interpreter(backend="cpython"), *expected), expected.values(), strict=True
    ):
        assert text in record.content


@pytest.mark.real
@pytest.mark.parametrize("ending", ["exit()", "import sys\nsys.exit(0)"])
def test_bubblewrap_exit_with_status_zero_succeeds(ending):
    (record,) = run_snippets(code_interpreter(backend="cpython"), f"print(1)\n{ending}")
    assert (record.status, record.content) == ("ok", "1")
