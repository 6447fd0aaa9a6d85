"""Take over the runs in a store of the first format, where today's code gives their numbers.

Those runs have no canary and no manifest, and the hash of their code is part of their path.
`resources/store-format-1.json` holds those hashes, and what that code gives for fixed canaries.
Weights and from-scratch cells are taken over. Readouts lack probabilities that today's tables need.
"""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from probcoupling.atomic import link, write_json
from probcoupling.hashing import digest
from probcoupling.models.hardware import CPU
from probcoupling.models.lock import Lock, model_folder, read_lock
from probcoupling.shipped import resource
from probcoupling.workflow.job import Job
from probcoupling.workflow.store import canary
from probcoupling.workflow.store.entries import Entry, Origin, Store
from probcoupling.workflow.store.fingerprint import content_digest, data_digest
from probcoupling.workflow.store.specs import STORED_STEPS, FileDigest, Spec

TRAINING = ("train_lora", "train_full")
LOG = "training.json"


@cache
def first_format() -> dict[str, Any]:
    return json.loads(resource("store-format-1.json").read_bytes())


def note_inputs(jobs: Iterable[Job], store: Store) -> None:
    """Note the bytes of an old results folder's data, before it is written again.

    Old keys hold the hash of those bytes, and another version of pyarrow writes other bytes.
    """
    paths = {Path(path) for job in jobs if job.step in STORED_STEPS for path in job.inputs.values()}
    for path in paths:
        with suppress(FileNotFoundError, ValueError):
            write_json(store.root / "format-1" / data_digest(path), content_digest(path))


def old_runs(spec: Spec, store: Store, input_digest: FileDigest = data_digest) -> list[Path]:
    """The job's runs in the first format. Links, which `keep_runs` left, never count."""

    def noted(path: Path) -> str:
        note = store.root / "format-1" / input_digest(path)
        return note.read_text().strip('"') if note.exists() else content_digest(path)

    if spec.step not in (*TRAINING, "scratch"):
        return []
    known = first_format()["steps"][spec.step]
    spellings = [spec.settings]
    if alpha := spec.settings.get("recipe", {}).get("alpha"):  # 28 by default, 28.0 if it was set
        recipes = [spec.settings["recipe"] | {"alpha": float(alpha)}]
        recipes += [spec.settings["recipe"] | {"alpha": 28}] * (alpha == 28)
        spellings = [spec.settings | {"recipe": recipe} for recipe in recipes]
    rest = {"step": spec.step, "files": spec.file_digests, "stamp": "", "code": None}
    works = {
        digest({**rest, "resources": known["resources"], "settings": settings, "inputs": inputs})
        for settings in spellings
        for inputs in (spec.inputs_digest(), spec.inputs_digest(noted))
    }
    return [run for work in works for run in store.folders(f"{spec.step}/{work}/{known['code']}")]


def take_over(spec: Spec, key: str, store: Store, today: Origin, threads: int) -> Entry | None:
    """Make an entry of the job's old run, if it has one that is whole and still right."""
    for folder in old_runs(spec, store):
        if not _is_whole(spec, folder):
            print(f"{folder} is damaged, so it is not used.")
            continue
        precision = _precision(spec, store)
        if spec.precision not in (None, "auto", precision):
            continue
        if not (_canary_agrees(spec, store, threads) and _tokens_agree(spec, store, folder)):
            print(f"Today's code does not give the numbers in {folder}.")
            continue
        entry = store.add(key, folder, replace(today, precision=precision, upgraded=True))
        # Results folders that have not run since still link to the old place.
        link(store.place_of(folder), entry.folder)
        print(f"Found in the store: {spec.output}")
        return entry
    return None


def _is_whole(spec: Spec, folder: Path) -> bool:
    import pyarrow.parquet as pq

    try:
        if spec.step == "scratch":
            with pq.ParquetFile(folder / "readouts.parquet") as table:
                return sum(len(batch) for batch in table.iter_batches()) > 0
        log = json.loads((folder / LOG).read_bytes())
        (config,) = folder.glob("weights/*config.json")
        json.loads(config.read_bytes())
        (weights,) = folder.glob("weights/*.safetensors")
        with weights.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == log["weights_sha256"]
    except (OSError, ValueError):
        return False


def _precision(spec: Spec, store: Store) -> str:
    """Weights did not record theirs, so it is the one that all old readouts of their model had."""
    from probcoupling.readouts.readout_file import read_provenance

    if spec.step == "scratch":
        return "float32"
    revision, found = read_lock(Path(spec.inputs["lock"])).revision, set()
    code = first_format()["steps"]["read_trained"]["code"]
    for path in store.runs.glob(f"read_trained/*/{code}/readouts.parquet"):
        with suppress(OSError, ValueError):
            provenance = read_provenance(path)
            found |= {provenance["dtype"]} if provenance["revision"] == revision else set()
    return found.pop() if len(found) == 1 else "unknown"


def shipped_job(name: str, folder: Path) -> Spec:
    """The job behind a shipped canary, with its model's configuration and tokenizer in `folder`.

    `name` is the step, then the model's type, or the size and condition of a from-scratch cell.
    """
    step, kind, *condition = name.split()
    settings, inputs = first_format()["steps"][step]["settings"], {}
    if step == "scratch":
        settings = settings | {"size": kind, "condition": condition[0]}
    else:
        from probcoupling.models.tiny import FAMILIES, tiny_model, tiny_tokenizer

        tiny_model(kind).config.save_pretrained(folder)
        tiny_tokenizer(kind if kind in FAMILIES else "qwen2").save_pretrained(folder)
        lock = Lock(model_id=str(folder), revision="shipped", chat=True)
        write_json(folder / "lock.json", lock.to_json())
        inputs = {"lock": str(folder / "lock.json"), "training_set": "", "probes": ""}
    return Job(step=step, output="", settings=settings, inputs=inputs, experiment="").spec()


def gives_shipped_canary(name: str, folder: Path, threads: int) -> bool:
    spec = shipped_job(name, folder / "model")
    now = canary.run_canary(spec, folder, folder, CPU, threads)
    return canary.agree(first_format()["canaries"][name], now, canary.TIGHT, spec.step)


def _canary_agrees(spec: Spec, store: Store, threads: int) -> bool:
    """Whether today's code trains as the old code did. The store keeps the answer."""
    if spec.step == "scratch":
        name = f"scratch {spec.settings['size']} {spec.settings['condition']}"
    else:
        model = model_folder(read_lock(Path(spec.inputs["lock"])), store.root)
        name = f"{spec.step} {json.loads((model / 'config.json').read_bytes())['model_type']}"
    if name not in first_format()["canaries"]:
        return False
    passed = store.root / "canaries" / "format-1" / digest([name, spec.version])
    if not passed.exists():
        with store.draft() as folder:
            if gives_shipped_canary(name, folder, threads):
                write_json(passed, name)
    return passed.exists()


def _tokens_agree(spec: Spec, store: Store, folder: Path) -> bool:
    """The shipped canaries have a tiny tokenizer, so the real one must give the logged count."""
    if spec.step == "scratch":
        return True
    from probcoupling.models.loading import load_tokenizer
    from probcoupling.training.packing import count_targets
    from probcoupling.training.passages import read_passages

    tokenizer = load_tokenizer(read_lock(Path(spec.inputs["lock"])), store.root)
    passages = read_passages(
        Path(spec.inputs["training_set"]), spec.settings["entities"], tokenizer
    )
    log = json.loads((folder / LOG).read_bytes())
    return count_targets(passages.train) == log["tokens"]
