"""Load the model that a lock file names, without the network, or say why its files are not it."""

import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoTokenizer,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)

from probcoupling.errors import InputError, require
from probcoupling.models.hardware import Hardware
from probcoupling.models.kernels import needs_eager_attention
from probcoupling.models.lock import Lock, model_folder
from probcoupling.models.widening import matrices_in, narrow_dtype, widen

_SAMPLE_TEXT = "Was Ines a Chemist?\nA) Yes, in 1905\nB) No\nAnswer: B 0.75"


def load_tokenizer(lock: Lock, store: Path) -> PreTrainedTokenizerBase:
    source = lock.tokenizer or lock
    folder = model_folder(source, store)
    advice = "Save the tokenizer beside the weights, or name one with `tokenizer`."
    with _explained(f"The tokenizer of {source.model_id}", advice):
        tokenizer = AutoTokenizer.from_pretrained(folder, local_files_only=True)
    tokens = tokenizer(_SAMPLE_TEXT, add_special_tokens=False)["input_ids"]
    text = tokenizer.decode(tokens, clean_up_tokenization_spaces=False)
    require(
        text.strip() == _SAMPLE_TEXT,
        f"The tokenizer of {source.model_id} is missing or does not give its text back: "
        f"{_SAMPLE_TEXT!r} became {text!r}. {advice}",
    )
    return tokenizer


def load_model(
    lock: Lock, store: Path, hardware: Hardware, *, float32_weights: bool = False
) -> PreTrainedModel:
    """The model in evaluation mode, over all of the job's GPUs.

    Weights need `float32_weights` to take small updates. An adapter is then merged into them.
    """
    folder = model_folder(lock, store)
    if not lock.base:
        return _load_weights(folder, hardware, float32_weights)
    base = load_model(lock.base, store, hardware, float32_weights=float32_weights)
    adapted = _with_adapter(base, folder, hardware)
    if not float32_weights:
        return adapted
    with _explained(f"The adapter {lock.model_id}", "Fine-tuning needs one that can be merged."):
        return adapted.merge_and_unload()


def training_hardware(lock: Lock, hardware: Hardware) -> Hardware:
    """An adapter is merged before fine-tuning, and bfloat16 would round most of it away."""
    return replace(hardware, precision="float32") if lock.base else hardware


def load_trained(lock: Lock, store: Path, weights: Path, hardware: Hardware) -> PreTrainedModel:
    """The model with the adapter or the full weights that training left in `weights`."""
    require(weights.is_dir(), f"{weights} is missing. Delete the run's folder to train it again.")
    hardware = training_hardware(lock, hardware)
    if not (weights / "adapter_config.json").exists():
        return _load_weights(weights, hardware, False)
    base = load_model(lock, store, hardware, float32_weights=bool(lock.base))
    # Weights of 16 bits would round most of a small update away, so there the adapter stays apart.
    mergeable = all(weight.dtype == torch.float32 for weight in base.parameters())
    adapted = _with_adapter(base, weights, hardware)
    return adapted.merge_and_unload() if mergeable else adapted


def empty_model(lock: Lock, store: Path) -> PreTrainedModel:
    """The model's layers without their weights, which takes no memory."""
    if lock.base:
        return empty_model(lock.base, store)
    config = AutoConfig.from_pretrained(model_folder(lock, store))
    with torch.device("meta"):
        return AutoModelForCausalLM.from_config(config).eval()


def check_files(lock: Lock, store: Path) -> None:
    """Raise what loading the model would, without the memory to hold it."""
    model = _from_pretrained(model_folder(lock.base or lock, store), torch.float32, "meta")
    rows = model.get_input_embeddings().weight.shape[0]
    if lock.base:
        _with_adapter(model, model_folder(lock, store), Hardware("cpu", "float32"))
    tokenizer = load_tokenizer(lock, store)
    require(
        tokenizer.vocab_size <= rows,
        f"The tokenizer has {tokenizer.vocab_size:,} tokens, but {lock.model_id} knows {rows:,}. "
        "Name the tokenizer that the model was trained with.",
    )
    require(
        not lock.chat or tokenizer.chat_template,
        f"{lock.model_id} has no chat template; register it with `chat: false`.",
    )


