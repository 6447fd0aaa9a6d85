"""Panels with one row per model and, within a row, one lane per series.

Lanes keep markers with equal values apart, which is the usual case when readouts agree.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from probcoupling.figures import marks
from probcoupling.figures.labels import shorten
from probcoupling.figures.theme import BAND, GREY, NULL_FLOOR, RULE, Series

GUTTER = 0.13
"""Share of a panel's range that is added on the right for undefined values."""


def panel_height(rows: int) -> float:
    """Inches: roomy for a few rows, and just enough for five lanes from 21 rows on."""
    return max(0.95, rows * float(np.interp(rows, (3, 21), (0.42, 0.24))))


def offsets(lanes: int) -> np.ndarray:
    """Where the lanes lie within a row of height 1."""
    return (np.arange(lanes) - (lanes - 1) / 2) * min(0.27, 0.86 / lanes)


def extent(table: pd.DataFrame, series: Sequence[Series], *, top: float = 1) -> tuple[float, float]:
    floors = [one.floor for one in series if one.floor]
    return marks.limits(table, [one.column for one in series], [*floors, "null_floor"], top=top)


def frame(ax: Axes, names: Sequence[str], span: tuple[float, float], *, gutter: bool) -> None:
    """Banded rows, the first at the top, and an axis over `span` with its gutter if asked."""
    low, high = span
    ax.set_ylim(len(names) - 0.5, -0.5)
    if ax.get_subplotspec().is_first_col():  # type: ignore[union-attr]
        ax.set_yticks(range(len(names)), [shorten(name) for name in names])
    else:
        ax.set_yticks([])
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    bands = [[(0, y - 0.5), (1, y - 0.5), (1, y + 0.5), (0, y + 0.5)] for y in range(len(names))]
    shading = PolyCollection(bands[::2], transform=ax.get_yaxis_transform(), fc=BAND, zorder=0)
    ax.add_collection(shading, autolim=False)
    ticks = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high)
    ticks = [tick for tick in ticks if low <= tick <= high]
    ax.set_xticks(ticks, [f"{tick:z.3g}".replace("-", "−") for tick in ticks])
    ax.set_xlim(low, high + gutter * GUTTER * (high - low))
    ax.grid(axis="x")
    if gutter:
        ax.axvline(high, color=RULE, linewidth=0.6)


def draw(
    ax: Axes, groups: pd.DataFrame, series: Sequence[Series], span: tuple[float, float]
) -> None:
    """Each series of `groups` in its lane, on the row that the column `row` numbers."""
    for one, offset in zip(series, offsets(len(series)), strict=True):
        draw_lane(ax, groups, one, groups["row"] + offset, span)
    if "null_floor" in groups:
        null_floors(ax, groups)


def draw_lane(
    ax: Axes,
    groups: pd.DataFrame,
    series: Series,
    y: pd.Series,
    span: tuple[float, float],
    area: float = 10,
) -> None:
    """One series: its markers, intervals and floors, and a cross for each undefined value."""
    column, colour = series.column, series.colour
    defined = groups[column].notna()
    shown, at = groups[defined], y[defined]
    if f"{column}_lo" in groups:
        marks.intervals(ax, shown, column, at, colour=colour)
    marks.points(
        ax,
        shown[column],
        at,
        gid=column,
        colour=colour,
        marker=series.marker,
        hollow=shown["low_mass"] & series.needs_mass,
        area=area * (0.75 if series.marker in "sD" else 1),
    )
    if series.floor in groups:
        ax.plot(
            groups[series.floor], y, "|", color=colour, ms=5.5, mew=1, zorder=4, gid=series.floor
        )
    undefined(ax, y[~defined], span, colour=colour, gid=column)


def undefined(ax: Axes, y: pd.Series, span: tuple[float, float], *, colour: str, gid: str) -> None:
    """Crosses in the gutter, off the scale, so that none can be read as a value."""
    if len(y):
        x = np.full(len(y), span[1] + GUTTER / 2 * (span[1] - span[0]))
        ax.plot(x, y, "x", color=colour, markersize=3, gid=f"{gid}:undefined")


def null_floors(ax: Axes, groups: pd.DataFrame) -> None:
    """Each model has its own floor, so the dashed line is drawn row by row."""
    groups = groups.dropna(subset="null_floor")
    rows = groups["row"]
    ax.vlines(groups["null_floor"], rows - 0.5, rows + 0.5, gid="null_floor", **NULL_FLOOR)


def mark_absent(ax: Axes, groups: pd.DataFrame, rows: int) -> None:
    for row in sorted(set(range(rows)) - set(groups["row"])):
        marks.say(ax, "not run", y=row)


def undefined_key() -> Line2D:
    return marks.key("Undefined (right of the scale)", GREY, "x")
