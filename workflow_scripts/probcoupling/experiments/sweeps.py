"""Sweeps and learning curves: the headline statistics along a varied setting, or the epochs.

They have no runs of their own. `vary` and `read_every_epoch` multiply those of the experiments.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from probcoupling.analysis.runs import Run
from probcoupling.experiments.grids import Figure

if TYPE_CHECKING:
    from pandas import DataFrame

    from probcoupling.analysis.tables import RunSet


def headlines(runs: "RunSet") -> "DataFrame":
    """The estimates behind RQ1 to RQ3, and the CCCs, for each value of the varied settings."""
    from probcoupling.analysis.coupling import coupling_r, ranked
    from probcoupling.analysis.estimates import with_intervals
    from probcoupling.analysis.measures import CONCORDANCE
    from probcoupling.analysis.statistics import Moments
    from probcoupling.analysis.tables import group_table

    measures = {
        f"r_{readout}_target": (Moments.pearson, (readout, "target"))
        for readout in ("internal", "both", "completion")
    } | CONCORDANCE
    rows = [
        group.row(
            group.measure(measures) | {"rank_r": coupling_r(group.members, ranked(group.members))}
        )
        for group in runs.groups(untouched=True)
    ]
    return group_table(rows, with_intervals("rank_r", *measures))


def learning_curves(runs: "RunSet") -> "DataFrame":
    """The same after each epoch. Epoch 0 is the untouched model, on the same entities."""
    import numpy as np

    from probcoupling.analysis.readouts import Items
    from probcoupling.analysis.settings import Rule

    trained = [run for run in runs.runs if not run.untouched]
    starts = {
        run.at_epoch(0): (untouched, run)
        for run in trained
        for untouched in runs.runs
        if run == run.at_epoch(1) and untouched.is_baseline_of(run)
    }

    def read(run: Run, rules: Sequence[Rule]) -> dict[Rule, Items]:
        if run not in starts:
            return runs.read(run, rules)
        before, after = (runs.read(each, rules) for each in starts[run])
        same = np.isin(before[rules[0]]["item"], after[rules[0]]["item"])
        return {rule: {name: all_[same] for name, all_ in before[rule].items()} for rule in rules}

    return headlines(replace(runs, runs=[*starts, *trained], read=read))


SWEEP = Figure("sweep", "sweeps.sweep", headlines)
LEARNING = Figure("learning", "sweeps.learning", learning_curves)
