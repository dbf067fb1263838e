import json

import pytest

from callwright.cli import COMMANDS
from tests.support.command_line import invoke_cli
from tests.support.loopback import ScriptedResponse, build_completion, build_tool_call

TOOLS_SOURCE = '''
from os.path import join
from elsewhere import imported
from callwright import tool

INSTRUCTIONS = "Be brief."

def shout(text: str):
    """Shout."""
    print("debugging")
    return text.upper() + "\\x1b[2J"

@tool(approval=True)
def pay(): return "paid"

def _private(): ...
def main(): ...
'''


@pytest.fixture
def tools_path(tmp_path):
    (tmp_path / "elsewhere.py").write_text("from callwright import tool\n@tool\ndef imported(): ...")
    (tmp_path / "tools.py").write_text(TOOLS_SOURCE, encoding="utf-8-sig", newline="\r\n")
    return str(tmp_path / "tools.py")


def start_shout_server(start_server):
    return start_server(
        build_completion(calls=[build_tool_call("shout", {"text": "hi"})]), build_completion("HI\x1b]0;title\x07")
    )


@pytest.mark.parametrize("name", COMMANDS)
def test_help_lists_each_command(name):
    assert name in invoke_cli("--help").output
    assert invoke_cli(name, "--help").exit_code == 0


def test_schema_lists_only_own_public_functions(tools_path):
    assert [entry["function"]["name"] for entry in json.loads(invoke_cli("schema", tools_path).stdout)] == [
        "shout",
        "pay",
    ]


def test_run_prints_calls_and_escapes_control_characters(start_server, tools_path):
    server = start_shout_server(start_server)
    result = invoke_cli("run", tools_path, "Shout hi", server=server)
    assert result.exit_code == 0
    assert 'shout(text="hi")' in result.stderr
    assert result.stdout.endswith("HI\\x1b]0;title\\x07\n")
    assert "\x1b" not in result.output
    assert server.bodies[0]["messages"][0] == {"role": "system", "content": "Be brief."}


def test_run_json_prints_result(start_server, tools_path):
    output = json.loads(
        invoke_cli("run", tools_path, "Shout hi", "--json", server=start_shout_server(start_server)).stdout
    )
    assert (output["calls"][0]["arguments"], output["usage"]["requests"]) == ({"text": "hi"}, 2)


@pytest.mark.parametrize(("answer", "expected_result"), [("y", "paid"), ("n", "denied")])
def test_chat_prompts_for_approval_and_keeps_history(start_server, tools_path, answer, expected_result):
    server = start_server(build_completion(calls=[build_tool_call("pay", {})]), build_completion("Fine."))
    result = invoke_cli("chat", tools_path, server=server, input=f"Pay\n{answer}\n\nThanks\n")
    assert result.stdout == "Fine.\nFine.\n"
    assert expected_result in server.bodies[-1]["messages"][3]["content"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "no file"),
        ("def f(:", "line 1"),
        ("\nimport absent", "line 2"),
        ("x = 1", "no tools"),
        ("def f(*a): 1", "*a"),
    ],
)
def test_schema_invalid_tools_file_gives_usage_error(tmp_path, source, message):
    if source:
        (tmp_path / "t.py").write_text(source)
    result = invoke_cli("schema", tmp_path / "t.py")
    assert (result.exit_code, message in result.stderr) == (2, True)


def test_run_exit_code_identifies_failure_kind(start_server, tools_path):
    looping_server = start_server(build_completion(calls=[build_tool_call("shout", {"text": "hi"})]))
    assert invoke_cli("run", tools_path, "Hi", "--model", "gpt").exit_code == 2
    assert (
        invoke_cli("run", tools_path, "Hi", server=start_server(ScriptedResponse({"error": "no"}, 401))).exit_code == 3
    )
    assert invoke_cli("run", tools_path, "Hi", "--max-steps", 1, server=looping_server).exit_code == 4


@pytest.mark.parametrize("command_line", [("run", "Go"), ("chat",)])
def test_run_and_piped_chat_have_same_exit_codes(start_server, tmp_path, command_line):
    path = tmp_path / "failing.py"
    path.write_text("def order(): 1 / 0")
    ordering_server = start_server(build_completion(calls=[build_tool_call("order", {})]), build_completion("Hm."))
    servers = start_server(ScriptedResponse({"error": "no"}, status=401)), ordering_server
    assert [
        invoke_cli(command_line[0], path, *command_line[1:], server=server, input="Go\n").exit_code
        for server in servers
    ] == [3, 4]


def test_demo_exit_code_reflects_order(start_server):
    order = build_tool_call("place_order", {"user": "Jan Nowak", "products": ["Margherita"]})
    quote = build_tool_call("calculate_bucks", {"tier": "bronze", "points": 8})
    server = start_server(
        build_completion(calls=[order]),
        build_completion("Ordered."),
        build_completion(calls=[quote]),
        build_completion("$8.00."),
    )
    result = invoke_cli("demo", server=server)
    assert (result.exit_code, result.stdout.splitlines()[-1]) == (0, "$8.00.")
    assert invoke_cli("demo", server=start_server(build_completion("No."))).exit_code == 1


def test_run_file_option_attaches_image(start_server, tools_path, tmp_path):
    (tmp_path / "photo.png").write_bytes(b"\x89PNG photo")
    server = start_server(build_completion("A teapot."))
    result = invoke_cli("run", tools_path, "What is this?", "--file", tmp_path / "photo.png", server=server)
    text_part, image_part = server.bodies[0]["messages"][-1]["content"]
    assert (result.exit_code, text_part["text"]) == (0, "What is this?")
    assert image_part["image_url"]["url"].startswith("data:image/png;base64,")


def test_run_file_option_missing_file_is_explained(tools_path, tmp_path):
    result = invoke_cli("run", tools_path, "What is this?", "--file", tmp_path / "missing.png")
    assert (result.exit_code, "cannot be read" in result.output) == (2, True)


def test_tools_file_instructions_of_wrong_type_are_rejected(tmp_path):
    (tmp_path / "listed.py").write_text('INSTRUCTIONS = "Be brief.", "Be kind."\ndef greet(): ...')
    assert "INSTRUCTIONS must be a string, got tuple" in invoke_cli("schema", tmp_path / "listed.py").output
