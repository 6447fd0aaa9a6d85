"""Table 2 and the table behind Figure 7: choose a rate and checkpoints (C.2), then score.

Choices are made on a fifth of each set's events, and statistics are reported on the rest.
"""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from probcoupling.analysis.runs import TRANSFER_SET
from probcoupling.analysis.statistics import ccc, mae
from probcoupling.synthetic.settings import CONDITIONS, SIZES, Cell

VALIDATION_EVERY = 5
"""Targets are drawn independently, so every fifth event is as good as a random fifth."""

CELL = ["size", "events", "condition"]
STATISTICS = ["ccc", "mae", "ccc_last", "mae_last"]
FIG7 = [*CELL, "seed", "set", "readout", "rate", *STATISTICS, "step", "n", "mass"]
TABLE2 = [*CELL, "readout", "set", "rate", "seeds"]
TABLE2 += [name + suffix for name in STATISTICS for suffix in ("", "_sd")]


def curves(run: pd.DataFrame) -> pd.DataFrame:
    """One run's statistics at every checkpoint, for each readout and set."""
    parts = []
    for readout in TRANSFER_SET:
        for name, rows in run.groupby("set", observed=True):
            steps = rows["step"].unique()
            event, target, value, mass = (
                rows[column].to_numpy().reshape(len(steps), -1)
                for column in ("event", "target", readout, f"{readout}_mass")
            )
            choose = event[0] % VALIDATION_EVERY == 0
            part = {
                "seed": run["seed"].iloc[0],
                "rate": run["rate"].iloc[0],
                "readout": readout,
                "set": name,
                "step": steps,
                "validation": ccc(value[:, choose], target[:, choose]),
                "ccc": ccc(value[:, ~choose], target[:, ~choose]),
                "mae": mae(value[:, ~choose], target[:, ~choose]),
                "n": np.count_nonzero(~choose),
                "mass": mass[:, ~choose].mean(axis=1),
            }
            parts.append(pd.DataFrame(part))
    return pd.concat(parts, ignore_index=True)


def select(cell: pd.DataFrame) -> pd.DataFrame:
    """From the `curves` of all of a cell's runs, one row per seed, readout and set.

    Each run's checkpoint for a readout is its best in that readout's direction. The cell's rate is
    the one whose best checkpoints are best on average, over seeds and both directions.
    """
    transfer = cell[cell["set"] == cell["readout"].map(TRANSFER_SET)]
    ranked = transfer.sort_values(["validation", "step"], ascending=False)
    best = ranked.drop_duplicates(["seed", "rate", "readout"])
    rate = best.groupby("rate")["validation"].mean().fillna(-np.inf).idxmax()
    chosen = cell.merge(best.loc[best["rate"] == rate, ["seed", "rate", "readout", "step"]])
    keys = ["seed", "rate", "readout", "set"]
    last = cell.loc[cell["step"] == cell["step"].max(), [*keys, "ccc", "mae"]]
    return chosen.merge(last, on=keys, suffixes=("", "_last"))


def fig7(cells: Mapping[Cell, Iterable[pd.DataFrame]]) -> pd.DataFrame:
    """One row per cell, seed, readout and set, from the rows of each cell's runs."""
    tables = [
        select(pd.concat(map(curves, cells[cell]), ignore_index=True))
        .sort_values("seed", kind="stable")
        .assign(size=cell.size, events=cell.events, condition=cell.condition)
        for cell in sorted(cells, key=_paper_order)
    ]
    return pd.concat(tables, ignore_index=True)[FIG7] if tables else pd.DataFrame(columns=FIG7)


def table2(by_seed: pd.DataFrame) -> pd.DataFrame:
    """Means and sample standard deviations of `fig7`'s rows over seeds."""
    keys = [*CELL, "readout", "set", "rate"]
    rows = []
    for values, seeds in by_seed.groupby(keys, sort=False):
        row = dict(zip(keys, values, strict=True), seeds=len(seeds))
        for name in STATISTICS:
            row[name] = seeds[name].mean(skipna=False)
            row[f"{name}_sd"] = seeds[name].std(skipna=False)
        rows.append(row)
    return pd.DataFrame(rows, columns=TABLE2)


def _paper_order(cell: Cell) -> tuple[int, int, int]:
    return list(SIZES).index(cell.size), cell.events, CONDITIONS.index(cell.condition)
