"""Put a model's files on disk and name exactly which they are. Only this uses the network."""

import hashlib
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

from huggingface_hub import hf_hub_download, snapshot_download
from huggingface_hub.errors import GatedRepoError, HFValidationError

from probcoupling.atomic import replacing
from probcoupling.errors import InputError, require
from probcoupling.models.loading import RANDOM, Lock, load_tokenizer, random_model_folder
from probcoupling.models.tiny import write_tiny_model

_FILES = ["*.json", "*.txt", "*.model", "*.jinja", "*.safetensors"]


def fetch_model(model_id: str, revision: str, *, chat: bool, store: Path) -> Lock:
    folder = Path(model_id).expanduser()
    if model_id.startswith(RANDOM):
        revision = _build_random(model_id.removeprefix(RANDOM), store)
    elif folder.is_dir():
        require(
            (folder / "config.json").is_file(),
            f"{model_id} has no config.json. Name a folder that `save_pretrained` wrote.",
        )
        model_id, revision = str(folder), _hash_folder(folder)
    else:
        revision = _download(model_id, revision, store)
    lock = Lock(model_id=model_id, revision=revision, chat=chat)
    require(
        not chat or load_tokenizer(lock, store).chat_template,
        f"{model_id} has no chat template; register it with `chat: false`.",
    )
    return lock


def _hash_folder(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.is_file() and not path.name.startswith("."):
            with path.open("rb") as file:
                digest.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:40]


def _build_random(family: str, store: Path) -> str:
    store.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=store, prefix=".random-") as draft:
        write_tiny_model(family, Path(draft))
        revision = _hash_folder(Path(draft))
        for path in list(Path(draft).iterdir()):
            with replacing(random_model_folder(store, revision) / path.name) as place:
                path.replace(place)
    return revision


def _download(model_id: str, revision: str, store: Path) -> str:
    """The commit that `revision` named when this store first saw it, so that `main` stays put."""
    pin = store / "models" / "revisions" / quote(f"{model_id}@{revision}", safe="@")
    try:
        if pin.exists():
            commit = pin.read_text().strip()
        else:
            commit = Path(hf_hub_download(model_id, "config.json", revision=revision)).parent.name
        files = snapshot_download(
            model_id, revision=commit, allow_patterns=_FILES, ignore_patterns="*/*"
        )
        if not any(Path(files).glob("*.safetensors")):
            snapshot_download(model_id, revision=commit, allow_patterns="pytorch_model*.bin")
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
    with replacing(pin) as draft:
        draft.write_text(commit)
    return commit
