"""A tiny random model with the architecture of a real one, on which code can be checked quickly."""

import copy
from typing import Any

import torch
from transformers import AutoModelForCausalLM, PreTrainedConfig, PreTrainedModel

from probcoupling.errors import InputError, require
from probcoupling.models.loading import with_soft_caps

VOCABULARY = 512
MOST_PARAMETERS = 20_000_000

# The small size, and the names that configurations have for it.
_SIZES = {
    128: "mamba_d_ssm",
    64: """hidden_size d_model n_embd n_embed dim embed_dim emb_dim embedding_size embedding_dim
        word_embed_proj_dim attention_hidden_size lru_width input_embedding_size
        output_embedding_size block_dim conv_dim""",
    96: """intermediate_size intermediate_size_mlp ffn_dim ffn_hidden_size n_inner d_ff dff d_inner
        decoder_ffn_dim encoder_ffn_dim dense_intermediate_size prefix_dense_intermediate_size
        dim_ff block_ff_dim""",
    32: """moe_intermediate_size shared_expert_intermediate_size shared_intermediate_size
        moe_shared_expert_intermediate_size expert_ffn_hidden_size expert_intermediate_size
        q_lora_rank kv_lora_rank""",
    16: """head_dim global_head_dim swa_head_dim attention_head_dim kv_channels d_head dim_head
        v_head_dim swa_v_head_dim qk_head_dim linear_key_head_dim linear_value_head_dim
        linear_head_dim index_head_dim mamba_d_head mamba_head_dim mamba_d_state state_size
        ssm_state_size sliding_window attention_chunk_size attention_window_size window_size
        mamba_chunk_size chunk_size""",
    8: """qk_rope_head_dim qk_nope_head_dim rotary_dim hidden_size_per_layer_input laurel_rank
        mamba_n_heads mamba_num_heads n_mamba_heads""",
    4: """num_attention_heads n_head n_heads num_heads attention_heads decoder_attention_heads
        encoder_attention_heads swa_num_attention_heads linear_num_value_heads linear_num_heads
        num_experts num_local_experts n_routed_experts moe_num_experts zero_expert_num""",
    2: """num_experts_per_tok moe_topk moe_k num_experts_per_token top_k_experts
        linear_num_key_heads index_n_heads""",
    1: "n_group topk_group n_shared_experts n_groups mamba_n_groups first_k_dense_replace",
}
_SMALL = {name: size for size, names in _SIZES.items() for name in names.split()}
_LAYERS = ("num_hidden_layers", "num_layers", "n_layer", "n_layers", "decoder_layers", "depth")
_KEY_HEADS = ("num_key_value_heads", "num_global_key_value_heads", "swa_num_key_value_heads")
_NEEDED = ("head_dim", "n_routed_experts", "n_shared_experts", "num_experts_per_tok")
"""Sizes without a default."""
_TOKENS = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 1}


def tiny_twin(config: PreTrainedConfig, **overrides: Any) -> PreTrainedModel:
    """The same weights at every call. `overrides` apply to the part of the model that reads text.

    It keeps each kind of layer that the real model has, and shrinks its windows with it.
    """
    values = _shrunk(config.to_dict())
    (values.get("text_config") or values).update(overrides)
    try:
        small = type(config).from_dict(values)
        with torch.device("meta"):
            shapes = AutoModelForCausalLM.from_config(copy.deepcopy(small))
        size = sum(tensor.numel() for tensor in (*shapes.parameters(), *shapes.buffers()))
        require(size <= MOST_PARAMETERS, f"it would still hold {size:,} numbers")
        with torch.random.fork_rng(devices=[]), torch.no_grad():
            torch.default_generator.manual_seed(0)
            model = AutoModelForCausalLM.from_config(small, dtype=torch.float32).eval()
            logits = model(input_ids=torch.tensor([[3, 4, 5]]), use_cache=False).logits
        require(logits.isfinite().all(), "its logits are not finite")
    except Exception as error:  # an architecture may object to these sizes in any way
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"No tiny model of type {config.model_type} can be built: {cause}"
        ) from error
    return with_soft_caps(model)


def _shrunk(values: dict[str, Any]) -> dict[str, Any]:
    small = {
        name: _shrunk(value) if name.endswith("_config") and isinstance(value, dict) else value
        for name, value in values.items()
        if name not in ("quantization_config", "dtype", "auto_map")
    }
    numbers = {name: value for name, value in values.items() if type(value) is int and value > 0}
    small |= {name: min(value, _SMALL[name]) for name, value in numbers.items() if name in _SMALL}
    small |= {name: VOCABULARY for name in numbers if name.startswith("vocab_size")}
    small |= {name: token for name, token in _TOKENS.items() if values.get(name) is not None}
    for name in numbers.keys() & _KEY_HEADS:
        small[name] = 4 if values[name] == values.get("num_attention_heads") else 2
    if "qk_rope_head_dim" in numbers and values.get("head_dim") == values["qk_rope_head_dim"]:
        small["head_dim"] = small["qk_rope_head_dim"]
    small |= {name: _SMALL[name] for name in _NEEDED if values.get(name, 0) is None}
    if values.get("model_type") == "mamba2":
        small["num_heads"] = values["expand"] * 4
    if "initializer_range" in values:
        small["initializer_range"] = 0.2  # at the usual 0.02 every prompt gets the same answer
    for name in numbers.keys() & _LAYERS:
        small |= _first_layers(values, name)
    if "encoder_layers" in numbers:
        small["encoder_layers"] = 2
    return small


def _first_layers(values: dict[str, Any], name: str) -> dict[str, Any]:
    """The fewest first layers among which every kind occurs, but from two to eight."""
    count = values[name]
    lists = {k: v for k, v in values.items() if isinstance(v, list) and len(v) == count > 2}
    needed = [per_layer.index(kind) + 1 for per_layer in lists.values() for kind in per_layer]
    kept = min(count, 8, max([2, *needed]))
    small = {name: kept} | {
        key: [min(size, _SMALL[key]) for size in per_layer[:kept]]
        if key in _SMALL
        else per_layer[:kept]
        for key, per_layer in lists.items()
    }
    if own := values.get("per_layer_config"):
        small["per_layer_config"] = {k: _shrunk(v) for k, v in own.items() if int(k) < kept}
    return small | ({"num_kv_shared_layers": 0} if values.get("num_kv_shared_layers") else {})
