"""A tiny generated model in place of the download."""

import json

import numpy as np
import pytest

from callwright.models.local import server

WIDTH = 64

CONFIG = {
    "hidden_size": WIDTH,
    "intermediate_size": WIDTH,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "max_position_embeddings": 8192,
    "rms_norm_eps": 1e-5,
    "rope_theta": 10000,
    "vocab_size": 259,
    "bos_token_id": 257,
    "eos_token_id": 258,
    "pad_token_id": 258,
}


def write_source_files(directory):
    """Write the source files of a one-layer Llama. Row i of each matrix is filled with i / 256."""
    matrices = [f"self_attn.{part}_proj" for part in "qkvo"] + [f"mlp.{part}_proj" for part in ("gate", "up", "down")]
    shapes = {"embed_tokens": (259, WIDTH), "norm": (WIDTH,)}
    shapes |= {f"layers.0.{name}": (WIDTH, WIDTH) for name in matrices}
    shapes |= {f"layers.0.{name}_layernorm": (WIDTH,) for name in ("input", "post_attention")}
    header = {"__metadata__": {}}
    data = b""
    for name, shape in shapes.items():
        values = (np.indices(shape)[0] / 256).astype(np.float32)
        bfloat16_data = (values.view(np.uint32) >> 16).astype(np.uint16).tobytes()
        offsets = [len(data), len(data) + len(bfloat16_data)]
        header[f"model.{name}.weight"] = {"dtype": "BF16", "shape": shape, "data_offsets": offsets}
        data += bfloat16_data
    encoded = json.dumps(header).encode()
    (directory / "model.safetensors").write_bytes(len(encoded).to_bytes(8, "little") + encoded + data)
    special = ["<|im_start|>", "<|im_end|>"]
    tokens = [*map(chr, [*range(33, 127), *range(161, 173), *range(174, 324)]), "ab", *special]
    tokenizer = {
        "model": {"vocab": {token: index for index, token in enumerate(tokens)}, "merges": ["a b"]},
        "added_tokens": [{"content": token, "special": True} for token in special],
    }
    template = {"chat_template": "{% for m in messages %}{{ m.content }}{% endfor %}"}
    for name, content in {"config": CONFIG, "tokenizer": tokenizer, "tokenizer_config": template}.items():
        (directory / f"{name}.json").write_text(json.dumps(content))


@pytest.fixture
def downloads(tmp_path, monkeypatch):
    """Replaces the Hub client, and lists the downloaded files."""
    downloaded_files = []
    write_source_files(tmp_path)

    def download_file(repo, file):
        downloaded_files.append((repo, file))
        if not (tmp_path / file).exists():
            raise OSError("404 Client Error.\nA long explanation.")
        return str(tmp_path / file)

    monkeypatch.setenv("CALLWRIGHT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("CALLWRIGHT_THREADS", "1")
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download_file)
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr(server, "_servers_by_path", {})
    return downloaded_files
