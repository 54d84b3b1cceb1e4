"""From safetensors to GGUF, for models built like SmolLM2 or Granite 3."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401 (teaches NumPy bfloat16)
import numpy as np
import safetensors

# On a CPU, a model writes as fast as its weights can be read. These, which are half of them, bear 4 bits
# best. With the rest at 4 bits too, it misspells the names that it copies.
COARSE_TENSORS = ("ffn_gate", "ffn_up")
SMALL_MODEL_BYTES = 4 * 10**9  # below this, all keep 8 bits
# By architecture and the steps of its pre-tokenizer, llama.cpp's name for those steps.
PRE_TOKENIZERS = {("llama", "Digits", "ByteLevel"): "smollm", ("granite", "ByteLevel"): "refact"}


def supports(folder: Path) -> bool:
    config = _read(folder / "config.json")
    has_plain_rope = "rope_theta" in config and not config.get("rope_scaling")
    return has_plain_rope and _build(folder) in PRE_TOKENIZERS


def convert(folder: Path, target: Path, progress: Callable[[float], None]) -> None:
    config = _read(folder / "config.json")
    writer = gguf.GGUFWriter(target, config["model_type"])
    is_small = sum(path.stat().st_size for path in folder.glob("*.safetensors")) < SMALL_MODEL_BYTES
    _add_sizes(writer, config)
    if config["model_type"] == "granite":
        _add_scales(writer, config)
    _add_tokenizer(writer, folder, config["vocab_size"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    shards: list[Any] = [
        safetensors.safe_open(path, "numpy") for path in sorted(folder.glob("*.safetensors"))
    ]
    tensors = [(shard, name) for shard in shards for name in shard.keys()]  # noqa: SIM118 (not a dict)
    for done, (shard, name) in enumerate(tensors):
        progress(done / len(tensors))
        tensor = shard.get_tensor(name).astype(np.float32)
        if count := heads.get(name.split(".")[-2]):
            # llama.cpp rotates neighbouring rows, where transformers rotates the two halves of a head.
            tensor = tensor.reshape(count, 2, -1, *tensor.shape[1:]).swapaxes(1, 2).reshape(tensor.shape)
        renamed = names.get_name(name, try_suffixes=(".weight", ".bias")) or name
        if tensor.ndim == 1:
            writer.add_tensor(renamed, tensor)
        else:
            is_fine = is_small or renamed.split(".")[-2] not in COARSE_TENSORS
            kind = gguf.GGMLQuantizationType.Q8_0 if is_fine else gguf.GGMLQuantizationType.Q4_0
            writer.add_tensor(renamed, gguf.quantize(tensor, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _read(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _build(folder: Path) -> tuple[str, ...]:
    """The model's architecture, and then the steps of its pre-tokenizer."""
    first = _read(folder / "tokenizer.json").get("pre_tokenizer") or {}
    steps = first.get("pretokenizers", [first])
    return _read(folder / "config.json").get("model_type"), *(step.get("type") for step in steps)


def _add_scales(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_attention_scale(config["attention_multiplier"])
    writer.add_embedding_scale(config["embedding_multiplier"])
    writer.add_residual_scale(config["residual_multiplier"])
    writer.add_logit_scale(config["logits_scaling"])


def _add_sizes(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def _add_tokenizer(writer: gguf.GGUFWriter, folder: Path, size: int) -> None:
    tokenizer = _read(folder / "tokenizer.json")
    added = {token["id"]: token["content"] for token in tokenizer["added_tokens"]}
    tokens = {number: token for token, number in tokenizer["model"]["vocab"].items()} | added
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(PRE_TOKENIZERS[_build(folder)])
    writer.add_token_list([tokens.get(number, f"[PAD{number}]") for number in range(size)])
    writer.add_token_types([kinds.CONTROL if number in added else kinds.NORMAL for number in range(size)])
    special = gguf.SpecialVocab(folder, load_merges=True)  # also the chat template
    special.add_special_token["bos"] = False
    special.add_to_gguf(writer, quiet=True)
