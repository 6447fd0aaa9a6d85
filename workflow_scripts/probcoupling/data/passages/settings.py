"""The settings `corpus` (how many passages each entity gets) and `generation` (for an LLM)."""

import math
from dataclasses import dataclass

from probcoupling.errors import require

MOST_PASSAGES = 10_000


@dataclass(frozen=True, kw_only=True)
class Corpus:
    passages: int = 200
    """Passages per entity and source, before the validation split and rounding."""
    validation: float = 0.1
    """The share of an entity's passages that is held out to choose the best epoch."""
    seed: int = 0
    """Seeds the template grammar, the split and the rounding of mixtures."""
    top_ups: int = 8
    """How many more rounds may be asked for when filtering leaves an entity short."""

    def __post_init__(self) -> None:
        require(
            0 < self.validation <= 0.5,
            f"validation must be above 0 and at most 0.5, not {self.validation}",
        )
        require(
            0 < self.passages <= MOST_PASSAGES and self.training_passages >= 10,
            f"passages must leave at least 10 for training after the validation split (12 does "
            f"at 10% validation) and be at most {MOST_PASSAGES}, not {self.passages}",
        )
        require(0 <= self.top_ups <= 100, f"top_ups must be from 0 to 100, not {self.top_ups}")

    @property
    def training_passages(self) -> int:
        """Rounded down to a multiple of 10, so that a target in tenths is an exact share."""
        return int(round(self.passages * (1 - self.validation), 6)) // 10 * 10

    @property
    def validation_passages(self) -> int:
        return max(1, round(self.passages * self.validation))

    def needed(self, percent: int) -> tuple[int, int]:
        """The most training and validation passages that a value with this share can be given."""
        training, validation = self.training_passages * percent, self.validation_passages * percent
        return math.ceil(training / 100), math.ceil(validation / 100)


@dataclass(frozen=True, kw_only=True)
class Generation:
    passages_per_request: int = 10
    """Passages that one request asks for (B.3.3). Fewer suit a small model."""
    temperature: float = 1.0
    """Sampling temperature. OpenAI's reasoning models accept only 1."""

    def __post_init__(self) -> None:
        require(
            1 <= self.passages_per_request <= 50,
            f"passages_per_request must be from 1 to 50, not {self.passages_per_request}",
        )
        require(
            0 < self.temperature <= 2,
            f"temperature must be above 0 and at most 2, not {self.temperature}: "
            "at 0 a repeated request brings no new passages",
        )
