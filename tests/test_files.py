"""`File`, in prompts, histories and results."""

import base64
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from callwright import Agent, File, from_openai, to_openai, tool
from callwright.errors import ConfigError
from callwright.files import MAX_FILE_BYTES
from callwright.testing import ScriptedModel, call
from tests.support.turns import run_script

PHOTO = File(b"\x89PNG photo", "image/png")
INVOICE = File(b"%PDF-1.7", "application/pdf", "invoice.pdf")


def test_from_path_labels_file_by_content(tmp_path):
    path = tmp_path / "Photo.JPG"
    path.write_bytes(PHOTO.data)
    assert (File.from_path(path).media_type, File.from_path(path).name) == ("image/png", "Photo.JPG")


@pytest.mark.parametrize(
    ("create_file", "expected_text"),
    [
        (lambda: File("photo.png", "image/png"), "from_path"),
        (lambda: File(b"a,b", "text/csv"), "text/csv"),
        (lambda: File(bytes(MAX_FILE_BYTES + 1), "image/png"), "20 MiB"),
        (lambda: File.from_path("missing.png"), "missing.png"),
        (lambda: File.from_url("file:///etc/passwd"), "must start with"),
        (lambda: File.from_url("data:image/png;base64,?"), "base64"),
        (lambda: Agent(ScriptedModel()).run([PHOTO] * 21), "maximum is 20"),
    ],
)
def test_invalid_file_raises_config_error(create_file, expected_text):
    with pytest.raises(ConfigError, match=expected_text):
        create_file()


def test_prompt_files_survive_json_and_openai_format():
    messages = Agent(ScriptedModel("A dent.")).run(["What is broken?", PHOTO, INVOICE]).messages
    assert messages[0].files == (PHOTO, INVOICE)
    assert from_openai(json.loads(json.dumps(messages))) == from_openai(to_openai(messages)) == messages


@pytest.mark.parametrize("value", [PHOTO, ["The scan:", PHOTO], {"scans": [{"image": PHOTO}]}])
def test_result_file_is_attached_and_not_sent_as_text(value):
    result = run_script([tool(lambda: value, name="scan")], call("scan"))
    assert result.calls[0].files == result.messages[2].files == (PHOTO,)
    assert PHOTO.base64 not in result.calls[0].content
    assert to_openai(result.messages)[3]["content"][1]["image_url"]["url"] == PHOTO.to_url()


@given(st.binary(min_size=1, max_size=64), st.sampled_from(["chat", "responses", "messages"]))
def test_image_part_of_any_protocol_keeps_its_bytes(data, protocol):
    encoded = base64.b64encode(data).decode()
    part = {
        "chat": {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{encoded}"}},
        "responses": {"type": "input_image", "image_url": f"data:image/png;base64,{encoded}"},
        "messages": {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": encoded}},
    }[protocol]
    assert from_openai([{"role": "user", "content": [part]}])[0].files[0].data == data
