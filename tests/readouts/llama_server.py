"""llama.cpp's `llama-server` on loopback, with a Llama-shaped model written as a GGUF file."""

import json
import socket
import subprocess
import time
from contextlib import contextmanager

import requests

from probcoupling.endpoint.settings import Endpoint
from testbed.chat_server import KEY_VARIABLE

TENSORS = {
    "model.embed_tokens": "token_embd",
    "model.norm": "output_norm",
    "input_layernorm": "attn_norm",
    "self_attn.q_proj": "attn_q",
    "self_attn.k_proj": "attn_k",
    "self_attn.v_proj": "attn_v",
    "self_attn.o_proj": "attn_output",
    "post_attention_layernorm": "ffn_norm",
    "mlp.gate_proj": "ffn_gate",
    "mlp.up_proj": "ffn_up",
    "mlp.down_proj": "ffn_down",
}


def write_gguf(model, tokenizer, path):
    """In float32. It serves SmolLM2, whose head is tied to its embedding."""
    import gguf

    config, writer = model.config, gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])

    ids, kinds = range(config.vocab_size), gguf.TokenType
    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    special = tokenizer.added_tokens_decoder
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokenizer.convert_ids_to_tokens(list(ids)))
    writer.add_token_types([kinds.CONTROL if i in special else kinds.NORMAL for i in ids])
    writer.add_token_merges([" ".join(pair) for pair in merges])
    writer.add_bos_token_id(tokenizer.bos_token_id)
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_add_bos_token(False)
    writer.add_chat_template(tokenizer.chat_template)

    for name, weight in model.named_parameters():
        name, values = name.removesuffix(".weight"), weight.detach()
        if name.endswith(("q_proj", "k_proj")):
            # llama.cpp rotates neighbouring channels of a head, and transformers its two halves.
            values = values.unflatten(0, (-1, 2, config.head_dim // 2)).transpose(1, 2)
        block = ""
        if name.startswith("model.layers."):
            layer, name = name.removeprefix("model.layers.").split(".", 1)
            block = f"blk.{layer}."
        writer.add_tensor(f"{block}{TENSORS[name]}.weight", values.reshape(weight.shape).numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@contextmanager
def serve_gguf(path):
    """Yields an `Endpoint` once the model is loaded."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = ["llama-server", "--model", path, "--host", "127.0.0.1", "--port", str(port)]
    command += ["--threads", "1", "--parallel", "1", "--ctx-size", "1024", "--seed", "0"]
    command += ["--cache-type-k", "f32", "--cache-type-v", "f32", "--flash-attn", "off"]
    url, log = f"http://127.0.0.1:{port}", path.with_suffix(".log")
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            while not _is_ready(url):
                assert server.poll() is None, log.read_text()
                time.sleep(0.5)
            yield Endpoint(
                model=path.name, base_url=f"{url}/v1", key_variable=KEY_VARIABLE, concurrency=1
            )
        finally:
            server.terminate()


def _is_ready(url):
    try:
        return requests.get(f"{url}/health", timeout=10).ok
    except requests.ConnectionError:
        return False
