"""The probabilities that an entity is given: its target p, and the q that mixtures assert (6.1).

Both are whole percentages, so that shares of passages can be counted in integers.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from probcoupling.errors import require
from probcoupling.streams import stream

LEVELS = (0.1, 0.3, 0.5, 0.7, 0.9)
STEEPEST = 100


def percent(probability: float) -> int:
    return round(probability * 100)


def checked_probability(what: str, probability: float) -> float:
    """`probability` without its rounding error, if it is a whole percentage from 1 to 99."""
    require(
        0.005 < probability < 0.995 and abs(probability * 100 - percent(probability)) < 1e-4,
        f"{what} must be from 0.01 to 0.99 in steps of 0.01, not {probability:g}",
    )
    return percent(probability) / 100


def checked_levels(levels: Sequence[float]) -> list[float]:
    """The setting `levels`, sorted so that its order changes no entity."""
    distinct = sorted({checked_probability("a level", level) for level in levels})
    require(len(distinct) >= 2, "list at least two levels, or no readout can follow the target")
    return distinct


@dataclass(frozen=True, kw_only=True)
class MixtureQ:
    """The settings `mixture_q`: q as a function of p. With neither, q is independent of p."""

    slope: float | None = None
    """The log-odds of q are so many times those of p. Above 1 the source is overconfident."""
    mapping: dict[float, float] | None = None
    """The q of each level of p."""

    def __post_init__(self) -> None:
        require(
            self.slope is None or self.mapping is None,
            "slope and mapping are both set; keep one of them",
        )
        require(
            abs(self.slope or 0) <= STEEPEST,
            f"slope must be from -{STEEPEST} to {STEEPEST}, not {self.slope}",
        )
        for pair in (self.mapping or {}).items():
            for probability in pair:
                checked_probability("mapping entries", probability)

    def of(self, target: float) -> float | None:
        """The q that goes with a target, or None if q is drawn independently."""
        if self.mapping is not None:
            percents = {percent(p): percent(q) for p, q in self.mapping.items()}
            require(
                percent(target) in percents,
                f"`mixture_q.mapping` gives no q for the target {target:g}. List every level.",
            )
            return percents[percent(target)] / 100
        if self.slope is None:
            return None
        odds = (target / (1 - target)) ** self.slope
        return min(max(percent(odds / (1 + odds)), 1), 99) / 100


INDEPENDENT = MixtureQ()


def draw_targets(
    levels: Sequence[float], mixture_q: MixtureQ, dataset: str, seed: int
) -> Iterator[tuple[float, float]]:
    """The p and the q of each entity in turn.

    They come from random Latin squares. So with n levels, each block of n entities has every level
    of p and of an independent q once, and each block of n * n has every pair of levels once.
    """
    rng, n = stream(seed, dataset, "targets"), len(levels)
    while True:
        p, q = rng.permutation(levels).tolist(), rng.permutation(levels).tolist()
        for shift in rng.permutation(n):
            for index in rng.permutation(n):
                yield p[index], mixture_q.of(p[index]) or q[(index + shift) % n]
