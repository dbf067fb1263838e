import pytest

from callwright.dialects import Dialect, contains_markers, detect_dialect, get_dialect, neutralise, register_dialect
from callwright.dialects.registry import REGISTRY
from callwright.errors import ConfigError
from callwright.messages import Message
from tests.support.scanning import get_valid_calls, scan_all_splits

CUSTOM = Dialect("custom", openers=("@@call",), closers=("@@end",))


@pytest.fixture(autouse=True)
def isolate_registry(monkeypatch):
    monkeypatch.setattr(REGISTRY, "__dict__", {**vars(REGISTRY), "dialects": dict(REGISTRY.dialects)})


@pytest.mark.parametrize(
    ("template", "name"),
    [
        ("", "hermes"),
        ("named SmolLM, trained by Hugging Face<|im_end|>", "smollm2"),
        ("named SmolLM, trained by Hugging Face.\n\n<|im_end|>", "hermes"),
        ("<|start_header_id|>", "llama3-json"),
    ],
)
def test_detect_dialect_template_signature_selects_dialect(template, name):
    assert detect_dialect(template).name == name


def test_get_dialect_unknown_name_lists_valid_names():
    with pytest.raises(ConfigError, match="hermes, qwen-xml"):
        get_dialect("hermez")


def test_register_dialect_duplicate_name_raises():
    with pytest.raises(ConfigError, match="is taken"):
        register_dialect(Dialect("hermes"))


def test_register_dialect_alphanumeric_marker_raises():
    with pytest.raises(ConfigError, match="begin with a symbol, got 'Call:'"):
        register_dialect(Dialect("words", openers=("Call:",)))


def test_register_dialect_new_markers_are_parsed_and_escaped():
    register_dialect(CUSTOM)
    calls, text, _, _ = scan_all_splits('Sure. @@call get_orders {"user": "ada"} @@end')
    assert (get_valid_calls(calls), calls[0].dialect, text) == ([("get_orders", {"user": "ada"})], "custom", "Sure. ")
    assert "@@call" not in neutralise("@@call")


def test_register_dialect_invalidates_memoised_contains_markers():
    message = Message("user", "@@call")
    assert not contains_markers(message)
    register_dialect(CUSTOM)
    assert contains_markers(message)


def test_register_dialect_custom_reader_parses_body():
    def read_body(reader):
        name = reader.value()
        return [(name, {"user": reader.value()})]

    register_dialect(Dialect("custom", openers=("@@call",), closers=("@@end",), read=read_body))
    calls = scan_all_splits('@@call "get_orders" "ada" @@end').calls
    assert get_valid_calls(calls) == [("get_orders", {"user": "ada"})]


def test_start_characters_cover_every_builtin_marker():
    assert set(REGISTRY.start_characters) == REGISTRY.markers.all.start_characters
