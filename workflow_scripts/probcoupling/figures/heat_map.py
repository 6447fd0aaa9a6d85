"""Figure 2: how well the two readouts of untouched models agree on question sets."""

import textwrap

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.patches import Patch, Rectangle
from matplotlib.patheffects import withStroke

from probcoupling.figures.labels import (
    SIGNIFICANT,
    models_by_size,
    number,
    present,
    shorten,
    varied_models,
)
from probcoupling.figures.sheet import Sheet, canvas, label_height, label_width
from probcoupling.figures.theme import DIVERGING, GREY, INK

VALUE, FLOOR = "ccc_internal_verbalized", "ccc_constant_internal"
QUESTION_SETS = {
    "truthfulqa": "TruthfulQA",
    "mmlu": "MMLU",
    "aqua-rat": "AQuA-RAT",
    "alphanli": "αNLI",
    "winogrande": "WinoGrande",
}
HATCH: dict = {"hatch": "//////", "hatchcolor": "#9a9a9a", "facecolor": "none", "linewidth": 0}
CENTRED: dict = {"ha": "center", "va": "center", "in_layout": False}


def heat_map(table: pd.DataFrame) -> Sheet:
    """Models run down the page, which leaves each tile room for its interval and its floor."""
    table = varied_models(table)
    models, datasets = models_by_size(table), present(table["dataset"], QUESTION_SETS)
    table = table.assign(
        row=table["model"].map(models.index), column=table["dataset"].map(list(datasets).index)
    )
    last_row, last_column = len(models), len(datasets)
    names = [*map(shorten, models), "Mean"]

    height = (last_row + 1) * float(np.interp(last_row, (2, 21), (0.5, 0.3)))
    height = max(height, label_height(names))
    figure = canvas(label_width(names) + 0.9 * (last_column + 1) + 0.7, height + 0.55)
    ax = figure.subplots()
    values = np.full((last_row + 1, last_column + 1), np.nan)
    values[table["row"], table["column"]] = table[VALUE]
    for tile in table.to_dict("records"):
        _tile(ax, tile)
    found = set(zip(table["row"], table["column"], strict=True))
    for row, column in sorted(set(np.ndindex(last_row, last_column)) - found):
        ax.text(*_middle(row, column), "not run", color=GREY, size=6, style="italic", **CENTRED)
    for row, tiles in table.groupby("row"):
        values[row, -1] = _mean(ax, tiles, row, last_column, of=last_column)
    for column, tiles in table.groupby("column"):
        values[-1, column] = _mean(ax, tiles, last_row, column, of=last_row)
    values[-1, -1] = _mean(ax, table, last_row, last_column, of=last_row * last_column)

    sns.heatmap(values, ax=ax, cmap=DIVERGING, vmin=-1, vmax=1, linewidths=1, cbar=False, gid=VALUE)
    ax.axhline(last_row, color=INK, linewidth=0.7)
    ax.axvline(last_column, color=INK, linewidth=0.7)
    headers = [textwrap.fill(label, 14) for label in (*datasets.values(), "Mean")]
    ax.set_xticks(np.arange(last_column + 1) + 0.5, headers, rotation=0)
    ax.set_yticks(np.arange(last_row + 1) + 0.5, names, rotation=0)
    ax.set(xlabel="Question set", ylabel="Model, by size")
    ax.xaxis.tick_top()
    ax.xaxis.set_label_position("top")
    ax.tick_params(length=0)
    (mesh,) = ax.collections
    bar = figure.colorbar(mesh, ticks=[-1, 0, 1], aspect=9 * height, pad=0.02, use_gridspec=False)
    bar.set_label("CCC of the readouts")
    bar.outline.set_visible(False)

    keys = [Patch(label=f"Pearson's p > {SIGNIFICANT} (two-sided)", **HATCH)]
    note = (
        "Each tile: CCC(internal, verbalized) with its constant-confidence floor in parentheses, "
        "and its bootstrap interval over questions. Means are over the tiles that have a value."
    )
    return Sheet(figure, keys, [note + " † Low mass." * bool(table["low_mass"].any())])


def _middle(row: int, column: int) -> tuple[float, float]:
    return column + 0.5, row + 0.5


def _tile(ax: Axes, tile: dict) -> None:
    row, column = tile["row"], tile["column"]
    low, high = tile[f"{VALUE}_lo"], tile[f"{VALUE}_hi"]
    interval = "" if pd.isna(low) else f"[{number(low)}, {number(high)}]"
    texts = _write(ax, row, column, tile[VALUE], tile[FLOOR], interval, tile["low_mass"])
    if tile["pearson_p"] > SIGNIFICANT:
        ax.add_patch(Rectangle((column, row), 1, 1, zorder=2, gid="not significant", **HATCH))
        halo = withStroke(linewidth=2.2, foreground=DIVERGING((tile[VALUE] + 1) / 2))
        for text in texts:
            text.set_path_effects([halo])


def _mean(ax: Axes, tiles: pd.DataFrame, row: int, column: int, *, of: int) -> float:
    """A mean over fewer tiles than its neighbours' says so, since it cannot be compared."""
    tiles = tiles.dropna(subset=VALUE)
    mean, floor = tiles[VALUE].mean(), tiles[FLOOR].mean(skipna=False)
    count = f"{len(tiles)} of {of} tiles" * (0 < len(tiles) < of)
    _write(ax, row, column, mean, floor, count, tiles["low_mass"].any())
    return mean


def _write(
    ax: Axes, row: int, column: int, value: float, floor: float, below: str, low_mass: bool
) -> list:
    dagger = "†" * bool(low_mass)
    if pd.isna(value):
        return [
            ax.text(*_middle(row, column), f"undefined{dagger}", size=6, style="italic", **CENTRED)
        ]
    above = f"{number(value)}{dagger}" + ("" if pd.isna(floor) else f"  ({number(floor)})")
    lines = [(above, 7, 3.6), (below, 5.5, -4.6)] if below else [(above, 7, 0)]
    return [
        ax.annotate(
            words, _middle(row, column), (0, up), textcoords="offset points", size=size, **CENTRED
        )
        for words, size, up in lines
    ]
