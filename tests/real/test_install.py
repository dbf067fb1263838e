"""The package as users get it: built, installed elsewhere, and run away from the checkout."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.loopback import build_completion, build_tool_call

pytestmark = pytest.mark.real
ROOT = Path(__file__).parents[2]


def run_command(*command, cwd):
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=900, check=False)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_package_runs_the_demo(source, start_server, tmp_path):
    run_command(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    pip = tmp_path / "env/bin/pip"
    callwright = tmp_path / "env/bin/callwright"
    target = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run_command(pip, "wheel", "--no-deps", ROOT, cwd=tmp_path)
        (target,) = tmp_path.glob("*.whl")
    installed = run_command(pip, "install", target, cwd=tmp_path)
    assert installed.returncode == 0, installed.stderr

    order = build_tool_call("place_order", {"user": "Jan Nowak", "products": ["Margherita"]})
    quote = build_tool_call("calculate_bucks", {"tier": "bronze", "points": 8})
    server = start_server(
        build_completion(calls=[order]),
        build_completion("Ordered."),
        build_completion(calls=[quote]),
        build_completion("$8.00."),
    )
    demo = run_command(callwright, "demo", "--model", "m", "--base-url", server.url, cwd=tmp_path)
    assert (demo.returncode, demo.stdout.splitlines()[-1]) == (0, "$8.00.")

    without_extra = run_command(callwright, "demo", cwd=tmp_path)
    assert without_extra.returncode == 2
    assert "pip install 'callwright[local]'" in without_extra.stderr
    assert "Traceback" not in without_extra.stderr


def test_readme_example_local_model_prints_the_credit(tmp_path):
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"), re.DOTALL)[1]
    process = run_command(sys.executable, "-c", example, cwd=tmp_path)
    assert "$8.00" in process.stdout, process.stderr
