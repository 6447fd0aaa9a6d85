"""`snakemake prune`: set aside the runs that no results folder uses. Replies always stay."""

import os
import shutil
import time
from collections.abc import Iterator
from datetime import date, timedelta
from fnmatch import fnmatch
from pathlib import Path

from probcoupling.errors import require
from probcoupling.models.lock import is_weights_folder
from probcoupling.workflow.store.entries import Store
from probcoupling.workflow.store.specs import RECEIPTS, read_receipt
from probcoupling.workflow.study import Study

DAYS = 30
"""How long unfinished work stays in place, and how long anything stays after it was set aside."""


def run(study: Study) -> None:
    prune(Store(Path(study.settings.store)), Path(study.layout.root).parent)


def prune(store: Store, results: Path) -> None:
    """`results` is the folder of this project's studies."""
    used = {
        (store.runs / receipt.store_key).resolve()
        for folder in _study_folders(store, results)
        for path in _receipts(folder)
        if (receipt := read_receipt(path)) and receipt.store_key
    }
    unused = []
    for folder in store.folders("*/*/*"):
        if store.place_of(folder).resolve() in used:
            store.bring_back(folder)
        elif folder == store.place_of(folder):
            unused.append(folder)
    unfinished = [*store.root.glob("drafts/*"), *store.root.glob("checkpoints/*/*/*")]
    unused += [folder for folder in unfinished if _last_write(folder) < time.time() - DAYS * 86_400]
    size = sum(map(_gigabytes, unused))
    for folder in unused:
        store.set_aside(folder)
    print(
        f"Set aside {len(unused)} entries ({size:.2f} GB) in {store.pruned}; {len(used)} are in "
        f"use.\nA job that needs one takes it back. Pruning deletes them after {DAYS} days; to "
        "free the space now, delete that folder."
    )
    for day in store.pruned.glob("????-??-??"):
        if day.name < (date.today() - timedelta(days=DAYS)).isoformat():
            print(f"Deleting what was set aside on {day.name} ({_gigabytes(day):.2f} GB).")
            shutil.rmtree(day)


def _study_folders(store: Store, results: Path) -> set[Path]:
    """The studies that have used the store, and any beside them, which may have been renamed."""
    projects, folders = {results.absolute().parent}, set(results.glob("*"))
    for user in store.root.glob("users/*"):
        folder = user.resolve()
        if folder.is_dir():
            folders.add(folder)
            projects.add(folder.parents[1])
            continue
        require(
            folder.parent == results.resolve(),
            f"{folder} used this store, but is missing, so nothing was pruned. If it moved, run "
            f"`snakemake plan` for each study in its new place. Then, or if it is gone for good, "
            f"delete {user}.",
        )
        user.unlink()
    for project in projects:
        folders |= {
            specs.parent for specs in (*project.glob("*/specs"), *project.glob("*/*/specs"))
        }
    return {folder.resolve() for folder in folders}


def _receipts(study: Path) -> Iterator[Path]:
    """Links are followed, as part of a study may lie on another disk."""
    seen = set()
    for parent, folders, files in os.walk(study, followlinks=True, onerror=_refuse):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        for path in (Path(parent, name) for name in files if not is_weights_folder(name)):
            require(
                path.exists() or not path.is_symlink(),
                f"{path} is a link that leads nowhere, so nothing was pruned. Mend or delete it.",
            )
            if fnmatch(path.name, RECEIPTS):
                yield path


def _refuse(error: OSError) -> None:
    require(
        isinstance(error, NotADirectoryError),
        f"{error.filename} cannot be read ({error.strerror}), so nothing was pruned.",
    )


def _last_write(folder: Path) -> float:
    return max(path.lstat().st_mtime for path in (folder, *folder.rglob("*")))


def _gigabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e9
