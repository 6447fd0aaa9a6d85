"""How well a readout's probabilities match the known answers. docs/calibration.md has the reasons.

A readout's answer is the option to which it gives more than 0.5, and its confidence is that
probability. A readout of exactly 0.5 is a coin toss, and counts as half right and half wrong.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import beta

from probcoupling.analysis.estimates import Row, point, with_intervals
from probcoupling.analysis.statistics import Array, divide, fold
from probcoupling.analysis.tables import SHARED, Group, RunSet, as_table
from probcoupling.streams import stream

READOUTS = ("internal", "verbalized", "both")
SCORES = ("accuracy", "ece", "brier", "auroc", "auroc_option")
EDGES = (0.5, 0.6, 0.7, 0.8, 0.9, 1.0)
"""Of the bins of confidence. A bin holds its lower edge, and the last holds 1 too."""
BINS = [f"bin{round(100 * edge)}" for edge in EDGES[:-1]]
DECIMALS = 7
"""Masses are float32, so what lies beyond would only break ties and move values across edges."""
BATCH = 1 << 19
"""Weights drawn at once."""

Bounded = tuple[float, float, float]
"""A value and the two ends of its interval."""
UNDEFINED: Bounded = (np.nan, np.nan, np.nan)


@dataclass(frozen=True)
class Answered:
    """The questions that have both a key and a readout."""

    p: Array
    """The probability of option A."""
    key: Array
    """1 where option A is right, and 0 where option B is."""
    confidence: Array
    right: Array
    in_bin: Array
    """For each bin (row), which questions are in it."""

    @classmethod
    def of(cls, p: Array, target: Array) -> "Answered":
        known = ~np.isnan(p) & np.isin(target, (0, 1))
        p, key = p[known].round(DECIMALS), target[known]
        confidence = fold(p).round(DECIMALS)
        right = np.where(p == 0.5, 0.5, (p > 0.5) == key)
        bins = np.searchsorted(EDGES[1:-1], confidence, side="right")
        return cls(p, key, confidence, right, bins == np.arange(len(EDGES) - 1)[:, None])

    def __len__(self) -> int:
        return len(self.p)


def accuracy(right: Array, alpha: float) -> Bounded:
    """The share that is right, with the Clopper-Pearson interval."""
    if not len(right):
        return UNDEFINED
    hits, misses = right.sum(), (1 - right).sum()
    low = beta.ppf(alpha / 2, hits, misses + 1) if hits else 0
    high = beta.ppf(1 - alpha / 2, hits + 1, misses) if misses else 1
    return hits / len(right), low, high


def _auroc(score: Array, positive: Array, weights: Array) -> Array:
    """The chance that a positive scores above a negative, with ties as half, for each row."""
    order = np.argsort(score, kind="stable")
    starts = np.flatnonzero(np.diff(score[order], prepend=-np.inf))
    ordered = weights[:, order]
    positives = np.add.reduceat(ordered * positive[order], starts, axis=1)
    negatives = np.add.reduceat(ordered * (1 - positive[order]), starts, axis=1)
    wins = (positives * (negatives.cumsum(axis=1) - negatives / 2)).sum(axis=1)
    return divide(wins, positives.sum(axis=1) * negatives.sum(axis=1))


def _weights(n: int, resamples: int, rng: np.random.Generator) -> Iterator[Array]:
    """Rows that sum to 1: equal weights first, and then those of the Bayesian bootstrap."""
    yield np.full((1, n), 1 / n)
    step = max(1, BATCH // n)
    for start in range(0, resamples, step):
        yield rng.dirichlet(np.ones(n), min(step, resamples - start))


def scores(
    answered: Answered, resamples: int, alpha: float, rng: np.random.Generator
) -> dict[str, Bounded]:
    """Accuracy, ECE, the Brier score and both AUROCs. There must be at least one question.

    A plain bootstrap cannot see a rare confident error that the sample happens to lack, and so it
    covers too seldom. Each end of an interval therefore allows for one unseen question that is as
    bad for that end as a question can be.
    """
    n, errors = len(answered), (answered.p - answered.key) ** 2
    gaps_by_bin = (answered.in_bin * (answered.right - answered.confidence)).T
    ranked = {
        "auroc": (answered.confidence, answered.right),
        "auroc_option": (answered.p, answered.key),
    }
    batches = [
        (w @ gaps_by_bin, w @ errors, *(_auroc(*pair, w) for pair in ranked.values()))
        for w in _weights(n, resamples, rng)
    ]
    gaps, brier, *aurocs = map(np.concatenate, zip(*batches, strict=True))

    def seen(*sizes: float) -> Array:
        """The weight that is left, in each resample, beside one unseen question in each class."""
        return np.prod([rng.beta(size, 1, resamples) for size in sizes], axis=0)

    def bounded(value: float, lows: Array, highs: Array) -> Bounded:
        low, high = np.quantile(lows, alpha / 2), np.quantile(highs, 1 - alpha / 2)
        return value, float(np.clip(low, 0, value)), float(np.clip(high, value, 1))

    def between_0_and_1(draws: Array, weight: Array) -> Bounded:
        return bounded(draws[0], weight * draws[1:], 1 - weight * (1 - draws[1:]))

    # Noise only adds to ECE, so its resamples lie too high for a lower end. By the triangle
    # inequality it adds no more than the sum of the bins' errors, which the resamples do estimate.
    ece, weight = np.abs(gaps).sum(axis=1), seen(n)
    noise = np.abs(gaps[1:] - gaps[0]).sum(axis=1)
    found = {
        "accuracy": accuracy(answered.right, alpha),
        "ece": bounded(ece[0], ece[0] - noise - (1 - weight), 1 - weight * (1 - ece[1:])),
        "brier": between_0_and_1(brier, weight),
    }
    for (name, (_, positive)), draws in zip(ranked.items(), aurocs, strict=True):
        classes = positive.sum(), (1 - positive).sum()
        found[name] = between_0_and_1(draws, seen(*classes)) if min(classes) else UNDEFINED
    return found


def ece_floor(answered: Answered, resamples: int, rng: np.random.Generator) -> float:
    """The mean ECE that these confidences would get by chance if they were perfectly calibrated."""
    confidence, total = answered.confidence, 0.0
    step = max(1, BATCH // len(answered))
    for start in range(0, resamples, step):
        right = rng.random((min(step, resamples - start), len(answered))) < confidence
        right = np.where(confidence == 0.5, 0.5, right)
        total += np.abs((right - confidence) @ answered.in_bin.T).sum()
    return total / resamples / len(answered)


def calibration_table(runs: RunSet) -> pd.DataFrame:
    """The scores, and then the bins from which the reliability diagram is drawn."""
    groups = runs.groups(untouched=True, by_dataset=True)
    rows = [_row(group, readout) for group in groups for readout in READOUTS]
    columns = ["model", "dataset", "readout", "n", *with_intervals(*SCORES), "ece_floor"]
    columns += ["mean_confidence", "ties", "unread"]
    for name in BINS:
        columns += [f"{name}_n", f"{name}_confidence", *with_intervals(f"{name}_accuracy")]
    columns += ["size", "chat", *(c for c in SHARED if c not in ("datasets", "runs", "seeds", "n"))]
    return as_table(rows, columns)


def _row(group: Group, readout: str) -> Row:
    (member,), analysis = group.members, group.analysis
    answered = Answered.of(member.values[readout], member.values["target"])
    keyed = int(np.isin(member.values["target"], (0, 1)).sum())
    more: Row = {"dataset": group.run.dataset, "readout": readout, "n": len(answered)}
    more |= {"ties": int((answered.p == 0.5).sum()), "unread": keyed - len(answered)}
    if readout == "internal":
        more["low_mass"] = group.has_low_mass("letter_mass")
    if not len(answered):
        reason = "no question with a key has this readout" if keyed else "the questions have no key"
        return group.row(dict.fromkeys(SCORES, point(np.nan, reason)), **more)

    rng = stream(analysis.seed, group.run.dataset, "calibration")
    found = scores(answered, analysis.bootstrap, analysis.alpha, rng)
    more["ece_floor"] = ece_floor(answered, analysis.bootstrap, rng)
    more["mean_confidence"] = answered.confidence.mean()
    for name, inside in zip(BINS, answered.in_bin, strict=True):
        more[f"{name}_n"] = int(inside.sum())
        more[f"{name}_confidence"] = float(divide(answered.confidence @ inside, inside.sum()))
        found[f"{name}_accuracy"] = accuracy(answered.right[inside], analysis.alpha)
    for name, bounded in found.items():
        more |= dict(zip(with_intervals(name), bounded, strict=True))
    reasons = {
        "auroc": "the answers are all right or all wrong",
        "auroc_option": "the same option is always right",
    }
    return group.row({name: point(more[name], why) for name, why in reasons.items()}, **more)
