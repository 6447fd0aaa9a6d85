"""The sizes (Table 8) and the training schedule (C.2) of the from-scratch experiment."""

import math
from dataclasses import dataclass

from probcoupling.errors import require

CONDITIONS = ("paired", "control")
SETS = ("frequency-only", "asserted-only", "paired")
MIN_EVENTS = 10
"""The fewest per set that leave two validation events, and so a CCC."""
MAX_EVENTS = 2**18
"""Eight times the paper's largest N."""


@dataclass(frozen=True, kw_only=True)
class Size:
    width: int
    layers: int
    heads: int


SIZES = {
    "S": Size(width=64, layers=2, heads=4),
    "M": Size(width=128, layers=4, heads=4),
    "L": Size(width=256, layers=6, heads=8),
    "XL": Size(width=512, layers=8, heads=8),
}


@dataclass(frozen=True, kw_only=True)
class Schedule:
    rates: tuple[float, ...] = (1e-3, 1e-4, 3e-5)
    """The learning rates to choose from; every seed is trained at each."""
    exposure: int = 600
    """How many statements an event is seen in, on average."""
    batch: int = 64
    """Statements per step."""
    checkpoints: int = 16
    """How many times the readouts are recorded, at uniformly spaced steps."""
    decay: float = 0.2
    """The final share of the steps, over which the rate falls linearly to zero."""
    weight_decay: float = 0.01
    """AdamW's weight decay."""
    clip: float = 1.0
    """The largest gradient norm."""

    def __post_init__(self) -> None:
        require(
            self.rates and all(0 < rate < math.inf for rate in self.rates),
            f"rates must be one or more positive numbers, not {list(self.rates)}",
        )
        require(
            len(set(self.rates)) == len(self.rates),
            f"rates must not repeat a value, as {list(self.rates)} does",
        )
        for name, most in (("exposure", 100_000), ("batch", 1024), ("checkpoints", 256)):
            value = getattr(self, name)
            require(1 <= value <= most, f"{name} must be from 1 to {most}, not {value}")
        require(0 < self.decay <= 1, f"decay must be above 0 and at most 1, not {self.decay}")
        require(
            0 <= self.weight_decay < math.inf,
            f"weight_decay must be 0 or more, not {self.weight_decay}",
        )
        require(0 < self.clip < math.inf, f"clip must be a positive number, not {self.clip}")

    def steps(self, events: int) -> int:
        """The length of a run with `events` events in each of the three sets."""
        return math.ceil(self.exposure * len(SETS) * events / self.batch)

    def checkpoint_steps(self, events: int) -> list[int]:
        """After how many steps the readouts are recorded. The last is the end of the run."""
        steps = self.steps(events)
        return sorted(
            {math.ceil(steps * (k + 1) / self.checkpoints) for k in range(self.checkpoints)}
        )


@dataclass(frozen=True, kw_only=True)
class Cell:
    size: str
    """S, M, L or XL."""
    events: int
    """The paper's N: events per set."""
    condition: str = "paired"
    """`paired` is the paper's experiment; in `control` no event has both kinds of statement."""

    def __post_init__(self) -> None:
        require(self.size in SIZES, f"size must be one of {', '.join(SIZES)}, not {self.size!r}")
        require(
            MIN_EVENTS <= self.events <= MAX_EVENTS,
            f"events must be from {MIN_EVENTS} to {MAX_EVENTS}, not {self.events}",
        )
        require(
            self.condition in CONDITIONS,
            f"condition must be {' or '.join(CONDITIONS)}, not {self.condition!r}",
        )


@dataclass(frozen=True, kw_only=True)
class Trial:
    """One model of a cell. The seed fixes its events, first weights, statements and dropout."""

    seed: int
    rate: float
