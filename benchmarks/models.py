"""The models that benchmarks run: SmolLM2 on a CPU, random ones of Qwen3's shapes on a GPU.

A bare GPU node has no downloads, and speed depends on a model's shape, not on its weights.
"""

import argparse
import os
from collections.abc import Collection, Sequence
from pathlib import Path

import torch
from huggingface_hub import snapshot_download
from transformers import AutoModelForCausalLM, AutoTokenizer, Qwen3Config

from probcoupling.models.hardware import choose_hardware, cpu_has_bfloat16
from probcoupling.models.loading import load_model
from probcoupling.models.lock import Lock
from probcoupling.models.tiny import train_tokenizer

HARDWARE = choose_hardware(precision=os.environ.get("BENCH_PRECISION", "auto"))
"""Both sides of a comparison run on this."""
if (HARDWARE.device, HARDWARE.precision) == ("cpu", "bfloat16") and not cpu_has_bfloat16():
    raise SystemExit("This CPU only emulates bfloat16, so it cannot be timed here. Use float32.")

CPU_MODELS = ("HuggingFaceTB/SmolLM2-135M-Instruct",)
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


def chosen(
    cases: Collection[str], usual: Sequence[str], models: Sequence[str] = ()
) -> tuple[Sequence[str], Sequence[str]]:
    """The cases and the models that the command line names, or the usual ones."""
    parser = argparse.ArgumentParser()
    parser.add_argument("case", nargs="*", help=f"any of {', '.join(cases)}")
    parser.add_argument("--model", action="append", help=f"a hub name, a folder or {list(SHAPES)}")
    asked = parser.parse_args()
    if unknown := set(asked.case) - set(cases):
        parser.error(f"Unknown cases {sorted(unknown)}. Choose from {', '.join(cases)}.")
    # cuDNN's attention is compiled anew for every shape, which would be charged to the peer.
    torch.backends.cuda.enable_cudnn_sdp(False)
    return asked.case or usual, asked.model or models or model_names()


def our_model(name: str, *, float32_weights: bool = False):
    """The model as a job loads it, which in float32 keeps a checkpoint's 16-bit matrices."""
    if name in SHAPES:
        return build_model(name, dtype=torch.float32 if float32_weights else None)
    files = ["config.json", "model*.safetensors*"]
    folder = name if Path(name).is_dir() else snapshot_download(name, allow_patterns=files)
    lock = Lock(model_id=folder, revision="", chat=True)
    return load_model(lock, Path(folder), HARDWARE, float32_weights=float32_weights)


def build_model(name: str, *, dtype=None, device=None):
    """The model as transformers gives it, with the same weights at every call on one device."""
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
