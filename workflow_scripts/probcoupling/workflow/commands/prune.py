"""`snakemake prune`: free the store of runs that no results folder uses. Replies always stay."""

import shutil
import time
from pathlib import Path

from probcoupling.workflow.store.entries import Store
from probcoupling.workflow.store.order import RECEIPTS, read_receipt
from probcoupling.workflow.study import Study

ABANDONED_DAYS = 30


def run(study: Study) -> None:
    store = Store(Path(study.settings.store))
    folders = store.users() | {Path(study.layout.root).resolve().parent}
    receipts = [read_receipt(path) for folder in folders for path in folder.rglob(RECEIPTS)]
    used = {store.runs / receipt.store_key for receipt in receipts if receipt.store_key}
    wanted = {entry.resolve() for entry in used}
    unused = [e for e in store.runs.glob("*/*/*") if e not in used and not _holds(e, wanted)]

    cutoff = time.time() - ABANDONED_DAYS * 86_400
    unfinished = [*store.root.glob("drafts/*"), *store.root.glob("checkpoints/*/*/*")]
    unused += [folder for folder in unfinished if folder.stat().st_mtime < cutoff]

    freed = 0
    for entry in unused:
        if entry.is_symlink():
            entry.unlink()
            continue
        with store.draft() as bin_:  # an entry vanishes whole, as it appeared
            doomed = entry.rename(bin_ / "entry")
            freed += sum(path.stat().st_size for path in doomed.rglob("*") if path.is_file())
            shutil.rmtree(doomed)
    print(f"Removed {len(unused)} entries ({freed / 1e9:.2f} GB); {len(used)} are in use.")


def _holds(entry: Path, wanted: set[Path]) -> bool:
    """Whether `entry` is where an alias in use points."""
    return not entry.is_symlink() and entry.resolve() in wanted
