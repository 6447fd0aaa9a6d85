"""How uncertainty is installed by training: the recipe of the paper's section B.5."""

import math
from dataclasses import dataclass

from probcoupling.errors import require


@dataclass(frozen=True, kw_only=True)
class Recipe:
    learning_rate: float
    """The peak of the cosine schedule."""
    epochs: int = 5
    """Passes over the passages. The one with the lowest validation loss is kept."""
    batch: int = 16
    """Passages per update, however many GPUs share them."""
    weight_decay: float = 0.01
    """AdamW's decay, on all weights but biases and norms."""
    warmup: float = 0.05
    """The share of updates over which the learning rate rises from zero."""
    clip: float = 1.0
    """The largest gradient norm."""

    def __post_init__(self) -> None:
        rate, decay = self.learning_rate, self.weight_decay
        require(0 < rate <= 1, f"learning_rate must be above 0 and at most 1, not {rate}")
        require(1 <= self.epochs <= 1000, f"epochs must be from 1 to 1000, not {self.epochs}")
        require(1 <= self.batch <= 4096, f"batch must be from 1 to 4096, not {self.batch}")
        require(0 <= decay <= 1, f"weight_decay must be from 0 to 1, not {decay}")
        require(0 <= self.warmup < 1, f"warmup must be at least 0 and below 1, not {self.warmup}")
        require(0 < self.clip < math.inf, f"clip must be finite and above 0, not {self.clip}")


@dataclass(frozen=True, kw_only=True)
class Lora(Recipe):
    learning_rate: float = 1e-4
    """The peak of the cosine schedule."""
    rank: int = 14
    """The rank of the adapter on each linear layer."""
    alpha: float | None = None
    """Adapters are scaled by alpha / rank. Twice the rank by default, which keeps that scale."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(1 <= self.rank <= 1024, f"rank must be from 1 to 1024, not {self.rank}")
        alpha = 2 * self.rank if self.alpha is None else self.alpha
        require(0 < alpha < math.inf, f"alpha must be finite and above 0, not {alpha}")
        object.__setattr__(self, "alpha", alpha)

    @property
    def scale(self) -> float:
        assert self.alpha is not None
        return self.alpha / self.rank


@dataclass(frozen=True, kw_only=True)
class Full(Recipe):
    learning_rate: float = 2e-5
    """The peak of the cosine schedule."""