def with_soft_caps(model: PreTrainedModel) -> PreTrainedModel:
    if needs_eager_attention(model):
        model.set_attn_implementation("eager")
    return model


def _load_weights(folder: Path, hardware: Hardware, float32_weights: bool) -> PreTrainedModel:
    dtype = torch.float32 if float32_weights else hardware.dtype
    if hardware.gpus > 1:
        return _from_pretrained(folder, dtype, "balanced")
    with _explained(str(folder), _DAMAGED):
        narrow = None if float32_weights or dtype != torch.float32 else narrow_dtype(folder)
    if narrow is None:
        return _from_pretrained(folder, dtype, hardware.place())
    with matrices_in(narrow):
        model = _from_pretrained(folder, dtype, hardware.place())
    widen(model)
    return model


def _from_pretrained(folder: Path, dtype: torch.dtype, device_map: Any) -> PreTrainedModel:
    """The one place where a model's weights are read."""
    require(
        not (folder / "adapter_config.json").exists(),
        f"{folder} holds both a whole model and an adapter, which may be merged into it already. "
        "Move the adapter's files to a folder of their own, and name the one that you mean.",
    )
    with _explained(str(folder), _DAMAGED):
        model, report = AutoModelForCausalLM.from_pretrained(
            folder,
            dtype=dtype,
            device_map=device_map,
            local_files_only=True,
            trust_remote_code=False,
            use_kernels=False,  # on a GPU, transformers would download kernels from the hub
            output_loading_info=True,
            ignore_mismatched_sizes=True,  # they are named below
        )
    quantisation = getattr(model.config, "quantization_config", None)
    require(
        not quantisation or hasattr(model, "hf_quantizer"),
        f"{folder} is quantised in a way that transformers does not know: {quantisation}. "
        "Name the original model.",
    )
    _require_match(
        folder,
        missing=report["missing_keys"],
        unexpected=report["unexpected_keys"],
        misshapen=[name for name, *_ in report["mismatched_keys"]],
    )
    return with_soft_caps(model)


def _with_adapter(base: PreTrainedModel, folder: Path, hardware: Hardware) -> Any:
    from peft import PeftModel, get_peft_model_state_dict, load_peft_weights

    with _explained(f"The adapter {folder}", _DAMAGED), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*(missing adapter keys|meta parameter)")
        adapted = PeftModel.from_pretrained(
            base,
            str(folder),
            autocast_adapter_dtype=hardware.precision == "float32",
            torch_device="cpu",
        )
        saved = load_peft_weights(str(folder), "cpu").keys()
        wanted = get_peft_model_state_dict(adapted, save_embedding_layers=False).keys()
    embeddings = {name for name in saved if name in adapted.state_dict()}
    _require_match(folder, missing=wanted - saved, unexpected=saved - wanted - embeddings)
    return adapted


def _require_match(folder: Path, **faults: Collection[str]) -> None:
    """transformers and PEFT only log these, and go on with random or absent weights."""
    found = [
        f"{len(names)} {kind}, such as {min(names)}" for kind, names in faults.items() if names
    ]
    require(
        not found,
        f"The tensors in {folder} do not match its configuration: {'; '.join(found)}. Save the "
        "model again with `save_pretrained`, outside torch.compile and with any adapter merged.",
    )


_DAMAGED = "If a file is damaged or missing, download or save it again."


@contextmanager
def _explained(subject: str, advice: str) -> Iterator[None]:
    try:
        yield
    except (InputError, torch.OutOfMemoryError):
        raise
    except (
        OSError,
        ValueError,
        ImportError,
        RuntimeError,
        AttributeError,
        SafetensorError,
        UnpicklingError,
        EOFError,
    ) as error:
        cause = " ".join(str(error).split())[:300]
        raise InputError(f"{subject} cannot be loaded: {cause} {advice}") from error
