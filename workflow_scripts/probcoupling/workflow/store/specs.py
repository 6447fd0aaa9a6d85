"""Spec files: the input through which Snakemake learns that a job's settings or code changed."""

import time
from dataclasses import asdict
from pathlib import Path

from probcoupling.atomic import write_json
from probcoupling.workflow.store.order import Order, is_fulfilled, read_order


def place_spec(folder: Path, order: Order) -> Path:
    """The order's spec file, newer than the job's outputs unless this very spec made them.

    The time in it also defeats Snakemake's checksum, so the decision never rests on
    `.snakemake/`.
    """
    path = folder / f"{order.spec_hash}.json"
    if not (path.exists() and is_fulfilled(order) and read_order(path) == order):
        write_json(path, {"order": asdict(order), "written": time.time()})
    return path


def remove_other_specs(current: Path) -> None:
    """A job left over from an earlier head finds its spec gone, and publishes nothing."""
    for path in current.parent.glob("*.json"):
        if path != current:
            path.unlink()
