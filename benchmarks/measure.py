"""Timing, and the table that every benchmark writes to."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import pandas as pd
import torch

TABLE = Path("results/bench.csv")
T = TypeVar("T")


def timed(work: Callable[[], T]) -> tuple[float, T]:
    """The wall-clock seconds that `work` takes, queued GPU kernels included, and its result."""
    wait = torch.cuda.synchronize if torch.cuda.is_available() else lambda: None
    wait()
    start = time.perf_counter()
    result = work()
    wait()
    return time.perf_counter() - start, result


def record(
    *,
    case: str,
    model: str,
    peer: str,
    ours_seconds: float,
    peer_seconds: float,
    max_difference: float,
    work: str,
) -> None:
    """Print one comparison and put it in `TABLE`, in place of an earlier one of the same kind.

    `work` says in words what both sides did, e.g. "8 entities, 160 prompts, 31,000 tokens".
    """
    on_gpu = torch.cuda.is_available()
    row = {
        "case": case,
        "device": torch.cuda.get_device_name() if on_gpu else f"cpu x{torch.get_num_threads()}",
        "peer": peer,
        "ours_seconds": round(ours_seconds, 3),
        "peer_seconds": round(peer_seconds, 3),
        "ratio": round(peer_seconds / ours_seconds, 2),
        "max_difference": float(f"{max_difference:.2g}"),
        "model": model,
        "work": work,
    }
    print(", ".join(f"{key}={value}" for key, value in row.items()), flush=True)
    earlier = [pd.read_csv(TABLE)] if TABLE.exists() else []
    table = pd.concat([*earlier, pd.DataFrame([row])])
    TABLE.parent.mkdir(exist_ok=True)
    table.drop_duplicates(["case", "device", "model"], keep="last").to_csv(TABLE, index=False)
