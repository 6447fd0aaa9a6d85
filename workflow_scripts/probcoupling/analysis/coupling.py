"""Do the two readouts move together among entities that were shown the same evidence?

Verbalized takes its side from the internal argmax, so the paper's statistics are high even for a
constant confidence. RQ3 therefore rests on `rank_test`, which uses the both-answers readout. The
coupling and seed-difference tests on the raw confidence are diagnostics, and decide no verdict.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.stats import rankdata

from probcoupling.analysis.estimates import Estimate, undefined
from probcoupling.analysis.measures import Measure, bootstrap, evaluate
from probcoupling.analysis.members import Member, combined_p, grouped, over_group
from probcoupling.analysis.resampling import permuted_moments, permuted_t
from probcoupling.analysis.settings import Analysis
from probcoupling.analysis.statistics import NO_VARIANCE, Array, Moments
from probcoupling.data.passages.sources import asserted_share

CORRELATION: Measure = (Moments.pearson, ("confidence", "chosen"))


@dataclass(frozen=True)
class Comparison:
    """A stated and an internal number, less their stratum's means. NaN if alone in it."""

    confidence: Array
    chosen: Array
    strata: Array

    @classmethod
    def within(cls, strata: Array, confidence: Array, chosen: Array) -> "Comparison":
        usable = ~np.isnan(confidence + chosen)
        sizes = np.bincount(strata, usable)[strata]

        def centred(x: Array) -> Array:
            means = np.bincount(strata, np.where(usable, x, 0))[strata] / sizes.clip(min=1)
            return np.where(usable & (sizes > 1), x - means, np.nan)

        return cls(centred(confidence), centred(chosen), strata)

    @property
    def informative(self) -> Array:
        return ~np.isnan(self.confidence)

    @property
    def varying(self) -> Array:
        """The entities of those strata in which neither number is tied throughout."""
        spreads = [
            np.bincount(self.strata, np.nan_to_num(x) ** 2) for x in (self.confidence, self.chosen)
        ]
        return self.informative & (np.minimum(*spreads) > NO_VARIANCE)[self.strata]

    def _explained(self, estimate: Estimate) -> Estimate:
        if estimate.defined:
            return estimate
        if self.informative.sum() < 3:
            return undefined("fewer than 3 items with both readouts share a stratum")
        return undefined(f"{estimate.reason} within strata")

    def r(self, weights: Array) -> Estimate:
        """The correlation within strata, with its bootstrap resamples."""
        return self._explained(bootstrap(vars(self), weights, CORRELATION))

    def permuted(self, analysis: Analysis, *names: str) -> Estimate:
        """The same correlation, with c shuffled within strata by the random stream `names`."""
        kept = self.informative
        seeded: tuple[str | int, ...] = (analysis.seed, *names)

        def moments(variables: Array) -> Moments:
            c, chosen = variables[:, kept]
            return permuted_moments(c, chosen, self.strata[kept], analysis.permutations, seeded)

        return self._explained(evaluate(vars(self), CORRELATION, moments))

    def studentised(self, analysis: Analysis, *names: str) -> Estimate:
        """As `permuted`, but over its standard error, as differences between seeds need."""
        kept = self.informative
        seeded: tuple[str | int, ...] = (analysis.seed, *names)
        observed = self.r(np.ones((len(kept), 1)))
        if not observed.defined:
            return observed
        c, chosen, strata = self.confidence[kept], self.chosen[kept], self.strata[kept]
        return Estimate(permuted_t(c, chosen, strata, analysis.permutations, seeded))


def strata_of(*columns: Array) -> Array:
    """A number for each combination of values. NaN is a value of its own."""
    strata = np.zeros(len(columns[0]), dtype=int)
    for column in columns:
        levels, level = np.unique(column, return_inverse=True)
        strata = np.unique(strata * len(levels) + level, return_inverse=True)[1]
    return strata


def basis(members: Sequence[Member]) -> str:
    """What could move both readouts without any coupling; see docs/results.md."""
    if members[0].run.untouched:
        return "observational"
    if members[0].run.method != "icl":
        return "trained"
    controlled = all(not np.isnan(m.values["redrawn_chosen"]).all() for m in members)
    return "independent-draw" if controlled else "shared-draw"


def _evidence(member: Member) -> dict[str, Array]:
    """What each entity was shown. Its target stands in where the realised share is not known."""
    values = member.values
    realised = np.where(np.isnan(values["realised"]), values["target"], values["realised"])
    shown = {"realised": realised, "pi": values["pi"]}
    if asserted_share(member.run.source):
        shown = {"target": values["target"], **shown, "q": values["q"]}
    return {name: column.round(6) for name, column in shown.items()}


