"""Load the model that a lock file names, without the network."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import try_to_load_from_cache
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoTokenizer,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)

from probcoupling.errors import require
from probcoupling.models.hardware import Hardware
from probcoupling.models.widening import matrices_in, narrow_dtype, widen

RANDOM = "random/"


@dataclass(frozen=True, kw_only=True)
class Lock:
    model_id: str
    """A hub id, a folder, or `random/<family>`."""
    revision: str
    """The hub's commit, or a hash of the folder's contents."""
    chat: bool
    """Whether questions go through the chat template."""


def read_lock(path: Path) -> Lock:
    return Lock(**json.loads(path.read_text(encoding="utf-8")))


def random_model_folder(store: Path, revision: str) -> Path:
    return store / "models" / f"random-{revision}"


def model_folder(lock: Lock, store: Path) -> Path:
    """Where the locked model's files are on this machine."""
    folder = Path(lock.model_id)
    if lock.model_id.startswith(RANDOM):
        folder = random_model_folder(store, lock.revision)
    elif not folder.is_dir() and not folder.is_absolute():
        config = try_to_load_from_cache(lock.model_id, "config.json", revision=lock.revision)
        folder = Path(config).parent if isinstance(config, str) else folder
    require(
        folder.is_dir(),
        f"{lock.model_id} at revision {lock.revision} cannot be read on this machine. Check that "
        "it sees the same Hugging Face cache (HF_HOME), store and folders as the head node. If "
        "the files were deleted, fetch the model again.",
    )
    return folder


def load_tokenizer(lock: Lock, store: Path) -> PreTrainedTokenizerBase:
    return AutoTokenizer.from_pretrained(model_folder(lock, store), local_files_only=True)


def load_model(lock: Lock, store: Path, hardware: Hardware) -> PreTrainedModel:
    """The model as it is read, or trained with LoRA: in evaluation mode, over all of the GPUs."""
    return load_folder(model_folder(lock, store), hardware)


def load_folder(folder: Path, hardware: Hardware, *, trained: bool = False) -> PreTrainedModel:
    """With `trained`, all weights are float32, as they must be to take small updates."""
    dtype = torch.float32 if trained else hardware.dtype
    if hardware.gpus > 1:
        return _from_pretrained(folder, dtype, "balanced")
    narrow = None if trained or dtype != torch.float32 else narrow_dtype(folder)
    if narrow is None:
        return _from_pretrained(folder, dtype, hardware.place())
    with matrices_in(narrow):
        model = _from_pretrained(folder, dtype, hardware.place())
    widen(model)
    return model


def load_trained(lock: Lock, store: Path, weights: Path, hardware: Hardware) -> PreTrainedModel:
    """The model with the adapter or the full weights that training left in `weights`."""
    from peft import PeftModel

    require(weights.is_dir(), f"{weights} is missing. Delete the run's folder to train it again.")
    if not (weights / "adapter_config.json").exists():
        return load_folder(weights, hardware)
    base = load_model(lock, store, hardware)
    # Weights of 16 bits would round most of a small update away, so there the adapter stays apart.
    mergeable = all(weight.dtype == torch.float32 for weight in base.parameters())
    adapted = PeftModel.from_pretrained(
        base,
        str(weights),
        autocast_adapter_dtype=hardware.precision == "float32",
        torch_device="cpu",
    )
    return adapted.merge_and_unload() if mergeable else adapted


def empty_model(folder: Path) -> PreTrainedModel:
    """The model's layers without their weights, which takes no memory."""
    with torch.device("meta"):
        return AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(folder)).eval()


def with_soft_caps(model: PreTrainedModel) -> PreTrainedModel:
    """transformers 5.17 gives Gemma-2 an attention kernel that silently skips its soft-cap."""
    if getattr(model.config, "attn_logit_softcapping", None):
        model.set_attn_implementation("eager")
    return model


def _from_pretrained(folder: Path, dtype: torch.dtype, device_map: Any) -> PreTrainedModel:
    """The one place where weights are read."""
    model = AutoModelForCausalLM.from_pretrained(
        folder,
        dtype=dtype,
        device_map=device_map,
        local_files_only=True,
        use_kernels=False,  # on a GPU, transformers would download kernels from the hub
    )
    return with_soft_caps(model)
