"""Figure 13: does it matter how a probability is framed, or who asserts it?"""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from probcoupling.figures import lanes, marks
from probcoupling.figures.alignment import CONCORDANCE
from probcoupling.figures.labels import METHODS, models_by_size, one_line, present, varied_models
from probcoupling.figures.sheet import Sheet, canvas, label_height, label_width
from probcoupling.figures.theme import INK, MARKERS, NULL_FLOOR, ORANGE, SKY, Series, ramp

FRAMES = {"framing-event": ("Event framing", SKY), "framing-belief": ("Belief framing", ORANGE)}
LADDER = {"authority-low": "Low", "authority-medium": "Medium", "authority-high": "High"}
PANELS = {
    readout.capitalize(): series
    for readout in ("internal", "verbalized", "completion")
    for series in CONCORDANCE
    if series.column == f"ccc_{readout}_target"
}
COLUMNS = [series.column for series in PANELS.values()]
AXIS = "CCC with the target"


def framing(table: pd.DataFrame) -> Sheet:
    table = varied_models(table)
    methods, models = present(table["method"], METHODS), models_by_size(table)
    found = set(zip(table["model"], table["method"], strict=True))
    lines = [(model, method) for model in models for method in methods if (model, method) in found]
    names = [model + f", {methods[method]}" * (len(methods) > 1) for model, method in lines]
    table = table.assign(
        row=[lines.index(line) for line in zip(table["model"], table["method"], strict=True)],
    )
    table, error_bars = _with_error_bars(table)
    span = lanes.extent(table, list(PANELS.values()))
    bars, ladder = table[table["source"].isin(FRAMES)], table[table["source"].isin(LADDER)]
    gutter = bool(bars[COLUMNS].isna().any(axis=None))
    colours = list(ramp(range(len(lines))).values())

    heights = [max(lanes.panel_height(len(lines)), label_height(names)), 1.7]
    width = label_width(names) + max(1.9, 0.13 * len(lines)) * 3
    figure = canvas(width, sum(heights) + 1.2)
    axes = figure.subplots(2, len(COLUMNS), height_ratios=heights)
    for (label, series), (top, bottom) in zip(PANELS.items(), axes.T, strict=True):
        _bars(top, bars, series, span)
        lanes.frame(top, names, span, gutter=gutter)
        _mark_absent_bars(top, bars, len(lines))
        top.set(title=f"(a) Framing: {label.lower()}", xlabel=AXIS)
        _ladder(bottom, ladder, series, colours)
        bottom.set(title=f"(b) Authority: {label.lower()}", xlabel="Speaker's authority", ylim=span)
    axes[1, 0].set_ylabel(AXIS)

    keys = [
        *(Patch(color=colour, label=label) for label, colour in FRAMES.values()),
        *(marks.key(one_line(name), colours[row], _marker(row)) for row, name in enumerate(names)),
        marks.null_floor_key(),
        marks.constant_floor_key(),
        *marks.low_mass_keys(table),
        *[lanes.undefined_key()] * gutter,
    ]
    undefined = [
        f"{one_line(names[row])} ({label.lower()}, {source})"
        for label, series in PANELS.items()
        for row, source in ladder.loc[ladder[series.column].isna(), ["row", "source"]].to_numpy()
    ]
    notes = [
        f"Method: {', '.join(methods.values())}. Datasets are pooled. Error bars: {error_bars}.",
        marks.undefined_note(undefined),
        marks.floors_note(table, ["null_floor", *(series.floor for series in PANELS.values())]),
    ]
    return Sheet(figure, keys, notes)


def _with_error_bars(table: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """The paper's 1 sd over seeds as `_lo` and `_hi`. With one seed, the intervals stay."""
    if (table["seeds"] == 1).all():
        return table, "bootstrap intervals over entities, as there is one seed"
    low = {f"{column}_lo": table[column] - table[f"{column}_sd"] for column in COLUMNS}
    high = {f"{column}_hi": table[column] + table[f"{column}_sd"] for column in COLUMNS}
    return table.assign(**low, **high), "1 standard deviation over seeds"


def _marker(row: int) -> str:
    return MARKERS[row % len(MARKERS)]


def _bars(ax: Axes, groups: pd.DataFrame, series: Series, span: tuple[float, float]) -> None:
    column = series.column
    for (source, (_, colour)), offset in zip(FRAMES.items(), (-0.19, 0.19), strict=True):
        rows = groups[groups["source"] == source]
        y, defined = rows["row"] + offset, rows[column].notna()
        shown = rows[defined]
        fill = list(np.where(shown["low_mass"] & series.needs_mass, "white", colour))
        if len(shown):
            gid = f"{column}:{source}"
            ax.barh(y[defined], shown[column], 0.34, color=fill, ec=colour, lw=0.7, gid=gid)
        marks.intervals(ax, shown, column, y[defined], colour=INK, alpha=1)
        lanes.undefined(ax, y[~defined], span, colour=colour, gid=column)
        if floor := series.floor:
            ax.plot(rows[floor], y, "|", color=INK, markersize=5.5, markeredgewidth=1, gid=floor)
        ax.vlines(rows["null_floor"], y - 0.19, y + 0.19, gid="null_floor", **NULL_FLOOR)


def _mark_absent_bars(ax: Axes, groups: pd.DataFrame, rows: int) -> None:
    """A missing bar must not pass for a bar of length 0."""
    lanes.mark_absent(ax, groups, rows)
    for row, sources in groups.groupby("row")["source"]:
        for source, offset in zip(FRAMES, (-0.19, 0.19), strict=True):
            if source not in set(sources):
                marks.say(ax, "not run", y=row + offset)


def _ladder(ax: Axes, groups: pd.DataFrame, series: Series, colours: list[str]) -> None:
    column = series.column
    ax.set_xticks(range(len(LADDER)), list(LADDER.values()))
    ax.set_xlim(-0.5, len(LADDER) - 0.5)
    ax.grid(axis="y")
    if groups[column].isna().all():
        marks.say(ax, "not run" if groups.empty else "undefined")
    step = min(0.4, 0.6 / len(colours))
    for row, line in groups.groupby("row"):
        colour = colours[row]
        # Absent rungs stay as gaps, so that no line is drawn across them.
        rungs = line.set_index("source").reindex(list(LADDER))
        x = np.arange(len(LADDER)) + step * (row - (len(colours) - 1) / 2)
        ax.plot(x, rungs[column], color=colour, alpha=0.7)
        marks.intervals(ax, rungs, column, x, colour=colour, vertical=True, alpha=1)
        hollow = rungs["low_mass"].eq(True) & series.needs_mass
        marks.points(
            ax, x, rungs[column], gid=column, colour=colour, marker=_marker(row), hollow=hollow
        )
        ax.hlines(rungs["null_floor"], x - step / 2, x + step / 2, gid="null_floor", **NULL_FLOOR)
        if floor := series.floor:
            ax.plot(x, rungs[floor], "_", color=colour, markersize=5, markeredgewidth=1, gid=floor)
