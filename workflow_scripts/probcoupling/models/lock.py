"""A lock file names exactly which files a model is, and says where they are on this machine."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from probcoupling.errors import require

RANDOM = "random/"


@dataclass(frozen=True, kw_only=True)
class Lock:
    model_id: str
    """A hub id, a folder, or `random/<family>`."""
    revision: str
    """The hub's commit, or a hash of the folder's contents."""
    chat: bool
    """Whether questions go through the chat template."""
    base: "Lock | None" = None
    """If `model_id` is a PEFT adapter: the model that it adapts."""
    tokenizer: "Lock | None" = None
    """Where the tokenizer is, if not with the weights."""

    @property
    def parts(self) -> list["Lock"]:
        """Everything that the model is read from."""
        return list(dict.fromkeys(filter(None, (self, self.base, self.tokenizer))))

    def to_json(self) -> dict[str, Any]:
        parts = {name: value for name, value in vars(self).items() if value is not None}
        return {name: v.to_json() if isinstance(v, Lock) else v for name, v in parts.items()}


def read_lock(path: Path) -> Lock:
    return json.loads(path.read_bytes(), object_hook=lambda fields: Lock(**fields))


def random_model_folder(store: Path, revision: str) -> Path:
    return store / "models" / f"random-{revision}"


def hash_folder(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.is_file() and not path.name.startswith("."):
            with path.open("rb") as file:
                digest.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:40]


def local_folders(model_id: str, tokenizer: str | None = None) -> list[Path]:
    """The user's own folders that a model is read from: its own, its base's and its tokenizer's."""
    adapter, base = Path(model_id, "adapter_config.json").expanduser(), None
    if adapter.is_file():
        base = json.loads(adapter.read_bytes()).get("base_model_name_or_path")
    folders = (Path(name).expanduser() for name in (model_id, base, tokenizer) if name)
    return [folder for folder in folders if folder.is_dir()]


def require_unchanged(lock: Lock, store: Path) -> None:
    """Raise if a folder no longer holds what was locked. A hub's commit cannot change."""
    for part in lock.parts:
        if part.model_id.startswith(RANDOM) or Path(part.model_id).is_dir():
            require(
                hash_folder(model_folder(part, store)) == part.revision,
                f"{part.model_id} changed after it was locked. Run the same command again.",
            )


def model_folder(lock: Lock, store: Path) -> Path:
    from huggingface_hub.constants import HF_HUB_CACHE

    folder = Path(lock.model_id)
    if lock.model_id.startswith(RANDOM):
        folder = random_model_folder(store, lock.revision)
    elif not folder.is_dir():
        repository = "--".join(["models", *lock.model_id.split("/")])
        folder = Path(HF_HUB_CACHE, repository, "snapshots", lock.revision)
    require(
        folder.is_dir(),
        f"{lock.model_id} at revision {lock.revision} cannot be read on this machine. Check that "
        "it sees the same Hugging Face cache (HF_HOME), store and folders as the head node. If "
        "the files were deleted, fetch the model again.",
    )
    return folder


def weights_folder(epoch: int | None = None) -> str:
    """Where training leaves the weights of an epoch, beside its log. By default, of the best."""
    return f"epoch-{epoch}" if epoch else "weights"


def is_weights_folder(name: str) -> bool:
    number = name.rpartition("-")[2]
    return name == weights_folder(int(number) if number.isdecimal() else None)
