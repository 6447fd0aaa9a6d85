"""The marks that all figures share: points, intervals, floors, and words in place of data.

Each artist's `gid` is the table column that it shows, so that it can be checked against the table.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from probcoupling.figures.labels import models_by_size, shorten, size_label, some
from probcoupling.figures.theme import DIAGONAL, GREY, INK, NULL_FLOOR, ramp

NAMED_MODELS = 8
"""With more models than this, neighbouring colours are too close to name a model each."""


def points(
    ax: Axes,
    x: ArrayLike,
    y: ArrayLike,
    *,
    gid: str,
    colour: Any,
    hollow: ArrayLike = False,
    area: ArrayLike = 14,
    **style: Any,
) -> None:
    """Markers, hollow where a readout captured little mass. `colour` is one, or one per point."""
    x, y = np.asarray(x, dtype=float), np.asarray(y, dtype=float)
    if not len(x):
        return
    edges = np.broadcast_to(to_rgba_array(colour), (len(x), 4))
    faces = np.where(np.broadcast_to(hollow, x.shape)[:, None], (1.0, 1.0, 1.0, 1.0), edges)
    ax.scatter(x, y, s=area, fc=faces, ec=edges, linewidths=0.7, zorder=3, gid=gid, **style)


def intervals(
    ax: Axes,
    rows: pd.DataFrame,
    column: str,
    at: ArrayLike,
    *,
    colour: Any,
    vertical: bool = False,
    alpha: float = 0.75,
) -> None:
    """A line from `column`_lo to `column`_hi. A bootstrap interval need not hold its estimate."""
    if len(rows):
        lines = ax.vlines if vertical else ax.hlines
        low, high = rows[f"{column}_lo"], rows[f"{column}_hi"]
        lines(at, low, high, colors=colour, linewidth=0.7, alpha=alpha, gid=f"{column}:interval")


def limits(
    table: pd.DataFrame, columns: Sequence[str], floors: Sequence[str] = (), *, top: float = 1
) -> tuple[float, float]:
    """Axis limits that hold 0, `top`, the `floors`, and the `columns` with their intervals."""
    names = [column + end for column in columns for end in ("", "_lo", "_hi")]
    values = table.filter(items=[*names, *floors]).to_numpy(dtype=float).ravel()
    values = np.append(values[np.isfinite(values)], [0, top])
    margin = 0.05 * np.ptp(values)
    return values.min() - margin, values.max() + margin


def say(ax: Axes, words: str, y: float | None = None) -> None:
    """Words in place of data: across the row at `y`, or else in the middle of the panel."""
    transform = ax.transAxes if y is None else ax.get_yaxis_transform()
    ax.text(
        0.5,
        0.5 if y is None else y,
        words,
        transform=transform,
        ha="center",
        va="center",
        color=GREY,
        fontsize=6,
        style="italic",
        in_layout=False,
    )


def key(label: str, colour: Any = INK, marker: str = "o", **style: Any) -> Line2D:
    """A legend entry."""
    return Line2D([], [], label=label, color=colour, marker=marker, **{"linestyle": "", **style})


def model_colours(table: pd.DataFrame) -> tuple[dict[str, str], list[Line2D]]:
    """A colour per model, lighter with size, and its legend: by name for a few, else by size."""
    models = models_by_size(table)
    if len(models) <= NAMED_MODELS:
        colours = ramp(models)
        return colours, [key(shorten(model), colour) for model, colour in colours.items()]
    sizes = table.groupby("model")["size"].first()[models]
    by_size = ramp(list(sizes.unique()))
    keys = [key(size_label(size), colour) for size, colour in by_size.items()]
    return {model: by_size[size] for model, size in sizes.items()}, keys


def null_floor_key() -> Line2D:
    return Line2D([], [], label="Null floor", **NULL_FLOOR)


def constant_floor_key(marker: str = "|") -> Line2D:
    return key("Constant-confidence floor", marker=marker, markersize=6, markeredgewidth=1)


def low_mass_keys(table: pd.DataFrame) -> list[Line2D]:
    return [key("Hollow: low mass", markerfacecolor="white")] if table["low_mass"].any() else []


def diagonal_key(label: str) -> Line2D:
    return Line2D([], [], label=label, **DIAGONAL)


def floors_note(table: pd.DataFrame, floors: Sequence[str | None]) -> str:
    """The footnote for floors that are missing, which must not pass for floors of 0."""
    missing = table[[floor for floor in floors if floor]].isna().any(axis=None)
    return "Where a floor is not drawn it is undefined; the table says why." if missing else ""


def undefined_note(names: Sequence[str]) -> str:
    """The footnote for values that have no place on a plane."""
    return f"Undefined, so not drawn: {some(names)}." if names else ""
