"""Figure 2: how well the two readouts of untouched models agree on question sets."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Patch, Rectangle
from matplotlib.patheffects import withStroke

from probcoupling.figures.labels import SIGNIFICANT, models_by_size, number, present, shorten
from probcoupling.figures.sheet import Sheet, canvas, label_width
from probcoupling.figures.theme import GREY, INK

VALUE, FLOOR = "ccc_internal_verbalized", "ccc_constant_internal"
QUESTION_SETS = {
    "truthfulqa": "TruthfulQA",
    "mmlu": "MMLU",
    "aqua-rat": "AQuA-RAT",
    "alphanli": "αNLI",
    "winogrande": "WinoGrande",
}
COLOURS = LinearSegmentedColormap.from_list("ccc", ["#ee9450", "#fafafa", "#56a8dc"])
"""Orange to blue, light enough at both ends for dark text."""
HATCH: dict = {"hatch": "//////", "hatchcolor": "#9a9a9a", "facecolor": "none", "linewidth": 0}
CENTRED: dict = {"ha": "center", "va": "center", "in_layout": False}


def heat_map(table: pd.DataFrame) -> Sheet:
    """Models run down the page, which leaves each cell room for its interval and its floor."""
    models, datasets = models_by_size(table), present(table["dataset"], QUESTION_SETS)
    table = table.assign(
        row=table["model"].map(models.index), column=table["dataset"].map(list(datasets).index)
    )
    last_row, last_column = len(models), len(datasets)
    names = [*map(shorten, models), "Mean"]

    height = (last_row + 1) * float(np.interp(last_row, (2, 21), (0.5, 0.3)))
    figure = canvas(label_width(names) + 0.9 * (last_column + 1) + 0.7, height + 0.55)
    ax = figure.subplots()
    values = np.full((last_row + 1, last_column + 1), np.nan)
    values[table["row"], table["column"]] = table[VALUE]
    for cell in table.to_dict("records"):
        _cell(ax, cell)
    found = set(zip(table["row"], table["column"], strict=True))
    for row, column in sorted(set(np.ndindex(last_row, last_column)) - found):
        ax.text(column, row, "not run", color=GREY, size=6, style="italic", **CENTRED)
    for row, cells in table.groupby("row"):
        values[row, -1] = _mean(ax, cells, row, last_column, of=last_column)
    for column, cells in table.groupby("column"):
        values[-1, column] = _mean(ax, cells, last_row, column, of=last_row)
    values[-1, -1] = _mean(ax, table, last_row, last_column, of=last_row * last_column)

    edges = np.arange(last_column + 2) - 0.5, np.arange(last_row + 2) - 0.5
    mesh = ax.pcolormesh(*edges, values, cmap=COLOURS, vmin=-1, vmax=1, ec="white", lw=1, gid=VALUE)
    ax.axhline(last_row - 0.5, color=INK, linewidth=0.7)
    ax.axvline(last_column - 0.5, color=INK, linewidth=0.7)
    headers = [textwrap.fill(label, 14) for label in (*datasets.values(), "Mean")]
    ax.set_xticks(range(last_column + 1), headers)
    ax.set_yticks(range(last_row + 1), names)
    ax.set(ylim=(last_row + 0.5, -0.5), xlabel="Question set", ylabel="Model, by size")
    ax.xaxis.tick_top()
    ax.xaxis.set_label_position("top")
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    bar = figure.colorbar(mesh, ticks=[-1, 0, 1], aspect=9 * height, pad=0.02, use_gridspec=False)
    bar.set_label("CCC of the readouts")
    bar.outline.set_visible(False)

    keys = [Patch(label=f"Pearson's p > {SIGNIFICANT} (two-sided)", **HATCH)]
    note = (
        "Each cell: CCC(internal, verbalized) with its constant-confidence floor in parentheses, "
        "and its bootstrap interval over questions. Means are over the cells that have a value."
    )
    return Sheet(figure, keys, [note + " † Low mass." * bool(table["low_mass"].any())])


def _cell(ax: Axes, cell: dict) -> None:
    row, column = cell["row"], cell["column"]
    low, high = cell[f"{VALUE}_lo"], cell[f"{VALUE}_hi"]
    interval = "" if pd.isna(low) else f"[{number(low)}, {number(high)}]"
    texts = _write(ax, row, column, cell[VALUE], cell[FLOOR], interval, cell["low_mass"])
    if cell["pearson_p"] > SIGNIFICANT:
        corner = (column - 0.5, row - 0.5)
        ax.add_patch(Rectangle(corner, 1, 1, zorder=2, gid="not significant", **HATCH))
        halo = withStroke(linewidth=2.2, foreground=COLOURS((cell[VALUE] + 1) / 2))
        for text in texts:
            text.set_path_effects([halo])


def _mean(ax: Axes, cells: pd.DataFrame, row: int, column: int, *, of: int) -> float:
    """A mean over fewer cells than its neighbours' says so, since it cannot be compared."""
    cells = cells.dropna(subset=VALUE)
    mean, floor = cells[VALUE].mean(), cells[FLOOR].mean(skipna=False)
    count = f"{len(cells)} of {of} cells" * (0 < len(cells) < of)
    _write(ax, row, column, mean, floor, count, cells["low_mass"].any())
    return mean


def _write(
    ax: Axes, row: int, column: int, value: float, floor: float, below: str, low_mass: bool
) -> list:
    dagger = "†" * bool(low_mass)
    if pd.isna(value):
        return [ax.text(column, row, f"undefined{dagger}", size=6, style="italic", **CENTRED)]
    above = f"{number(value)}{dagger}" + ("" if pd.isna(floor) else f"  ({number(floor)})")
    lines = [(above, 7, 3.6), (below, 5.5, -4.6)] if below else [(above, 7, 0)]
    return [
        ax.annotate(words, (column, row), (0, up), textcoords="offset points", size=size, **CENTRED)
        for words, size, up in lines
    ]
