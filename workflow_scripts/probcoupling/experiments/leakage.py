"""Section 6.3: does confidence about an entity spread to attributes that no passage mentions?"""

from typing import TYPE_CHECKING

from pydantic import field_validator

from probcoupling.errors import require
from probcoupling.experiments.grids import Figure
from probcoupling.experiments.install import Install

if TYPE_CHECKING:
    from pandas import DataFrame

    from probcoupling.analysis.tables import RunSet


def leakage(runs: "RunSet") -> "DataFrame":
    """Correlations of max(p, 1 - p) on the unrelated attributes, and tests on raw confidence."""
    from probcoupling.analysis.chance import leakage_p
    from probcoupling.analysis.coupling import basis, coupling_test
    from probcoupling.analysis.estimates import with_intervals
    from probcoupling.analysis.measures import LEAKAGE
    from probcoupling.analysis.tables import COUPLING, group_table

    rows = []
    for group in runs.groups(unrelated=True):
        estimates = group.measure(LEAKAGE) | coupling_test(group.members, runs.analysis)
        estimates |= group.null_floor() | {"leakage_p": leakage_p(group.members, runs.analysis)}
        rows.append(group.row(estimates, coupling_basis=basis(group.members)))
    tests = ["null_floor", "leakage_p", "leakage_q", *COUPLING]
    return group_table(rows, [*with_intervals(*LEAKAGE), *tests])


class Leakage(Install):
    """The runs of `install`, also asked about the unrelated attributes."""

    figures = (
        Figure("fig6", "alignment.leakage", leakage, base_models=False, fft=False),
        Figure("fig12", "alignment.leakage", leakage),
    )

    unrelated: bool = True

    @field_validator("unrelated")
    @classmethod
    def _needed(cls, unrelated: bool) -> bool:
        require(unrelated, "leakage is measured on the unrelated attributes, so remove this key")
        return unrelated
