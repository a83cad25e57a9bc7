"""A real llama-server on loopback, for a Llama model with a GPT-2 tokenizer."""

import json
import subprocess
from contextlib import contextmanager, suppress

import gguf
import httpx
from safetensors.torch import load_file

from tests.support.servers import free_port, program, wait_for


def convert(folder, target):
    config, tokenizer = (
        json.loads((folder / name).read_bytes()) for name in ("config.json", "tokenizer.json")
    )
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    out = gguf.GGUFWriter(target, "llama")
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_block_count(config["num_hidden_layers"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(heads["q_proj"])
    out.add_head_count_kv(heads["k_proj"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    out.add_rope_freq_base(config["rope_theta"])
    vocabulary, special = tokenizer["model"]["vocab"], {each["content"] for each in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list(tokens)
    out.add_token_types([gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens])
    out.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    out.add_bos_token_id(config["bos_token_id"])
    out.add_eos_token_id(config["eos_token_id"])
    out.add_add_bos_token(False)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weights in load_file(folder / "model.safetensors").items():
        if count := heads.get(name.split(".")[-2]):  # llama.cpp rotates neighbours, not halves.
            weights = weights.unflatten(0, (count, 2, -1)).transpose(1, 2).flatten(0, 2)
        out.add_tensor(names.get_name(name, try_suffixes=[".weight"]), weights.float().numpy())
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()
    return target


@contextmanager
def llama_server(model, alias, *, context):
    """Run llama-server, and provide its port. `context` is divided between the server's two slots."""
    port = free_port()
    options = ["-m", model, "--alias", alias, "--host", "127.0.0.1", "--port", port, "-np", 2, "-c", context]

    def ready():
        assert server.poll() is None
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/health").is_success

    with subprocess.Popen([program("llama-server"), *map(str, options)], stdout=subprocess.DEVNULL) as server:
        try:
            wait_for(ready, seconds=120)
            yield port
        finally:
            server.kill()
