"""Reliability diagrams: how often a readout is right, against how confident it is."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from probcoupling.figures import marks
from probcoupling.figures.heat_map import QUESTION_SETS
from probcoupling.figures.labels import number, present, some, varied_models
from probcoupling.figures.sheet import Sheet, canvas, name_panels
from probcoupling.figures.theme import DIAGONAL, GREY

READOUTS = {"internal": "Internal", "verbalized": "Verbalized", "both": "Verbalized, both answers"}
SCORES = {"accuracy": "Accuracy", "ece": "ECE", "brier": "Brier", "auroc": "AUROC"}
MOST_WITH_INTERVALS = 3
"""With more models than this in a panel, their intervals would hide the curves."""


def reliability(table: pd.DataFrame) -> Sheet:
    """A row of panels for each question set with a key, and a curve for each model."""
    keyed = (table["n"] + table["unread"]).groupby(table["dataset"]).transform("sum") > 0
    without = present(table["dataset"][~keyed], QUESTION_SETS).values()
    notes = [f"Without a key, so calibration is undefined: {some(without)}." * bool(without)]
    table = varied_models(table[keyed])
    if table.empty:
        figure = canvas(0, 1.0)
        ax = figure.subplots()
        ax.set_axis_off()
        marks.say(ax, "no question has a key")
        return Sheet(figure, notes=notes)

    datasets = present(table["dataset"], QUESTION_SETS)
    readouts = present(table["readout"], READOUTS)
    colours, keys = marks.model_colours(table)
    alone = len(colours) == 1
    figure = canvas(2.1 * len(readouts) + 0.6, (2.0 + 0.5 * alone) * len(datasets) + 0.2)
    axes = figure.subplots(len(datasets), len(readouts), squeeze=False, sharey=True)
    name_panels(axes, list(datasets.values()), list(readouts.values()))
    for dataset, panels in zip(datasets, axes, strict=True):
        panels[0].set_ylabel("Share of answers that are right")
        for readout, ax in zip(readouts, panels, strict=True):
            rows = table[(table["dataset"] == dataset) & (table["readout"] == readout)]
            _panel(ax, rows, colours)
            if alone and len(rows):
                _write_scores(ax, rows.iloc[0])

    method = (
        "Each point is a bin of confidence, 0.1 wide, and its area grows with its share of the "
        "questions. Points under the dotted line are overconfident. Questions have two options, "
        "so guessing is right half of the time."
    )
    if alone:
        method += (
            " Above each bin is its number of questions. ECE's floor is what perfect calibration "
            "would score by chance."
        )
    keys += [marks.diagonal_key("Perfect calibration"), *marks.low_mass_keys(table)]
    return Sheet(figure, keys, [method, *notes])


def _bins(row: pd.Series) -> pd.DataFrame:
    """The columns `bin50_n`, `bin50_accuracy`, ... as a row for each bin that holds questions."""
    cells = row.filter(regex=r"^bin\d+_").astype(float)
    cells.index = cells.index.str.split("_", n=1, expand=True)
    return cells.unstack().dropna(subset="accuracy")


def _panel(ax: Axes, rows: pd.DataFrame, colours: Mapping[str, str]) -> None:
    ax.set(xlim=(0.48, 1.02), ylim=(-0.04, 1.04), xlabel="Confidence in the answer")
    ax.set_xticks(np.linspace(0.5, 1, 6))
    ax.grid()
    ax.plot([0.5, 1], [0.5, 1], **DIAGONAL)
    if not rows["n"].any():
        marks.say(ax, "undefined" if len(rows) else "not run", 0.25)
    few = len(colours) <= MOST_WITH_INTERVALS
    for _, row in rows.iterrows():
        bins, colour = _bins(row), colours[row["model"]]
        x, y = bins["confidence"], bins["accuracy"]
        ax.plot(x, y, color=colour, linewidth=0.9 if few else 0.6)
        if few:
            marks.intervals(ax, bins, "accuracy", x, colour=colour, vertical=True)
        area = (5 + 55 * bins["n"] / max(row["n"], 1)) * (1 if few else 0.5)
        marks.points(ax, x, y, gid="bins", colour=colour, hollow=row["low_mass"], area=area)


def _write_scores(ax: Axes, row: pd.Series) -> None:
    """With one model there is room for each bin's size above the panel, and the scores below."""
    ax.set_ylim(top=1.14)
    ax.set_yticks(np.linspace(0, 1, 6))
    for name, size in _bins(row)["n"].items():
        middle = int(str(name).removeprefix("bin")) / 100 + 0.05
        ax.text(middle, 1.08, f"{size:,.0f}", ha="center", va="center", size=6, color=GREY)
    lines = []
    for column, label in SCORES.items():
        value, low, high = (row[column + end] for end in ("", "_lo", "_hi"))
        text = "undefined" if pd.isna(value) else f"{number(value)} [{number(low)}, {number(high)}]"
        floor = column == "ece" and pd.notna(value)
        lines.append(f"{label} {text}" + (f", floor {number(row['ece_floor'])}" if floor else ""))
    ax.annotate(
        "\n".join(lines),
        (0, 0),
        (0, -28),
        xycoords="axes fraction",
        textcoords="offset points",
        va="top",
        size=6.5,
        linespacing=1.4,
    )
