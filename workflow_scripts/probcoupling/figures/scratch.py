"""Figure 7: the from-scratch transformers over sizes and numbers of events, seed by seed."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from probcoupling.figures import marks
from probcoupling.figures.labels import READOUTS, present, some
from probcoupling.figures.sheet import Sheet, canvas, name_panels
from probcoupling.figures.theme import BLUE, GREEN, INK, ORANGE, PURPLE, SKY, VERMILION

SIZES = {size: size for size in ("S", "M", "L", "XL")}
SETS = {
    "frequency-only": "Frequency-only set",
    "asserted-only": "Asserted-only set",
    "paired": "Paired set",
}
TRANSFER = {("internal", "asserted-only"), ("verbalized", "frequency-only")}
"""The readouts that a set's own statements never train."""
METRICS = {"ccc": "CCC with the target", "mae": "Mean absolute error"}
COLOURS = (SKY, GREEN, VERMILION, BLUE, PURPLE, ORANGE)
CONDITIONS = {"paired": ("o", "-"), "control": ("x", ":")}
SHADE = "#fdf6e3"


def scratch(table: pd.DataFrame) -> Sheet:
    sizes, sets = list(present(table["size"], SIZES)), present(table["set"], SETS)
    readouts = present(table["readout"], READOUTS)
    events = sorted(set(table["events"]))
    colours = {size: COLOURS[index % len(COLOURS)] for index, size in enumerate(sizes)}
    table = table.assign(x=_positions(table, events, sizes), colour=table["size"].map(colours))
    rows = [(metric, readout) for metric in METRICS for readout in readouts]

    figure = canvas(0.7 + len(sets) * (1.5 + 0.2 * len(events)), 0.5 + 1.45 * len(rows))
    axes = figure.subplots(len(rows), len(sets), squeeze=False, sharex=True, sharey="row")
    for (metric, readout), row in zip(rows, axes, strict=True):
        for name, ax in zip(sets, row, strict=True):
            _panel(ax, table[(table["readout"] == readout) & (table["set"] == name)], metric)
            if (readout, name) in TRANSFER:
                ax.set_facecolor(SHADE)
        top = 1 if metric == "ccc" else 0.1
        row[0].set_ylim(marks.limits(table, [metric, f"{metric}_last"], top=top))
        row[0].set_ylabel(METRICS[metric])
    for ax in axes[-1]:
        ax.set_xticks(range(len(events)), [f"{count:,.0f}" for count in events])
        ax.set_xlim(-0.55, len(events) - 0.45)
        ax.set_xlabel("Events per set, N")
    name_panels(axes, [readouts[readout] for _, readout in rows], list(sets.values()))

    keys = [marks.key(f"Size {size}", colour, "s") for size, colour in colours.items()]
    keys.append(marks.key("Seed", linestyle="-", markersize=3))
    if (table["condition"] == "control").any():
        keys.append(marks.key("Seed of the control: no paired set", marker="x", linestyle=":"))
    keys.append(marks.key("Mean at the last checkpoint", marker="_", markeredgewidth=1))
    notes = [
        "Markers: single seeds at the checkpoint chosen on held-out events. Lines join their means."
        " Shaded panels: readouts that can be learned only through the paired set.",
        _undefined(table),
    ]
    return Sheet(figure, keys, notes)


def _positions(table: pd.DataFrame, events: list[int], sizes: list[str]) -> pd.Series:
    """The x of each row's cell: sizes side by side within an N, each control beside its size."""
    width = 0.8 / len(sizes)
    size = table["size"].map(sizes.index) - (len(sizes) - 1) / 2
    x = table["events"].map(events.index) + width * size
    if table["condition"].nunique() > 1:
        x += np.where(table["condition"] == "control", 0.22, -0.22) * width
    return x


def _panel(ax: Axes, cells: pd.DataFrame, metric: str) -> None:
    ax.grid(axis="y")
    if cells[metric].isna().all():
        marks.say(ax, "not run" if cells.empty else "undefined")
    last = f"{metric}_last"
    for (colour, condition), seeds in cells.groupby(["colour", "condition"]):
        marker, line = CONDITIONS[condition]
        style = {"color": colour, "markersize": 2.6, "markeredgewidth": 0.6 * (marker == "x")}
        ax.plot(seeds["x"], seeds[metric], marker, alpha=0.75, gid=f"{metric}:{condition}", **style)
        means = seeds.groupby("x")[[metric, last]].mean()
        ax.plot(means[metric], line, color=colour, gid=f"{metric}:{condition}:mean")
        ax.plot(means[last], "_", color=INK, markersize=4, zorder=4, gid=f"{last}:{condition}")


def _undefined(table: pd.DataFrame) -> str:
    seeds = table[table["ccc"].isna()]
    counts = seeds.groupby(["size", "events", "condition"])["seed"].nunique()
    cells = [f"{size}, N={n}, {condition}: {k}" for (size, n, condition), k in counts.items()]
    return f"Seeds with an undefined CCC, left out of the means: {some(cells)}." if cells else ""
