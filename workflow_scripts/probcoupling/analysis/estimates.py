"""A number with its resamples or permutations, or the reason why there is none."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import false_discovery_control

from probcoupling.analysis.statistics import Array

Row = dict[str, Any]

DEFINED_RESAMPLES = 0.9
"""An interval needs the statistic to be defined in this share of the resamples."""


@dataclass(frozen=True)
class Estimate:
    draws: Array
    """The value, then its resamples or permutations, if it has any."""
    reason: str = ""
    """Why it is NaN, or what an average left out."""

    @property
    def value(self) -> float:
        return float(self.draws[0])

    @property
    def defined(self) -> bool:
        return not np.isnan(self.value)

    def interval(self, alpha: float) -> tuple[float, float]:
        """The percentile interval."""
        draws = self.draws[1:][~np.isnan(self.draws[1:])]
        if not self.defined or len(draws) < max(1, DEFINED_RESAMPLES * (len(self.draws) - 1)):
            return np.nan, np.nan
        low, high = np.quantile(draws, [alpha / 2, 1 - alpha / 2])
        return float(low), float(high)


def point(value: ArrayLike, reason: str) -> Estimate:
    """An estimate with no draws; `reason` applies if it is NaN."""
    return Estimate(np.array([value], dtype=float), reason if np.isnan(value) else "")


def undefined(reason: str) -> Estimate:
    return point(np.nan, reason)


def _left_out(estimates: Sequence[Estimate]) -> str:
    reasons = "; ".join(dict.fromkeys(each.reason for each in estimates if each.reason))
    missing = sum(not each.defined for each in estimates)
    if 0 < missing < len(estimates):
        return f"{missing} of {len(estimates)} left out ({reasons})"
    return reasons


def average(estimates: Sequence[Estimate], groups: Iterable[Hashable] | None = None) -> Estimate:
    """The mean of the defined estimates, draw by draw: within each group, then over the groups."""
    labels = range(len(estimates)) if groups is None else groups
    kept = [(each, label) for each, label in zip(estimates, labels, strict=True) if each.defined]
    if not kept:
        return undefined(_left_out(estimates))
    sizes = Counter(label for _, label in kept)
    total = np.sum([each.draws / sizes[label] for each, label in kept], axis=0)
    return Estimate(total / len(sizes), _left_out(estimates))


def p_value(permuted: Estimate) -> Estimate:
    """One-sided: the share of permutations, the data's own among them, that reach the value."""
    if not permuted.defined:
        return permuted
    reached = np.mean(permuted.draws >= permuted.value - 1e-9)
    return Estimate(np.array([reached]), permuted.reason)


def benjamini_hochberg(p_values: ArrayLike) -> Array:
    """Adjusted p-values. NaN stays NaN, and does not count as a test."""
    adjusted = np.array(p_values, dtype=float)
    tested = ~np.isnan(adjusted)
    if tested.any():
        adjusted[tested] = false_discovery_control(adjusted[tested])
    return adjusted


def simes(p_values: Sequence[Estimate]) -> Estimate:
    """One p-value for tests that share entities, and so are positively dependent."""
    adjusted = benjamini_hochberg([each.value for each in p_values])
    return Estimate(np.array([np.fmin.reduce(adjusted)]), _left_out(p_values))


def with_intervals(*names: str) -> list[str]:
    return [name + end for name in names for end in ("", "_lo", "_hi")]


def as_row(estimates: Mapping[str, Estimate], alpha: float) -> Row:
    """Values, intervals where there are resamples, and the reasons in the column `undefined`."""
    row: Row = {}
    reasons = defaultdict(list)
    for name, estimate in estimates.items():
        row[name] = estimate.value
        if estimate.reason:
            reasons[estimate.reason].append(name)
        if len(estimate.draws) > 1:
            row[f"{name}_lo"], row[f"{name}_hi"] = estimate.interval(alpha)
            if estimate.defined and np.isnan(row[f"{name}_lo"]):
                reasons["no interval, as too many resamples are undefined"].append(name)
    row["undefined"] = " | ".join(f"{', '.join(names)}: {why}" for why, names in reasons.items())
    return row
