"""Put a model's files on disk and name exactly which they are. Only this uses the network."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

from huggingface_hub import hf_hub_download, snapshot_download
from huggingface_hub.errors import EntryNotFoundError

from probcoupling.atomic import replacing
from probcoupling.errors import require
from probcoupling.models.describing import CONFIGS, base_of, hub_errors
from probcoupling.models.loading import check_files
from probcoupling.models.lock import RANDOM, Lock, hash_folder, model_folder, random_model_folder
from probcoupling.models.tiny import write_tiny_model

_TEXT_FILES = ["*.json", "*.txt", "*.model", "*.jinja"]
_WEIGHTS = ["*.safetensors", "pytorch_model*.bin", "adapter_model.bin"]
"""In order of preference."""


def fetch_model(
    model_id: str, revision: str, *, chat: bool, store: Path, tokenizer: str | None = None
) -> Lock:
    """The lock of a model or a PEFT adapter, whose files are then on disk and fit together."""
    lock = replace(_fetch(model_id, revision, store), chat=chat)
    folder = model_folder(lock, store)
    if (folder / "adapter_config.json").exists() and not (folder / "config.json").exists():
        adapter = json.loads((folder / "adapter_config.json").read_bytes())
        base = _fetch(base_of(model_id, adapter), adapter.get("revision") or "main", store)
        own = (folder / "tokenizer_config.json").exists()
        lock = replace(lock, base=base, tokenizer=None if own else base)
    if tokenizer:
        lock = replace(lock, tokenizer=_fetch(tokenizer, "main", store, weights=False))
    check_files(lock, store)
    return lock


def _fetch(model_id: str, revision: str, store: Path, *, weights: bool = True) -> Lock:
    folder = Path(model_id).expanduser()
    if model_id.startswith(RANDOM):
        revision = _build_random(model_id.removeprefix(RANDOM), store)
    elif folder.is_dir():
        require(
            not weights or any((folder / name).is_file() for name in CONFIGS),
            f"{model_id} has no config.json. Name a folder that `save_pretrained` wrote.",
        )
        model_id, revision = str(folder), hash_folder(folder)
    else:
        revision = _download(model_id, revision, store, weights)
    return Lock(model_id=model_id, revision=revision, chat=False)


def _build_random(family: str, store: Path) -> str:
    store.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=store, prefix=".random-") as draft:
        write_tiny_model(family, Path(draft))
        revision = hash_folder(Path(draft))
        for path in list(Path(draft).iterdir()):
            with replacing(random_model_folder(store, revision) / path.name) as place:
                path.replace(place)
    return revision


def _download(model_id: str, revision: str, store: Path, weights: bool) -> str:
    """The commit that `revision` named when this store first saw it, so that `main` stays put."""
    pin = store / "models" / "revisions" / quote(f"{model_id}@{revision}", safe="@")
    with hub_errors(model_id, revision):
        commit = pin.read_text().strip() if pin.exists() else _commit(model_id, revision)
        for pattern in _WEIGHTS if weights else _TEXT_FILES[:1]:
            folder = snapshot_download(
                model_id,
                revision=commit,
                allow_patterns=[*_TEXT_FILES, pattern],
                ignore_patterns="*/*",
            )
            if any(Path(folder).glob(pattern)):
                break
        else:  # if the hub cannot list its files, the download returns what was there before
            raise FileNotFoundError("no weights arrived; the hub may be busy, so try again")
    with replacing(pin) as draft:
        draft.write_text(commit)
    return commit


def _commit(model_id: str, revision: str) -> str:
    *others, last = *CONFIGS, "tokenizer_config.json"
    for name in others:
        with suppress(EntryNotFoundError):
            return Path(hf_hub_download(model_id, name, revision=revision)).parent.name
    return Path(hf_hub_download(model_id, last, revision=revision)).parent.name
