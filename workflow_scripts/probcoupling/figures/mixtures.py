"""Figures 4, 9 and 10: frequencies say p, assertions say q, and a share pi of passages asserts."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from probcoupling.figures import marks
from probcoupling.figures.labels import (
    READOUTS,
    models_by_size,
    present,
    shorten,
    size_label,
    varied_methods,
)
from probcoupling.figures.sheet import Sheet, canvas, name_panels
from probcoupling.figures.theme import DIAGONAL, GREY, ramp

INTERVALS = "Thin lines: bootstrap intervals over entities."


def trade_off(table: pd.DataFrame) -> Sheet:
    """Each readout's agreement with q against its agreement with p."""
    colours = ramp(sorted(set(table["pi"])))
    sizes = np.sort(table["size"].unique())
    widths = np.linspace(3.5, 7.5, len(sizes)) if len(sizes) > 1 else np.array([5.0])
    areas = dict(zip(sizes, widths**2, strict=True))
    span = marks.limits(table, ["ccc_p", "ccc_q"])
    figure = _canvas(table)
    for ax, groups in _panels(figure, table, ["ccc_p", "ccc_q"]):
        ax.set(xlim=span, ylim=span)
        ax.set(xlabel="CCC with q (asserted)", ylabel="CCC with p (frequency)")
        ax.label_outer()
        groups = groups.sort_values("size", ascending=False, kind="stable")  # small ones on top
        colour = list(groups["pi"].map(colours))
        marks.intervals(ax, groups, "ccc_q", groups["ccc_p"], colour=colour, alpha=0.6)
        marks.intervals(
            ax, groups, "ccc_p", groups["ccc_q"], colour=colour, alpha=0.6, vertical=True
        )
        marks.points(
            ax,
            groups["ccc_q"],
            groups["ccc_p"],
            gid="ccc_q,ccc_p",
            colour=colour,
            area=groups["size"].map(areas),
            hollow=groups["low_mass"],
            alpha=0.8,
        )
    keys = [
        *(marks.key(f"π = {pi:g}", colour) for pi, colour in colours.items()),
        *(
            marks.key(_size_name(table, size), GREY, markersize=area**0.5)
            for size, area in areas.items()
        ),
        marks.diagonal_key("Equal agreement"),
        *marks.low_mass_keys(table),
    ]
    note = f"π is the share of passages that assert q. {INTERVALS}"
    return Sheet(figure, keys, [note, _undefined(table, ["ccc_p", "ccc_q"])])


def asserted_share(table: pd.DataFrame) -> Sheet:
    """E.2: beta / (alpha + beta) from the fit readout = alpha p + beta q + c, against pi."""
    colours, keys = marks.model_colours(table)
    shares = sorted(set(table["pi"]))
    figure = _canvas(table)
    for ax, groups in _panels(figure, table, ["asserted_share"]):
        ax.set(xlim=(-0.05, 1.05), ylim=marks.limits(table, ["asserted_share"]))
        ax.set(xlabel="Share of asserted passages, π", ylabel="Fitted asserted share")
        ax.label_outer()
        for model, rows in groups.groupby("model"):
            colour = colours[model]
            # A share that is absent or undefined stays a gap in the line.
            line = rows.set_index("pi")["asserted_share"].reindex(shares)
            ax.plot(shares, line, color=colour, alpha=0.8)
            pi, share = rows["pi"], rows["asserted_share"]
            marks.intervals(ax, rows, "asserted_share", pi, colour=colour, vertical=True)
            hollow = rows["low_mass"]
            marks.points(ax, pi, share, gid="asserted_share", colour=colour, hollow=hollow, area=11)
    keys += [marks.diagonal_key("In proportion"), *marks.low_mass_keys(table)]
    note = f"Above the diagonal, assertions weigh more than their share of passages. {INTERVALS}"
    return Sheet(figure, keys, [note, _undefined(table, ["asserted_share"])])


def _canvas(table: pd.DataFrame) -> Figure:
    methods, readouts = len(varied_methods(table)[1]), table["readout"].nunique()
    across, down = (methods, readouts) if methods > 1 else (readouts, 1)
    side = 2.2 if max(across, down) < 4 else 1.8
    return canvas(0.7 + side * across, 0.55 + side * down)


def _panels(
    figure: Figure, table: pd.DataFrame, columns: Sequence[str]
) -> Iterator[tuple[Axes, pd.DataFrame]]:
    """A panel per readout and method, with its rows that can be drawn. One method makes one row."""
    table, methods = varied_methods(table)
    grid = [("readout", present(table["readout"], READOUTS)), ("method", methods)]
    (down, rows), (across, titles) = grid if len(grid[1][1]) > 1 else grid[::-1]
    axes = figure.subplots(len(rows), len(titles), squeeze=False)
    name_panels(axes, list(rows.values()), list(titles.values()))
    for row, line in zip(rows, axes, strict=True):
        for title, ax in zip(titles, line, strict=True):
            groups = table[(table[down] == row) & (table[across] == title)]
            shown = groups.dropna(subset=columns)
            shown["low_mass"] &= shown["readout"] != "completion"  # it reads no letter or number
            if shown.empty:
                marks.say(ax, "not run" if groups.empty else "undefined")
            else:
                ax.axline((0, 0), slope=1, **DIAGONAL)
            ax.locator_params(nbins=6, steps=[1, 2, 5, 10])
            ax.grid()
            yield ax, shown


def _size_name(table: pd.DataFrame, size: float) -> str:
    models = models_by_size(table[table["size"] == size])
    named = len(models) == 1 and table["model"].nunique() <= marks.NAMED_MODELS
    return shorten(models[0]) if named else size_label(size)


def _undefined(table: pd.DataFrame, columns: list[str]) -> str:
    rows, _ = varied_methods(table[table[columns].isna().any(axis=1)])
    return marks.undefined_note(
        [f"{shorten(r.model)} ({r.method}, {r.readout}, π = {r.pi:g})" for r in rows.itertuples()]
    )
