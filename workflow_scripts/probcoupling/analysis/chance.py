"""What chance gives when targets are permuted: the null floor, and tests against it."""

from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np
from scipy.stats import zscore

from probcoupling.analysis.estimates import Estimate, average, p_value, undefined
from probcoupling.analysis.measures import (
    CONCORDANCE,
    LEAKAGE,
    Measure,
    complete_only,
    evaluate,
)
from probcoupling.analysis.members import Member, ReadItems, combined_p, grouped, on_entities
from probcoupling.analysis.readouts import Items, mean_of_defined
from probcoupling.analysis.resampling import permuted_moments
from probcoupling.analysis.runs import Run
from probcoupling.analysis.settings import Analysis
from probcoupling.analysis.statistics import NO_VARIANCE, Array, Moments, fold

READOUTS = ("internal", "verbalized")


def _permuted(values: Items, measure: Measure, dataset: str, analysis: Analysis) -> Estimate:
    """A statistic of (readout, target), with the same shuffles for every run of a dataset."""

    def moments(variables: Array) -> Moments:
        readout, target = complete_only(variables)
        names = (analysis.seed, dataset, "permuted targets")
        return permuted_moments(
            target, readout, np.zeros(len(target)), analysis.permutations, names
        )

    return evaluate(values, measure, moments)


def target_p(members: Sequence[Member], measure: Measure, analysis: Analysis) -> Estimate:
    """The one-sided p-value of a statistic of a readout and the target."""
    draws = [_permuted(m.values, measure, m.run.dataset, analysis) for m in members]
    return combined_p(members, draws)


def leakage_p(members: Sequence[Member], analysis: Analysis) -> Estimate:
    """Does raw c on unrelated attributes rise with the folded target?

    Each entity counts once, with its mean over attributes and seeds.
    """
    draws = []
    for dataset in grouped(members, lambda member: member.run.dataset):
        values = {
            name: mean_of_defined(np.array([member.values[name] for member in dataset]))
            for name in ("confidence", "target")
        }
        measure = LEAKAGE["r_confidence_target"]
        draws.append(_permuted(values, measure, dataset[0].run.dataset, analysis))
    return p_value(average(draws))


def _own_permutations(members: Sequence[Member], readout: str, analysis: Analysis) -> Estimate:
    """One dataset's mean leakage r, with each entity's attributes and seeds shuffled together.

    A mean of correlations is the correlation of the mean z-score, times that score's spread.
    """
    target = mean_of_defined(np.array([member.values["target"] for member in members]))
    known = ~np.isnan(target)
    scores = [
        np.nan_to_num(zscore(folded, nan_policy="omit")) / np.isfinite(folded).mean()
        for folded in (fold(member.values[readout][known]) for member in members)
        if np.isfinite(folded).sum() > 2 and np.nanvar(folded) > NO_VARIANCE
    ]
    if not scores:
        return undefined(f"no variation in folded {readout}")
    score = np.mean(scores, axis=0)
    values = {"score": score, "target": target[known]}
    measure = Moments.pearson, ("score", "folded target")
    return Estimate(
        _permuted(values, measure, members[0].run.dataset, analysis).draws * score.std()
    )


class NullFloors:
    """The untouched models against permuted targets. Groups share these, so they are cached."""

    def __init__(self, runs: Iterable[Run], read: ReadItems, analysis: Analysis) -> None:
        self._untouched = sorted((run for run in runs if run.untouched), key=lambda run: run.seed)
        self._read, self._analysis = read, analysis
        self._draws = cache(self._permute)

    def _permute(self, run: Run, entities: tuple[str, ...], unrelated: bool) -> list[Estimate]:
        """The internal and the verbalized readout's permutations."""
        rule = self._analysis.confidence_rule
        items = self._read(run, [rule])[rule]
        names = np.unique(items["attribute"][~items["relevant"]]).tolist() if unrelated else [""]
        if not names:
            return [undefined("the untouched run has no unrelated attributes")] * 2
        attributes = [on_entities(items, name, np.array(entities)) for name in names]
        measures = [
            LEAKAGE[f"r_{readout}_target"] if unrelated else CONCORDANCE[f"ccc_{readout}_target"]
            for readout in READOUTS
        ]
        return [
            average([_permuted(each, measure, run.dataset, self._analysis) for each in attributes])
            for measure in measures
        ]

    def of(self, members: Sequence[Member]) -> Estimate:
        """What either readout exceeds in a share alpha of permutations, on the group's entities.

        For leakage the group's own readouts count too: their attributes may share more noise than
        the untouched model's, and then their mean varies more.
        """
        datasets, by_dataset = grouped(members, lambda member: member.run.dataset), []
        for first, *_ in datasets:
            run = next((run for run in self._untouched if run.is_baseline_of(first.run)), None)
            if run is None:
                return undefined(f"no untouched run on {first.run.dataset}")
            by_dataset.append(self._draws(run, tuple(first.items.tolist()), bool(first.attribute)))
        readouts = [average(draws) for draws in zip(*by_dataset, strict=True)]
        if members[0].attribute and any(each.defined for each in readouts):
            readouts += [
                average([_own_permutations(each, readout, self._analysis) for each in datasets])
                for readout in READOUTS
            ]
        level = 1 - self._analysis.alpha
        floors = [np.quantile(each.draws[1:], level) for each in readouts if each.defined]
        return Estimate(np.array([max(floors)])) if floors else readouts[0]
