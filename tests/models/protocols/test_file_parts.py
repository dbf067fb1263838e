"""Images and PDFs in prompts, notes and results, on each protocol."""

import json

import pytest

from callwright.dialects import get_dialect
from callwright.errors import ConfigError
from callwright.files import File
from callwright.messages import Call, Message
from callwright.models.protocols.registry import create_encoder
from callwright.models.providers import PROVIDERS
from callwright.models.types import ModelRequest
from tests.support.request_validators import (
    create_chat_validator,
    validate_anthropic_request,
    validate_responses_request,
)

PHOTO = File(b"\x89PNG photo", "image/png")
LABEL = File(b"\xff\xd8\xff label", "image/jpeg")
INVOICE = File(b"%PDF invoice", "application/pdf", "invoice.pdf")
REMOTE_PHOTO = File.from_url("https://example.test/photo.png")
REMOTE_PDF = File.from_url("https://example.test/invoice.pdf", "application/pdf")
validate_chat_request = create_chat_validator("openai")
# The arguments of `create_test_encoder`, the body's field for the history, and the validator.
REQUEST_FORMS = {
    "chat": ({"api": "chat"}, "messages", validate_chat_request),
    "legacy": ({"api": "chat", "uses_legacy_functions": True}, "messages", validate_chat_request),
    "prompted": ({"api": "chat", "dialect": get_dialect("hermes")}, "messages", validate_chat_request),
    "responses": ({"api": "responses"}, "input", validate_responses_request),
    "anthropic": ({"api": "anthropic", "provider": "anthropic"}, "messages", validate_anthropic_request),
}


def create_test_encoder(api, provider="openai", **options):
    return create_encoder(api, PROVIDERS[provider], "m", **options)


def encode_messages(messages, **options):
    return json.loads(create_test_encoder(**options).encode_request(ModelRequest("", messages)))


def build_history():
    return [
        Message("user", "What is broken?", files=[PHOTO]),
        Message("assistant", calls=[Call("call_1", "get_invoice"), Call("call_2", "get_time")]),
        Message("tool", "", files=[INVOICE], call_id="call_1", name="get_invoice", status="ok", state={"private": 1}),
        Message("tool", "Noon.", call_id="call_2", name="get_time", status="ok"),
        Message("assistant", "The lid."),
        Message("user", "Approved.", files=[LABEL], call_id="private", status="note", state={"private": 1}),
    ]


@pytest.mark.parametrize("form", REQUEST_FORMS)
def test_encode_request_sends_each_file_once_and_no_runtime_state(form):
    options, _, validate_request = REQUEST_FORMS[form]
    data = create_test_encoder(**options).encode_request(ModelRequest("Be brief.", build_history()))
    validate_request(json.loads(data))
    offsets = [data.index(file.base64.encode()) for file in (PHOTO, INVOICE, LABEL)]
    assert offsets[0] < offsets[1] < data.index(b"The lid.") < offsets[2]
    assert [data.count(file.base64.encode()) for file in (PHOTO, INVOICE, LABEL)] == [1, 1, 1]
    assert b"private" not in data


@pytest.mark.parametrize("form", REQUEST_FORMS)
def test_encode_request_growing_history_keeps_prefix_and_encodings(form, monkeypatch):
    options, field, _ = REQUEST_FORMS[form]
    encoder = create_test_encoder(**options)
    history = build_history()
    request = ModelRequest("Be brief.", history[:1])
    sent_items = []
    for end in (1, 4, 6):
        request.messages += history[len(request.messages) : end]
        items = json.loads(encoder.encode_request(request))[field]
        assert items[: len(sent_items)] == sent_items
        sent_items = items
    monkeypatch.delattr(File, "from_dict")  # a second encoding would read the files again
    assert json.loads(encoder.encode_request(ModelRequest("Be brief.", history)))[field] == sent_items


def test_chat_result_files_follow_all_results_with_label():
    messages = encode_messages(build_history(), api="chat")["messages"]
    assert [message["role"] for message in messages[:5]] == ["user", "assistant", "tool", "tool", "user"]
    assert messages[0]["content"][1] == {"type": "image_url", "image_url": {"url": PHOTO.to_url()}}
    assert messages[4]["content"] == [
        {"type": "text", "text": "From the result of get_invoice (call call_1), not from the user:"},
        {"type": "file", "file": {"filename": "invoice.pdf", "file_data": INVOICE.to_url()}},
    ]


def test_result_files_stay_inside_result_where_supported():
    output = encode_messages(build_history(), api="responses")["input"][3]["output"]
    assert output == [{"type": "input_file", "filename": "invoice.pdf", "file_data": INVOICE.to_url()}]
    result = encode_messages(build_history(), api="anthropic")["messages"][2]["content"][0]
    source = {"type": "base64", "media_type": "application/pdf", "data": INVOICE.base64}
    assert result["content"] == [{"type": "document", "source": source}]


@pytest.mark.parametrize("form", ["responses", "anthropic"])
def test_encode_request_passes_file_urls(form):
    options, field, validate_request = REQUEST_FORMS[form]
    body = encode_messages([Message("user", files=[REMOTE_PHOTO, REMOTE_PDF])], **options)
    validate_request(body)
    image, document = body[field][0]["content"]
    assert REMOTE_PHOTO.url in str(image) and REMOTE_PDF.url in str(document)


def test_chat_pdf_uses_provider_part_type():
    body = encode_messages([Message("user", files=[REMOTE_PDF])], api="chat", provider="mistral")
    assert body["messages"][0]["content"] == [{"type": "document_url", "document_url": REMOTE_PDF.url}]


@pytest.mark.parametrize(
    ("options", "role", "file", "expected_text"),
    [
        ({"api": "chat"}, "user", REMOTE_PDF, "PDF by URL"),
        ({"api": "chat", "dialect": get_dialect("hermes")}, "user", REMOTE_PDF, "PDF by URL"),
        ({"api": "chat", "provider": "groq"}, "user", INVOICE, "groq does not take a PDF"),
        ({"api": "chat", "provider": "ollama"}, "user", REMOTE_PHOTO, "image by URL"),
        ({"api": "completions", "dialect": get_dialect("hermes")}, "user", PHOTO, "only text"),
        ({"api": "responses"}, "assistant", PHOTO, "role 'assistant'"),
    ],
)
def test_encode_request_unsupported_file_raises(options, role, file, expected_text):
    with pytest.raises(ConfigError, match=expected_text):
        encode_messages([Message(role, "Look.", files=[file])], **options)
