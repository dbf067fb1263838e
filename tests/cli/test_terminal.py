import io

from callwright import Agent
from callwright.cli.terminal import print_events, prompt_for_approval
from callwright.events import CallProgress, Finished, HistoryTrimmed
from callwright.results import CallRecord
from callwright.testing import ScriptedModel


def test_prompt_for_approval_shows_escaped_reason_on_one_line(monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    assert prompt_for_approval(CallRecord("1", "pay", {}, reason="to is from\na review\x1b[2J"))
    assert capsys.readouterr().err == "Approval needed: to is from a review\\x1b[2J\nRun pay()? [y/N] "


def test_print_events_shows_progress_and_trimming(capsys):
    finished = Finished(Agent(ScriptedModel("Done.")).run("Go."))
    print_events([HistoryTrimmed(4), CallProgress("1", "Baking\x07", 0.5), CallProgress("1", "Cooling"), finished])
    assert capsys.readouterr().err.splitlines() == [
        "  … earlier messages left out to fit the context window: 4",
        "  … Baking\\x07 (50%)",
        "  … Cooling",
    ]
