"""Checkpoints of a training run, each of which appears whole or not at all."""

import shutil
import time
import uuid
from pathlib import Path
from typing import Any

import torch

from probcoupling.atomic import settle
from probcoupling.models.saved_state import read_checkpoint
from probcoupling.training.sharding import Workers

SHORTEST_WAIT = 20.0
"""Seconds between checkpoints, at least."""
WAIT_PER_WRITE = 20
"""A checkpoint that took a second to write is followed by this many seconds without one."""
FIRST_GUESS = 1e9
"""Bytes written per second, until a checkpoint has been timed."""


class Checkpoints:
    """A folder `step-N` with a file for each worker. Only the newest is kept."""

    def __init__(self, folder: Path, workers: Workers, size: int) -> None:
        # Shards fit only the number of workers that wrote them.
        self.folder, self.workers = folder / f"workers-{workers.count}", workers
        self.folder.mkdir(parents=True, exist_ok=True)
        self._wait_after(size * workers.count / FIRST_GUESS)

    def _wait_after(self, seconds: float) -> None:
        self.next = time.monotonic() + max(SHORTEST_WAIT, WAIT_PER_WRITE * seconds)

    def due(self) -> bool:
        return self.workers.gather(time.monotonic() >= self.next)[0]

    def load(self) -> dict[str, Any] | None:
        saved = self.workers.gather(sorted(self.folder.glob("step-*")))[0]
        state = read_checkpoint(saved[-1] / f"{self.workers.rank}.pt") if saved else None
        if all(self.workers.gather(state is not None)):
            return state
        for damaged in saved if self.workers.rank == 0 else []:
            shutil.rmtree(damaged, ignore_errors=True)
        return None

    def save(self, step: int, state: dict[str, Any]) -> None:
        start, name = time.monotonic(), f"step-{step:09}"
        draft = self.folder / self.workers.gather(f"draft-{step:09}-{uuid.uuid4().hex}")[0]
        draft.mkdir(exist_ok=True)
        with (draft / f"{self.workers.rank}.pt").open("wb") as file:
            torch.save(state, file)
        self.workers.gather("written")
        if self.workers.rank == 0:
            settle(draft, self.folder / name)
            for other in list(self.folder.iterdir()):
                if int(other.name.split("-")[1]) < step:
                    shutil.rmtree(other, ignore_errors=True)
        self._wait_after(time.monotonic() - start)
