"""Train the runs of a cell, read them at each checkpoint, and survive being killed."""

import hashlib
import math
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from probcoupling.atomic import replacing
from probcoupling.errors import require
from probcoupling.models.saved_state import read_checkpoint
from probcoupling.synthetic.model import parameter_count
from probcoupling.synthetic.readouts import read_events
from probcoupling.synthetic.settings import SIZES, Cell, Schedule, Trial
from probcoupling.synthetic.stack import Stack
from probcoupling.synthetic.statements import vocabulary_size

STACKED_PARAMETERS = {"cpu": 2**22, "cuda": 2**28}
"""The most parameters in one stack. Beyond these, stacking gains nothing and costs memory."""
STEPS_BETWEEN_CHECKS = 200
SECONDS_BETWEEN_SAVES = 120.0


def stacks_of(cell: Cell, runs: Sequence[Trial], device: torch.device) -> list[Sequence[Trial]]:
    """Split `runs` into as few stacks as fit, of about equal size."""
    parameters = parameter_count(SIZES[cell.size], vocabulary_size(cell))
    count = math.ceil(len(runs) / max(1, STACKED_PARAMETERS[device.type] // parameters))
    return [runs[len(runs) * k // count : len(runs) * (k + 1) // count] for k in range(count)]


def train_cell(
    cell: Cell, runs: Sequence[Trial], schedule: Schedule, device: torch.device, saves: Path
) -> Iterator[tuple[Trial, dict[str, np.ndarray]]]:
    """Yield each run with its readout columns, of shape (checkpoints, events), and its `loss`.

    Progress is kept in the folder `saves`. A later call with the same arguments goes on from it.
    """
    for members in stacks_of(cell, runs, device):
        name = hashlib.sha256(repr((cell, members, schedule)).encode()).hexdigest()[:16]
        readings = _train_stack(cell, members, schedule, device, saves / f"{name}.pt")
        for index, run in enumerate(members):
            yield run, {key: np.stack([r[key][index] for r in readings]) for key in readings[0]}


def _train_stack(
    cell: Cell, runs: Sequence[Trial], schedule: Schedule, device: torch.device, path: Path
) -> list[dict[str, Tensor]]:
    ends = [0, *schedule.checkpoint_steps(cell.events)]
    saved = read_checkpoint(path) or {"readings": []}
    readings = saved["readings"]
    if len(readings) == len(ends) - 1:
        return readings
    stack = Stack(cell, runs, schedule, device)
    if "state" in saved:
        for tensor, value in zip(stack.state(), saved.pop("state"), strict=True):
            tensor.copy_(value)

    step, saved_at = int(stack.step), time.monotonic()
    title = f"{cell.size}, N={cell.events}, {cell.condition}, {len(runs)} runs"
    with tqdm(desc=title, initial=step, total=ends[-1], unit="step", mininterval=2) as progress:
        while step < ends[-1]:
            if time.monotonic() - saved_at >= SECONDS_BETWEEN_SAVES:
                _save({"readings": readings, "state": stack.state()}, path)
                saved_at = time.monotonic()
            start, end = ends[len(readings)], ends[len(readings) + 1]
            steps = min(STEPS_BETWEEN_CHECKS, end - step)
            stack.advance(steps)
            step += steps
            _require_finite(stack, stack.loss_sum, "loss")
            if step == end:
                reading = read_events(stack.weights, stack.size, stack.vocabulary)
                _require_finite(stack, (reading["internal"] + reading["verbalized"]).T, "readout")
                readings.append(reading | {"loss": (stack.loss_sum / (end - start)).float().cpu()})
                stack.loss_sum.zero_()
            progress.update(steps)
    _save({"readings": readings}, path)
    return readings


def _require_finite(stack: Stack, values: Tensor, what: str) -> None:
    """Stop unless all `values`, whose last dimension is the runs, are finite."""
    finite = values.isfinite().reshape(-1, len(stack.runs)).all(0).tolist()
    broken = [run for run, fine in zip(stack.runs, finite, strict=True) if not fine]
    names = ", ".join(f"seed {run.seed} at rate {run.rate:g}" for run in broken)
    require(
        not broken,
        f"rates: the {what} of size {stack.cell.size}, N={stack.cell.events} was not finite by "
        f"step {int(stack.step)} for {names}. Use a lower rate.",
    )


def _save(contents: dict[str, Any], path: Path) -> None:
    with replacing(path) as draft:
        torch.save(contents, draft)
