"""The models that benchmarks run: SmolLM2 on a CPU, random ones of Qwen3's shapes on a GPU.

A bare GPU node has no downloads, and speed depends on a model's shape, not on its weights.
"""

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, Qwen3Config

from probcoupling.models.hardware import choose_hardware
from probcoupling.models.tiny import train_tokenizer

HARDWARE = choose_hardware(precision="auto" if torch.cuda.is_available() else "float32")
"""Both sides of a comparison run on this."""
CPU_MODELS = ("HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolLM2-360M-Instruct")
SHAPES = {
    "random Qwen3-0.6B": {
        "hidden_size": 1024,
        "intermediate_size": 3072,
        "num_hidden_layers": 28,
        "num_attention_heads": 16,
        "tie_word_embeddings": True,
    },
    "random Qwen3-8B": {
        "hidden_size": 4096,
        "intermediate_size": 12288,
        "num_hidden_layers": 36,
        "num_attention_heads": 32,
        "tie_word_embeddings": False,
    },
}


def model_names() -> tuple[str, ...]:
    return tuple(SHAPES) if torch.cuda.is_available() else CPU_MODELS


def build_model(name: str, *, dtype=None, device=None):
    """A model of `model_names()`, with the same weights at every call on one kind of device."""
    dtype, device = dtype or HARDWARE.dtype, device or HARDWARE.place()
    if name not in SHAPES:
        return AutoModelForCausalLM.from_pretrained(
            name, dtype=dtype, device_map=device, use_kernels=False
        )
    config = Qwen3Config(
        vocab_size=151936,
        num_key_value_heads=8,
        head_dim=128,
        max_position_embeddings=40960,
        rope_parameters={"rope_type": "default", "rope_theta": 1e6},
        **SHAPES[name],
    )
    torch.manual_seed(0)
    with torch.device(device):
        return AutoModelForCausalLM.from_config(config, dtype=dtype).eval()


def build_tokenizer(name: str, texts):
    """The model's tokenizer. A random model gets one fitted to `texts`: about a token a word."""
    if name in SHAPES:
        return train_tokenizer("qwen3", texts, 8192)
    return AutoTokenizer.from_pretrained(name)
