"""Questions from one split of a dataset on the Hugging Face hub, pinned to a commit."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from huggingface_hub import HfApi, hf_hub_download

from probcoupling.atomic import write_json
from probcoupling.data.questions.source import QuestionSource, how_to_set
from probcoupling.data.questions.user_files import columns_of, write_rows
from probcoupling.data.table_file import read_table
from probcoupling.errors import InputError, require
from probcoupling.hashing import digest


@dataclass(frozen=True, kw_only=True)
class HubSplit:
    dataset: str
    config: str
    split: str
    commit: str
    files: list[str]


def write_hub_questions(
    out: Path, source: QuestionSource, store: Path, *, size: int | None, seed: int
) -> None:
    """Write the split's questions as if they were a file of the user's."""
    split, paths = _fetch(source, store)
    rows = (
        row
        for name, path in zip(split.files, paths, strict=True)
        for row in read_table(path, columns_of(source), f"{source.path}/{name}")
    )
    write_rows(out, source, rows, {"origin": "hub", "hub": asdict(split)}, size=size, seed=seed)


def _fetch(source: QuestionSource, store: Path) -> tuple[HubSplit, list[Path]]:
    """The split as it was when this store first saw it, so that `main` stays put, and its files.

    We read the files ourselves, since `load_dataset` would turn a CSV's `None` into a missing
    value, and without a network it takes whichever revision it has in its cache.
    """
    asked = [source.path, source.config, source.split, source.revision or "main"]
    pin = store / "questions" / f"{digest(asked)}.json"
    try:
        found = HubSplit(**json.loads(pin.read_bytes())) if pin.exists() else _look_up(source)
        paths = [
            Path(hf_hub_download(found.dataset, name, repo_type="dataset", revision=found.commit))
            for name in found.files
        ]
    except InputError:
        raise
    except Exception as error:  # The two libraries share no base class with their HTTP client.
        cause = " ".join(str(error).split())[:400]
        raise InputError(
            f"`questions`: '{source.path}' is no file, and could not be read as a hub dataset "
            f"({cause}). Check its id, its `config` and the network. For a gated dataset, accept "
            "its licence and run `hf auth login`."
        ) from None
    write_json(pin, asdict(found))
    return found, paths


def _look_up(source: QuestionSource) -> HubSplit:
    from datasets import load_dataset_builder  # It takes seconds, and a pinned split needs none.

    commit = str(HfApi().dataset_info(source.path, revision=source.revision, timeout=60).sha)
    config = load_dataset_builder(source.path, source.config, revision=commit).config
    splits = {str(name): files for name, files in (config.data_files or {}).items()}
    require(splits, f"`questions`: the hub listed no files of {source.path}. Try again.")
    split = source.split or (next(iter(splits)) if len(splits) == 1 else "")
    require(
        split in splits,
        f"`questions`: {source.path} has the splits {', '.join(splits)}. Choose one, and "
        f"{how_to_set('split: NAME')}",
    )
    root = f"hf://datasets/{source.path}@{commit}/"
    require(
        all(address.startswith(root) for address in splits[split]),
        f"`questions`: the files of {source.path} lie outside that repository, so they cannot be "
        "pinned. Download them, and name the file.",
    )
    files = [address.removeprefix(root) for address in splits[split]]
    return HubSplit(
        dataset=source.path, config=config.name, split=split, commit=commit, files=files
    )
