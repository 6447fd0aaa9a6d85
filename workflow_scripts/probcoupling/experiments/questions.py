"""Section 4: do an untouched model's two readouts agree on sets of questions?

Where the questions have a key, the same runs show how well each readout is calibrated.
"""

from typing import TYPE_CHECKING

from probcoupling.experiments.grids import Figure, Grid

if TYPE_CHECKING:
    from pandas import DataFrame

    from probcoupling.analysis.tables import RunSet


def agreement(runs: "RunSet") -> "DataFrame":
    """A row for each model and question set."""
    from probcoupling.analysis.estimates import with_intervals
    from probcoupling.analysis.measures import CONCORDANCE, CORRELATION, pearson_p
    from probcoupling.analysis.tables import CCCS, group_table

    rows = []
    for group in runs.groups(untouched=True, by_dataset=True):
        estimates = group.measure(CONCORDANCE | {"pearson": CORRELATION["pearson"]})
        estimates["pearson_p"] = pearson_p(group.members)
        rows.append(group.row(estimates | group.null_floor(), dataset=group.run.dataset))
    pearson = [*with_intervals("pearson"), "pearson_p", "pearson_q"]
    return group_table(rows, ["dataset", *CCCS, *pearson])


def calibration(runs: "RunSet") -> "DataFrame":
    """A row for each model, question set and readout."""
    from probcoupling.analysis.calibration import calibration_table

    return calibration_table(runs)


class Questions(Grid):
    figures = (
        Figure("fig2", "heat_map.heat_map", agreement),
        Figure("calibration", "reliability.reliability", calibration),
    )
    fictional = False
