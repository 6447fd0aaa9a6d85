"""What a plan must know of a model, from its small files alone. This imports no torch."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download, list_repo_tree, try_to_load_from_cache
from huggingface_hub.errors import GatedRepoError, HFValidationError

from probcoupling.errors import InputError, require
from probcoupling.models.lock import RANDOM

CONFIGS = ("config.json", "adapter_config.json")
_WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")


def describe(model_id: str, revision: str = "main", tokenizer: str | None = None) -> dict[str, Any]:
    """`size` in billions of parameters, `chat` if it has a chat template, and `adapter`."""
    if model_id.startswith(RANDOM):
        return {"size": 0.001, "chat": True}
    if config := _json(model_id, revision, "config.json"):
        found = {"size": _size(model_id, revision, config), "chat": False}
    else:
        adapter = _json(model_id, revision, "adapter_config.json")
        require(adapter, f"{model_id} has no config.json. Name what `save_pretrained` wrote.")
        base = base_of(model_id, adapter), adapter.get("revision") or "main"
        require(
            base[0].startswith(RANDOM) or _json(*base, "config.json"),
            f"{model_id} adapts {base[0]}, which is not a whole model.",
        )
        found = describe(*base) | {"adapter": True}
    source = (tokenizer, "main") if tokenizer else (model_id, revision)
    if settings := _json(*source, "tokenizer_config.json"):
        found["chat"] = "chat_template" in settings or "chat_template.jinja" in _files(*source)
    return found


def base_of(model_id: str, adapter_config: dict[str, Any]) -> str:
    base = adapter_config.get("base_model_name_or_path")
    require(
        base,
        f"The adapter {model_id} does not say which model it adapts. Set "
        "`base_model_name_or_path` in its adapter_config.json.",
    )
    return str(base)


@contextmanager
def hub_errors(model_id: str, revision: str) -> Iterator[None]:
    try:
        yield
    except GatedRepoError as error:
        raise InputError(
            f"{model_id} is gated. Accept its licence on its hub page, then run `hf auth login`."
        ) from error
    except (OSError, HFValidationError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"{model_id} is no folder, and its revision {revision} could not be downloaded. Check "
            f"the model's id and revision, the network and the disk. ({cause})"
        ) from error


def _size(model_id: str, revision: str, config: dict[str, Any]) -> float:
    """From the bytes of the weights, which are known before they are downloaded."""
    kind = config.get("dtype") or config.get("torch_dtype") or "float32"
    for name in _WEIGHT_FILES:
        index = _json(model_id, revision, f"{name}.index.json")
        if (
            size := index["metadata"]["total_size"]
            if index
            else _files(model_id, revision).get(name)
        ):
            return float(f"{size / (2 if '16' in kind else 4) / 1e9:.3g}")
    raise InputError(f"{model_id} has no weights: neither {' nor '.join(_WEIGHT_FILES)}.")


def on_disk(model_id: str, revision: str) -> Path | None:
    """The model's own folder, or the hub's cache of it once weights have arrived there."""
    if (folder := Path(model_id).expanduser()).is_dir():
        return folder
    for name in CONFIGS:
        if isinstance(path := try_to_load_from_cache(model_id, name, revision=revision), str):
            suffixes = {file.suffix for file in Path(path).parent.iterdir()}
            return Path(path).parent if suffixes & {".safetensors", ".bin"} else None
    return None


def _files(model_id: str, revision: str) -> dict[str, int]:
    """The bytes of each file."""
    with hub_errors(model_id, revision):
        if folder := on_disk(model_id, revision):
            return {path.name: path.stat().st_size for path in folder.iterdir() if path.is_file()}
        return _hub_files(model_id, revision)


@cache
def _hub_files(model_id: str, revision: str) -> dict[str, int]:
    listing = list_repo_tree(model_id, revision=revision)
    return {entry.path: getattr(entry, "size", 0) for entry in listing}


def _json(model_id: str, revision: str, name: str) -> dict[str, Any]:
    if name not in _files(model_id, revision):
        return {}
    with hub_errors(model_id, revision):
        folder = on_disk(model_id, revision)
        path = folder / name if folder else Path(hf_hub_download(model_id, name, revision=revision))
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None
