import pytest

from callwright import ToolError, tool
from tests.support.tools import run_call


@pytest.mark.parametrize(
    ("options", "is_write", "is_declared_write"),
    [
        ({}, True, False),
        ({"effect": "read", "approval": True}, False, False),
        ({"effect": "idempotent"}, True, True),
        ({"approval": True}, True, True),
    ],
)
def test_tool_options_determine_write_flags_of_cached_spec(options, is_write, is_declared_write):
    def send(): ...

    tool(send)
    for declared_tool in (tool(send, **options), tool(tool(send), **options)):
        assert declared_tool.is_write == declared_tool.spec.is_write == is_write
        assert declared_tool.is_declared_write == declared_tool.spec.is_declared_write == is_declared_write


@pytest.mark.parametrize(("error", "status"), [(None, "ok"), (ToolError("No."), "error"), (OSError(), "unknown")])
def test_tool_returned_generator_runs_as_part_of_the_call(error, status):
    sent = []

    def iter_receipts():
        sent.append("message")
        yield "receipt"
        if error:
            raise error

    record = run_call(tool(lambda: iter_receipts(), name="send"))
    assert (record.status, sent) == (status, ["message"])
    assert (record.result == ["receipt"]) == (status == "ok")
