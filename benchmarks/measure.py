"""Timing, profiling, and the table that every benchmark writes to."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from statistics import median
from typing import TypeVar

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike

from probcoupling.models.kernels import linear

TABLE = Path("results/bench.csv")
ON_GPU = torch.cuda.is_available()
PAIRS = 3
T = TypeVar("T")

# For each kernel that multiplies matrices, the place of its left factor. The right one is next.
_PRODUCTS = {"mm": 0, "bmm": 0, "addmm": 1, "addmm_": 1, "baddbmm": 1, "_linear_pointwise": 0}


def timed(work: Callable[[], T]) -> tuple[float, T]:
    """The wall-clock seconds that `work` takes, queued GPU kernels included, and its result."""
    start = _now(time.perf_counter)
    result = work()
    return _now(time.perf_counter) - start, result


def _now(clock: Callable[[], float] | None = None) -> float:
    """With one CPU thread only this process's time counts, so a busy machine matters less."""
    if ON_GPU:
        torch.cuda.synchronize()
    alone = not ON_GPU and torch.get_num_threads() == 1
    return (clock or (time.process_time if alone else time.perf_counter))()


@dataclass
class Side:
    """The seconds of each timed run of one side of a comparison, and the profile of one more."""

    seconds: list[float] = field(default_factory=list)
    flop: float | None = None
    """In matrix products. Fused attention is not counted among them."""
    product_share: float | None = None
    """Of the time of the profiled run."""
    product_rate: float | None = None
    """FLOP a second while a product runs."""

    def run(self, work: Callable[[], T], *, profile: bool = False) -> T:
        stop = self.start(profile=profile)
        result = work()
        stop()
        return result

    def start(self, *, profile: bool = False) -> Callable[[], None]:
        """Begin a run, and return what ends it. A GPU is not profiled."""
        if not profile:
            start = _now()
            return lambda: self.seconds.append(_now() - start)
        if ON_GPU:
            return lambda: None
        profiler = torch.autograd.profiler.profile(record_shapes=True, use_kineto=True)
        profiler.__enter__()
        start, wall_start = _now(), time.perf_counter()

        def stop() -> None:
            seconds, wall = _now() - start, time.perf_counter() - wall_start
            profiler.__exit__(None, None, None)
            events = profiler.kineto_results.events()
            products = [one for one in events if one.name().partition("::")[2] in _PRODUCTS]
            self.flop = sum(_flop(one.name().partition("::")[2], one.shapes()) for one in products)
            self.product_share = sum(one.duration_ns() for one in products) / 1e9 / wall
            self.product_rate = self.flop / self.product_share / seconds if products else None

        return stop


def _flop(kernel: str, shapes: Sequence[Sequence[int]]) -> int:
    left, right = shapes[_PRODUCTS[kernel] :][:2]
    return 2 * math.prod(left) * right[0 if kernel == "_linear_pointwise" else -1]


@cache
def peak_rate(precision: str) -> float:
    """FLOP a second in a large square product: the best of eight, with torch's kernel and ours."""
    size = 8192 if ON_GPU else 1536
    x = torch.randn(size, size, dtype=getattr(torch, precision), device="cuda" if ON_GPU else "cpu")
    tries = Side()
    for _ in range(8):
        tries.run(lambda: linear(x, x))
        if precision == "float32":  # torch takes minutes in bfloat16 on a CPU that lacks it
            tries.run(lambda: x @ x)
    return 2 * size**3 / min(tries.seconds)


def alternate(
    ours: Callable[[], ArrayLike],
    theirs: Callable[[], ArrayLike],
    *,
    pairs: int = PAIRS,
    profile: bool = True,
) -> tuple[Side, Side, float]:
    """Both sides, run in turn, and the largest difference between the numbers that they return.

    Taking turns lets a change in the machine's load reach both. The caller warms them up.
    """
    sides, differences = (Side(), Side()), []
    for profiled in [False] * pairs + [True] * (profile and not ON_GPU):
        one = np.asarray(sides[0].run(ours, profile=profiled), dtype=float)
        other = np.asarray(sides[1].run(theirs, profile=profiled), dtype=float)
        assert one.shape == other.shape, f"The sides return shapes {one.shape} and {other.shape}."
        differences.append(np.abs(one - other).max())
    return *sides, float(np.max(differences))


def record(
    ours: Side,
    theirs: Side | None = None,
    max_difference: float = 0.0,
    *,
    tolerance: float = 0.0,
    case: str,
    model: str,
    passages: str = "",
    precision: str = "float32",
    peer: str = "",
    work: str,
) -> None:
    """Print one comparison and put it in `TABLE`, in place of an earlier one of the same kind.

    `ratio` is the median over the pairs of runs. `work` says in words what both sides did, e.g.
    "8 entities, 160 prompts, 31,000 tokens". Sides that disagree get no row.
    """
    if not max_difference <= tolerance:
        raise SystemExit(
            f"{case}, {model}: the two sides differ by {max_difference:.2g}, which is above "
            f"{tolerance:.2g}, so their times cannot be compared."
        )
    row: dict[str, object] = {
        "case": case,
        "passages": passages,
        "model": model,
        "precision": precision,
        "device": torch.cuda.get_device_name() if ON_GPU else f"cpu x{torch.get_num_threads()}",
        "peer": peer,
        "runs": len(ours.seconds),
    }
    sides = {"ours": ours, "peer": theirs} if theirs else {"ours": ours}
    if theirs:
        ratios = [b / a for a, b in zip(ours.seconds, theirs.seconds, strict=True)]
        row |= _spread("ratio", ratios) | {"max_difference": float(f"{max_difference:.2g}")}
    for name, side in sides.items():
        row |= _spread(f"{name}_seconds", side.seconds)
    for name, side in sides.items():
        if side.flop and side.product_share and side.product_rate:
            row[f"{name}_gflop"] = round(side.flop / 1e9, 1)
            row[f"{name}_product_share"] = round(side.product_share, 2)
            row[f"{name}_product_gflops"] = round(side.product_rate / 1e9, 1)
            row["peak_gflops"] = round(peak_rate(precision) / 1e9, 1)
    row["work"] = work
    print(", ".join(f"{key}={value}" for key, value in row.items()), flush=True)
    earlier = [pd.read_csv(TABLE, dtype=str)] if TABLE.exists() else []
    table = pd.concat([*earlier, pd.DataFrame([row]).astype(str)]).fillna("")
    TABLE.parent.mkdir(exist_ok=True)
    kind = ["case", "passages", "model", "precision", "device"]
    table.drop_duplicates(kind, keep="last").to_csv(TABLE, index=False)


def _spread(name: str, values: Sequence[float]) -> dict[str, object]:
    figures = {name: median(values), f"{name}_min": min(values), f"{name}_max": max(values)}
    return {key: float(f"{value:.3g}") for key, value in figures.items()}
