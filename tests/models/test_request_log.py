"""The DEBUG log of requests."""

import base64
import json
import logging

import pytest

from callwright import Agent
from callwright.models.request_log import log_request
from callwright.testing import ScriptedModel
from tests.support.loopback import build_completion

CONTENT = base64.b64encode(bytes(range(256))).decode()


def test_log_request_has_body_without_key(start_server, caplog):
    caplog.set_level(logging.DEBUG, "callwright")
    server = start_server(build_completion("Done."))
    Agent(server.model(api_key="secret-key", base_url=f"{server.url}?code=secret-code")).run("Is secret-key mine?")
    assert "custom:test-model" in caplog.text
    assert "Is [key] mine?" in caplog.text
    assert "secret" not in caplog.text


@pytest.mark.parametrize("part", [{"url": f"data:image/png;base64,{CONTENT}"}, {"type": "base64", "data": CONTENT}])
def test_log_request_omits_file_content(caplog, part):
    caplog.set_level(logging.DEBUG, "callwright")
    log_request("custom:m", ScriptedModel().endpoint, json.dumps(part, separators=(",", ":")).encode())
    assert caplog.messages[0].endswith(f'[{len(CONTENT)} characters]"}}')
    assert CONTENT[:12] not in caplog.text