def _ranked(member: Member) -> Comparison:
    # Sums of the same terms differ in their last bits, which must not break a tie. Masses are
    # float32, so in the stated number anything beyond six decimals is rounding as well.
    pair = member.values["both"].round(12).round(6), member.values["internal"].round(12)
    if member.run.on_questions:
        strata, needed = strata_of(np.sign(member.values["target"] - 0.5)), []
    else:
        shown = _evidence(member)
        strata = strata_of(*shown.values())
        needed = [shown[name] for name in ("realised", "q") if name in shown]
    usable = ~np.isnan([*pair, *needed]).any(axis=0)
    sizes = np.where(usable, np.bincount(strata, usable)[strata], np.nan)
    # Ranks run on from one stratum to the next, and `within` takes out each one's mean.
    ranks = [rankdata(strata_of(np.asarray(~usable), strata, each)) / sizes for each in pair]
    return Comparison.within(strata, *ranks)


def ranked(members: Sequence[Member]) -> list[Comparison]:
    """The ranks of the both-answers and internal readouts among entities with equal evidence.

    An entity whose evidence is not known is left out. Questions are compared with those that have
    the same right option.
    """
    return [_ranked(member) for member in members]


def rank_p(
    members: Sequence[Member], compared: Sequence[Comparison], analysis: Analysis
) -> Estimate:
    draws = [
        c.permuted(analysis, m.run.key, "ranks") for m, c in zip(members, compared, strict=True)
    ]
    return combined_p(members, draws)


def rank_test(members: Sequence[Member], analysis: Analysis) -> dict[str, Estimate]:
    compared = ranked(members)
    return {"rank_r": coupling_r(members, compared), "rank_p": rank_p(members, compared, analysis)}


def _columns(member: Member, draw: str = "") -> tuple[list[Array], Array, Array]:
    """What defines the strata, c, and the chosen answer's probability."""
    keys = [*_evidence(member).values(), member.values[f"{draw}choices"]]
    return keys, member.values[f"{draw}confidence"], member.values[f"{draw}chosen"]


def compare(member: Member, *, redrawn: bool) -> Comparison:
    """With `redrawn`, the choice and its probability come from the other draw of passages."""
    keys, confidence, chosen = _columns(member, "redrawn_" * redrawn)
    return Comparison.within(strata_of(*keys), confidence, chosen)


def comparisons(members: Sequence[Member]) -> list[Comparison]:
    redrawn = basis(members) == "independent-draw"
    return [compare(member, redrawn=redrawn) for member in members]


def coupling_r(members: Sequence[Member], compared: Sequence[Comparison]) -> Estimate:
    return over_group(members, [c.r(m.weights) for m, c in zip(members, compared, strict=True)])


def permute(
    members: Sequence[Member], compared: Sequence[Comparison], analysis: Analysis
) -> list[Estimate]:
    return [
        comparison.permuted(analysis, member.run.key, member.attribute, "coupling")
        for member, comparison in zip(members, compared, strict=True)
    ]


def coupling_test(members: Sequence[Member], analysis: Analysis) -> dict[str, Estimate]:
    compared = comparisons(members)
    return {
        "coupling_r": coupling_r(members, compared),
        "coupling_p": combined_p(members, permute(members, compared, analysis)),
    }


def _difference(one: Member, other: Member) -> Comparison:
    """One seed minus the other, where both chose alike, so that an entity's leaning cancels."""
    (keys, c, chosen), (other_keys, other_c, other_chosen) = _columns(one), _columns(other)
    difference = np.where(keys[-1] == other_keys[-1], c - other_c, np.nan)
    return Comparison.within(strata_of(*keys, *other_keys), difference, chosen - other_chosen)


def seed_difference_test(members: Sequence[Member], analysis: Analysis) -> dict[str, Estimate]:
    """The coupling test on differences between successive seeds, which cancel what is stable."""
    datasets = grouped(members, lambda member: member.run.dataset)
    pairs = [pair for dataset in datasets for pair in pairwise(dataset)]
    if basis(members) != "trained":
        r = p = undefined("only training has seeds that change the model")
    elif not pairs:
        r = p = undefined("needs two seeds")
    else:
        firsts, compared = [one for one, _ in pairs], [_difference(*pair) for pair in pairs]
        r = coupling_r(firsts, compared)
        draws = [
            difference.studentised(analysis, first.run.key, "seed difference")
            for first, difference in zip(firsts, compared, strict=True)
        ]
        p = combined_p(firsts, draws)
    return {"seed_difference_r": r, "seed_difference_p": p}
