"""Load the model that a lock file names, without the network."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from transformers import (
    AutoModelForCausalLM,
    AutoTokenizer,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)

from probcoupling.errors import InputError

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


def pick_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def placement() -> Any:
    """A `device_map` that spreads a model's layers over all the GPUs that the job was given."""
    return "balanced" if torch.cuda.device_count() > 1 else pick_device()


def pick_dtype() -> torch.dtype:
    """bfloat16 where a GPU has it natively. A CPU can be a hundred times slower in it."""
    native = torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if native else torch.float32


def load_tokenizer(lock: Lock, store: Path) -> PreTrainedTokenizerBase:
    return _load(AutoTokenizer, lock, store)


def load_model(
    lock: Lock, store: Path, *, dtype: torch.dtype | None = None, **options: Any
) -> PreTrainedModel:
    """The model in evaluation mode, on `pick_device()` unless `options` has a `device_map`."""
    options = {"device_map": pick_device(), **options}
    model = _load(AutoModelForCausalLM, lock, store, dtype=dtype or pick_dtype(), **options)
    return with_soft_caps(model)


def with_soft_caps(model: PreTrainedModel) -> PreTrainedModel:
    """transformers 5.17 gives Gemma-2 an attention kernel that silently skips its soft-cap."""
    if getattr(model.config, "attn_logit_softcapping", None):
        model.set_attn_implementation("eager")
    return model


def _load(auto_class: Any, lock: Lock, store: Path, **options: Any) -> Any:
    is_random = lock.model_id.startswith(RANDOM)
    source = str(random_model_folder(store, lock.revision)) if is_random else lock.model_id
    try:
        return auto_class.from_pretrained(
            source, revision=lock.revision, local_files_only=True, **options
        )
    except OSError as error:
        raise InputError(
            f"{lock.model_id} at revision {lock.revision} cannot be read on this machine. Check "
            "that it sees the same Hugging Face cache (HF_HOME), store and folders as the head "
            f"node; if the files were deleted, fetch the model again. ({error})"
        ) from error
