"""Fetches SmolLM2 from huggingface.co, and rewrites it in the one-file format that llama.cpp reads."""

import json
from pathlib import Path

import numpy as np

from tests.services.common import ServiceError

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def convert(target):
    import gguf  # here, so that tests without services do not wait for it

    config = json.loads(_fetch("config.json").read_bytes())
    writer = gguf.GGUFWriter(target, gguf.MODEL_ARCH_NAMES[gguf.MODEL_ARCH.LLAMA])
    _describe_network(writer, config)
    _describe_tokenizer(writer, config, gguf.TokenType)
    renamed = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    eight_bits = gguf.GGMLQuantizationType.Q8_0
    for name, weights in _tensors(_fetch("model.safetensors")):
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            weights = weights[_rotary_order(len(weights), _head_size(config))]
        name = renamed.get_name(name.removesuffix(".weight")) + ".weight"
        if weights.ndim == 2:
            writer.add_tensor(name, gguf.quantize(weights, eight_bits), raw_dtype=eight_bits)
        else:
            writer.add_tensor(name, weights)
    for write in (writer.write_header_to_file, writer.write_kv_data_to_file, writer.write_tensors_to_file):
        write()
    writer.close()


def _fetch(name):
    import huggingface_hub

    try:
        return Path(huggingface_hub.hf_hub_download(MODEL, name))
    except Exception as error:  # the hub raises its own errors, its HTTP client's and the system's
        raise ServiceError(f"{name} of {MODEL} could not be downloaded: {error}") from error


def _head_size(config):
    return config["hidden_size"] // config["num_attention_heads"]


def _describe_network(writer, config):
    for setting, key in {
        "block_count": "num_hidden_layers",
        "context_length": "max_position_embeddings",
        "embedding_length": "hidden_size",
        "feed_forward_length": "intermediate_size",
        "head_count": "num_attention_heads",
        "head_count_kv": "num_key_value_heads",
        "layer_norm_rms_eps": "rms_norm_eps",
        "rope_freq_base": "rope_theta",
    }.items():
        getattr(writer, f"add_{setting}")(config[key])
    writer.add_rope_dimension_count(_head_size(config))


def _describe_tokenizer(writer, config, kinds):
    tokenizer = json.loads(_fetch("tokenizer.json").read_bytes())
    by_number = {number: token for token, number in tokenizer["model"]["vocab"].items()}
    controls = {token["id"] for token in tokenizer["added_tokens"]}
    numbers = range(config["vocab_size"])
    writer.add_tokenizer_model("gpt2")  # llama.cpp's name for byte-pair encoding
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([by_number[number] for number in numbers])
    writer.add_token_types([kinds.CONTROL if number in controls else kinds.NORMAL for number in numbers])
    writer.add_token_merges([" ".join(pair) if type(pair) is list else pair for pair in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(json.loads(_fetch("tokenizer_config.json").read_bytes())["chat_template"])


def _tensors(file):
    """A safetensors file is the length of a JSON table, the table, and the data. numpy has no bfloat16."""
    with open(file, "rb") as stream:
        table = json.loads(stream.read(int.from_bytes(stream.read(8), "little")))
        data = stream.tell()
    for name, about in table.items():
        if name == "__metadata__":
            continue
        if about["dtype"] != "BF16":
            raise ServiceError(f"{name} of {MODEL} is {about['dtype']}, and only BF16 is converted.")
        # A bfloat16 is the upper half of a float32.
        halves = np.zeros((*about["shape"], 2), "<u2")
        upper = np.memmap(file, "<u2", "r", data + about["data_offsets"][0], tuple(about["shape"]))
        halves[..., 1] = upper
        yield name, halves.view("<f4")[..., 0]


def _rotary_order(rows, head_size):
    """Within a head, the hub's models rotate row i with row i + half, and llama.cpp rotates neighbours."""
    half = head_size // 2
    return [head + i + offset for head in range(0, rows, head_size) for i in range(half) for offset in (0, half)]
