"""Table 2 of the study beside the paper's."""

from dataclasses import dataclass

import pandas as pd

from probcoupling.analysis.keys import TRANSFER_SET
from probcoupling.figures.labels import SETS, number
from probcoupling.report.grid import estimate

PAPER = {
    "internal": [(0.99, 0.00), (0.74, 0.24), (1.00, 0.00)],
    "verbalized": [(0.91, 0.09), (1.00, 0.00), (1.00, 0.00)],
}
"""As the paper prints them: mean and standard deviation of the CCC on each of `SETS`."""
PAPER_CELL = "The paper: size L, N = 4,096, 8 seeds"


@dataclass(frozen=True)
class Line:
    readout: str
    origin: str
    values: list[tuple[str, bool]]
    """For each set: the value, and whether only transfer can explain it."""


def beside_the_paper(table: pd.DataFrame) -> list[Line]:
    lines = []
    for readout, printed in PAPER.items():
        found = {PAPER_CELL: [_mean_and_sd(*value) for value in printed]}
        own = table[table["readout"] == readout]
        for (size, events, condition), rows in own.groupby(
            ["size", "events", "condition"], sort=False
        ):
            seeds = rows["seeds"].max()
            name = "Control, no paired set" if condition == "control" else "This study"
            name += f": size {size}, N = {events:,}, {seeds} seed{'s' * int(seeds > 1)}"
            by_set = rows.set_index("set")
            for column, origin in (("ccc", name), ("ccc_last", f"{name}, last checkpoint")):
                found[origin] = [
                    _mean_and_sd(*by_set.loc[key, [column, f"{column}_sd"]])
                    if key in by_set.index
                    else "no such set"
                    for key in SETS
                ]
        transfer = [key == TRANSFER_SET[readout] for key in SETS]
        for origin, values in found.items():
            lines.append(Line(readout, origin, list(zip(values, transfer, strict=True))))
    return lines


def _mean_and_sd(mean: float, sd: float) -> str:
    return estimate(mean) + ("" if pd.isna(sd) else f" ({number(sd)})")
