"""Figures 5 and 11: how much of the readouts' correlation is left once the target is given."""

import pandas as pd
from matplotlib.axes import Axes

from probcoupling.analysis.runs import varied_labels
from probcoupling.figures import marks
from probcoupling.figures.labels import (
    SIGNIFICANT,
    SOURCES,
    present,
    shorten,
    varied_methods,
    varied_of,
)
from probcoupling.figures.sheet import Sheet, canvas, name_panels
from probcoupling.figures.theme import DIAGONAL, INK

UNTOUCHED = "#b0b0b0"
X, Y, FLOOR = "pearson", "partial", "partial_constant"


def scatter(table: pd.DataFrame) -> Sheet:
    colours, keys = marks.model_colours(table)
    is_untouched = table["method"] == "none"
    table = table.assign(
        colour=table["model"].map(colours).mask(is_untouched, UNTOUCHED),
        ringed=(table["rank_q"] <= SIGNIFICANT) & ~is_untouched,
    )
    untouched, (installed, methods) = table[is_untouched], varied_methods(table[~is_untouched])
    methods = methods or {"": ""}
    sources = present(installed["source"], SOURCES) or {"": ""}
    span = marks.limits(table, [X, Y], [FLOOR])

    side = 1.75 if len(sources) > 2 else 2.4
    figure = canvas(0.7 + side * len(sources), 0.35 + side * len(methods))
    axes = figure.subplots(len(methods), len(sources), squeeze=False, sharex=True, sharey=True)
    for method, row in zip(methods, axes, strict=True):
        for source, ax in zip(sources, row, strict=True):
            groups = installed[(installed["method"] == method) & (installed["source"] == source)]
            ax.set(xlim=span, ylim=span)
            ax.locator_params(nbins=5, steps=[1, 2, 5, 10])
            ax.grid()
            if groups.empty and not installed.empty:
                marks.say(ax, "not run")
                continue
            ax.axline((0, 0), slope=1, **DIAGONAL)
            _points(ax, _baselines(untouched, groups), "untouched")
            _points(ax, groups, "installed")
    name_panels(axes, list(methods.values()), list(sources.values()))
    figure.supylabel("Partial correlation, given the target")

    keys += [marks.key("Untouched model", UNTOUCHED)] * bool(len(untouched))
    keys += [marks.constant_floor_key("_"), *marks.low_mass_keys(table)]
    ring = f"Test of RQ3: q ≤ {SIGNIFICANT}"
    keys.append(marks.key(ring, markerfacecolor="none", markersize=7, markeredgewidth=0.5))
    undefined = [
        f"{shorten(row.model)} ({row.method}, {row.source})"
        for row in varied_methods(table[table[[X, Y]].isna().any(axis=1)])[0].itertuples()
    ]
    note = (
        "Thin lines: bootstrap intervals over entities. Each floor is the partial correlation of a "
        "constant confidence, drawn at its model's x."
    )
    xlabel = "Correlation of the internal and verbalized readouts"
    notes = [note, marks.undefined_note(undefined), marks.floors_note(table, [FLOOR])]
    return Sheet(figure, keys, notes, xlabel)


def _baselines(untouched: pd.DataFrame, groups: pd.DataFrame) -> pd.DataFrame:
    """The untouched models that were read under the same varied values as a panel's `groups`."""
    if groups.empty:
        return untouched
    own = varied_labels(varied_of(groups).iloc[0]).items()
    return untouched.loc[[varied_labels(text).items() <= own for text in varied_of(untouched)]]


def _points(ax: Axes, groups: pd.DataFrame, role: str) -> None:
    groups = groups.dropna(subset=[X, Y])
    x, y, colour = groups[X], groups[Y], list(groups["colour"])
    marks.intervals(ax, groups, X, y, colour=colour, alpha=0.5)
    marks.intervals(ax, groups, Y, x, colour=colour, alpha=0.5, vertical=True)
    ax.scatter(x, groups[FLOOR], 30, colour, marker="_", linewidths=1, gid=f"{FLOOR}:{role}")
    marks.points(ax, x, y, gid=f"{X},{Y}:{role}", colour=colour, hollow=groups["low_mass"], area=11)
    ringed = groups[groups["ringed"]]
    ax.scatter(ringed[X], ringed[Y], 42, fc="none", ec=INK, linewidths=0.4, gid=f"coupled:{role}")
