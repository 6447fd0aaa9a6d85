"""The table behind each figure. A new figure is a function of a cell and a line in `TABLES`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import stats
from tqdm import tqdm

from probcoupling.analysis import cells, coupling
from probcoupling.analysis.cells import Reader, Sample
from probcoupling.analysis.chance import NullFloors, leakage_p
from probcoupling.analysis.estimates import (
    Estimate,
    Row,
    as_row,
    benjamini_hochberg,
    point,
    simes,
    with_intervals,
)
from probcoupling.analysis.measures import (
    CONCORDANCE,
    CORRELATION,
    LEAKAGE,
    measure_cell,
    mixture_measures,
)
from probcoupling.analysis.runs import Run
from probcoupling.analysis.settings import Analysis
from probcoupling.data.passages.sources import asserted_share
from probcoupling.errors import require

Parts = Iterator[tuple[Row, dict[str, Estimate]]]
"""For each row of a cell: its further keys, and its statistics."""


def _concordance(samples: list[Sample], analysis: Analysis, floors: NullFloors) -> Parts:
    yield {}, measure_cell(samples, CONCORDANCE) | {"null_floor": floors.of(samples)}


def _pearson_p(sample: Sample) -> Estimate:
    r = measure_cell([sample], {"r": CORRELATION["pearson"]})["r"]
    if not r.defined:
        return r
    half = np.isfinite(sample.values["internal"] + sample.values["verbalized"]).sum() / 2
    return point(min(1, 2 * stats.beta.cdf((1 - abs(r.value)) / 2, half - 1, half - 1)), "")


def _question_sets(samples: list[Sample], analysis: Analysis, floors: NullFloors) -> Parts:
    estimates = measure_cell(samples, CONCORDANCE | {"pearson": CORRELATION["pearson"]})
    estimates["pearson_p"] = simes([_pearson_p(sample) for sample in samples])
    yield {"dataset": samples[0].run.dataset}, estimates | {"null_floor": floors.of(samples)}


def _mixtures(samples: list[Sample], analysis: Analysis, floors: NullFloors) -> Parts:
    pi = asserted_share(samples[0].run.source)
    require(pi is not None, f"{samples[0].run.source} is not a mixture; leave it out of the table")
    completed = any(np.isfinite(sample.values["completion_mass"]).any() for sample in samples)
    for readout in ["internal", "verbalized", "constant"] + ["completion"] * completed:
        yield {"pi": pi, "readout": readout}, measure_cell(samples, mixture_measures(readout))


def _partial(samples: list[Sample], analysis: Analysis, floors: NullFloors) -> Parts:
    estimates = measure_cell(samples, CORRELATION) | coupling.coupling_test(samples, analysis)
    estimates |= coupling.seed_difference_test(samples, analysis)
    yield {"coupling_basis": coupling.basis(samples)}, estimates


def _leakage(samples: list[Sample], analysis: Analysis, floors: NullFloors) -> Parts:
    estimates = measure_cell(samples, LEAKAGE) | coupling.coupling_test(samples, analysis)
    estimates |= {"null_floor": floors.of(samples), "leakage_p": leakage_p(samples, analysis)}
    yield {"coupling_basis": coupling.basis(samples)}, estimates


def _pooled(samples: list[Sample]) -> Sample:
    """One seed's datasets as one sample, each still resampled on its own."""
    return replace(
        samples[0],
        run=replace(samples[0].run, dataset="pooled"),
        values={key: np.concatenate([s.values[key] for s in samples]) for key in samples[0].values},
        weights=np.concatenate([sample.weights for sample in samples]),
    )


def _framing(samples: list[Sample], analysis: Analysis, floors: NullFloors) -> Parts:
    seeds = [_pooled(seed) for seed in cells.grouped(samples, lambda sample: sample.run.seed)]
    by_seed = [measure_cell([seed], CONCORDANCE) for seed in seeds]
    estimates = {"null_floor": floors.of(samples)}
    for name in CONCORDANCE:
        each = [measured[name] for measured in by_seed]
        estimates[name] = cells.over_cell(seeds, each)
        estimates[f"{name}_sd"] = point(pd.Series([e.value for e in each]).std(), "needs two seeds")
    yield {}, estimates


@dataclass(frozen=True)
class Table:
    parts: Callable[[list[Sample], Analysis, NullFloors], Parts]
    statistics: Sequence[str]
    keys: Sequence[str] = ()
    untouched: bool = False
    """Whether untouched models have rows of their own."""
    unrelated: bool = False
    """Whether it is about the unrelated attributes."""


CCCS = [*with_intervals(*CONCORDANCE), "null_floor"]
COUPLING = [*with_intervals("coupling_r"), "coupling_p", "coupling_q", "coupling_basis"]
SEEDS = [*with_intervals("seed_difference_r"), "seed_difference_p", "seed_difference_q"]
PEARSON = [*with_intervals("pearson"), "pearson_p", "pearson_q"]
LEAKS = [*with_intervals(*LEAKAGE), "null_floor", "leakage_p", "leakage_q"]

TABLES = {
    name: table
    for names, table in [
        (["fig2"], Table(_question_sets, CCCS + PEARSON, ["dataset"], untouched=True)),
        (["fig3", "fig8"], Table(_concordance, CCCS)),
        (
            ["fig4", "fig9", "fig10"],
            Table(_mixtures, with_intervals(*mixture_measures("")), ["pi", "readout"]),
        ),
        (
            ["fig5", "fig11"],
            Table(_partial, with_intervals(*CORRELATION) + COUPLING + SEEDS, untouched=True),
        ),
        (["fig6", "fig12"], Table(_leakage, LEAKS + COUPLING, unrelated=True)),
        (["fig13"], Table(_framing, CCCS + [f"{name}_sd" for name in CONCORDANCE])),
    ]
    for name in names
}


def as_table(rows: Sequence[Row], columns: Sequence[str]) -> pd.DataFrame:
    """The rows in fixed columns, each `_q` filled in from its `_p` over the whole table."""
    table = pd.DataFrame(rows, columns=list(columns))
    for test in ("pearson", "coupling", "seed_difference", "leakage"):
        if f"{test}_q" in columns:
            table[f"{test}_q"] = benjamini_hochberg(table[f"{test}_p"])
    return table


def figure_table(name: str, runs: Sequence[Run], read: Reader, analysis: Analysis) -> pd.DataFrame:
    require(name in TABLES, f"there is no table {name}; choose one of {', '.join(TABLES)}")
    table, floors = TABLES[name], NullFloors(runs, read, analysis)
    shown = [run for run in runs if table.untouched or not run.untouched]
    rows = []
    by_dataset = "dataset" in table.keys
    for cell in tqdm(cells.cells_of(shown, by_dataset=by_dataset), name, delay=5, mininterval=5):
        if samples := cells.load(cell, read, analysis, unrelated=table.unrelated):
            shared = cells.describe(samples, analysis)
            for keys, estimates in table.parts(samples, analysis, floors):
                rows.append(shared | keys | as_row(estimates, analysis.alpha))
    return as_table(rows, [*cells.KEYS, *table.keys, *table.statistics, *cells.SHARED, "undefined"])
