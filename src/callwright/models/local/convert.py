"""Convert SmolLM2's published safetensors to an 8-bit GGUF file, with numpy alone."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm  # type: ignore[import-untyped]

SOURCE_FILES = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]


def convert_to_gguf(source: Mapping[str, Path], target: Path, name: str) -> None:
    """Write the model whose SOURCE_FILES are at `source` to `target`."""
    config = _read_json(source["config.json"])
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_name(name)
    _write_network_metadata(writer, config)
    _write_tokenizer_metadata(writer, source, config)
    name_map = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    tensors = list(_iter_bfloat16_tensors(source["model.safetensors"]))
    for key, bfloat16_bits in tqdm(tensors, desc=f"Converting {name} (once)", unit="tensor", disable=None):
        weights = (bfloat16_bits.astype(np.uint32) << 16).view(np.float32)
        if key.endswith("q_proj.weight"):
            weights = _interleave_rotary_halves(weights, config["num_attention_heads"])
        elif key.endswith("k_proj.weight"):
            weights = _interleave_rotary_halves(weights, config["num_key_value_heads"])
        quantization_type = gguf.GGMLQuantizationType.Q8_0 if weights.ndim == 2 else gguf.GGMLQuantizationType.F32
        gguf_name = name_map.get_name(key, try_suffixes=[".weight"]) or key
        writer.add_tensor(gguf_name, gguf.quantize(weights, quantization_type), raw_dtype=quantization_type)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _iter_bfloat16_tensors(path: Path) -> Iterator[tuple[str, NDArray[np.uint16]]]:
    """A safetensors file is the header's length, a JSON header, and the data."""
    data = np.memmap(path, mode="r")
    data_offset = 8 + int.from_bytes(data[:8].tobytes(), "little")
    for key, entry in json.loads(data[8:data_offset].tobytes()).items():
        if key == "__metadata__":
            continue
        if entry["dtype"] != "BF16":
            raise ValueError(f"{key} is stored as {entry['dtype']}, not BF16")
        begin, end = entry["data_offsets"]
        yield key, np.asarray(data[data_offset + begin : data_offset + end]).view(np.uint16).reshape(entry["shape"])


def _interleave_rotary_halves(weights: NDArray[np.float32], head_count: int) -> NDArray[np.float32]:
    """Transformers rotates row i of a head with row i + half; llama.cpp rotates neighbours."""
    return weights.reshape(head_count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)


def _write_network_metadata(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def _write_tokenizer_metadata(writer: gguf.GGUFWriter, source: Mapping[str, Path], config: dict[str, Any]) -> None:
    tokenizer = _read_json(source["tokenizer.json"])
    token_ids = tokenizer["model"]["vocab"]
    tokens = sorted(token_ids, key=token_ids.get)
    special_tokens = {added["content"] for added in tokenizer["added_tokens"] if added["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special_tokens else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_pad_token_id(config["pad_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(_read_json(source["tokenizer_config.json"])["chat_template"])
