import pytest
from click.testing import CliRunner

from callwright.cli import main
from callwright.dialects import list_dialect_names


def run_command(*arguments):
    return CliRunner().invoke(main, ["prompt-format", *arguments])


def test_prompt_format_no_arguments_lists_dialects():
    assert [line.split()[0] for line in run_command().output.splitlines()] == list_dialect_names()


@pytest.mark.parametrize("name", list_dialect_names())
def test_prompt_format_dialect_name_prints_sample_call(name):
    result = run_command(name)
    assert result.exit_code == 0
    assert "brave_search" in result.output.partition("\nA call\n")[2]


def test_prompt_format_raw_with_tools_file_prints_only_prompt(tmp_path):
    path = tmp_path / "clock.py"
    path.write_text('INSTRUCTIONS = "Be brief."\ndef now() -> str:\n    "Tell the time."\n')
    output = run_command("mistral", str(path), "--raw", "-m", "Time?").stdout
    assert output.startswith("<s>[SYSTEM_PROMPT]Be brief.[/SYSTEM_PROMPT][AVAILABLE_TOOLS]")
    assert "Tell the time." in output
    assert output.endswith("[/AVAILABLE_TOOLS][INST]Time?[/INST]")


def test_prompt_format_unknown_dialect_lists_valid_names():
    result = run_command("lama")
    assert (result.exit_code, "llama3-json" in result.output) == (2, True)
