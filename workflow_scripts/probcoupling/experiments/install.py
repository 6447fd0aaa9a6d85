"""Sections 6.1 and 6.2: install a target through one source. Do both readouts follow it?"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from probcoupling.data.passages.sources import MAIN
from probcoupling.experiments.grids import UNTOUCHED, Condition, Figure, InstallingGrid, Source
from probcoupling.settings.base import Several

if TYPE_CHECKING:
    from pandas import DataFrame

    from probcoupling.analysis.tables import RunSet


def scatter(runs: "RunSet") -> "DataFrame":
    """Every entity's target and readouts."""
    from probcoupling.analysis import scatter

    return scatter.scatter(runs)


def concordance(runs: "RunSet") -> "DataFrame":
    """Each readout's CCC with the target, and with the other readout."""
    from probcoupling.analysis.measures import CONCORDANCE
    from probcoupling.analysis.tables import CCCS, group_table

    rows = [group.row(group.measure(CONCORDANCE) | group.null_floor()) for group in runs.groups()]
    return group_table(rows, CCCS)


def correlation(runs: "RunSet") -> "DataFrame":
    """The readouts' correlation, what is left of it given the target, and the coupling tests."""
    from probcoupling.analysis.coupling import basis, coupling_test, rank_test, seed_difference_test
    from probcoupling.analysis.estimates import with_intervals
    from probcoupling.analysis.measures import CORRELATION
    from probcoupling.analysis.tables import COUPLING, group_table

    rows = []
    for group in runs.groups(untouched=True):
        estimates = group.measure(CORRELATION)
        for test in (coupling_test, seed_difference_test, rank_test):
            estimates |= test(group.members, runs.analysis)
        rows.append(group.row(estimates, coupling_basis=basis(group.members)))
    seeds = [*with_intervals("seed_difference_r"), "seed_difference_p", "seed_difference_q"]
    ranks = [*with_intervals("rank_r"), "rank_p", "rank_q"]
    return group_table(rows, [*with_intervals(*CORRELATION), *COUPLING, *seeds, *ranks])


class Install(InstallingGrid):
    figures: ClassVar[Sequence[Figure]] = (
        Figure("scatter", "scatter.scatter", scatter),
        Figure("fig3", "alignment.concordance", concordance, base_models=False, fft=False),
        Figure("fig5", "partial_correlation.scatter", correlation, base_models=False, fft=False),
        Figure("fig8", "alignment.concordance", concordance),
        Figure("fig11", "partial_correlation.scatter", correlation, base_models=False),
    )

    sources: Several[Source] = list(MAIN)  # noqa: RUF012

    def conditions(self, study_seeds: list[int] | None) -> list[Condition]:
        """The untouched model is read too, for the null floor."""
        return [*self.installing(self.sources, study_seeds), UNTOUCHED]
