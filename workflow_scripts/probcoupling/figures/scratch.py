"""Figure 7: the from-scratch transformers over sizes and numbers of events, seed by seed."""

import pandas as pd
from matplotlib.axes import Axes

from probcoupling.analysis.runs import TRANSFER_SET
from probcoupling.figures import marks
from probcoupling.figures.labels import READOUTS, SETS, present, some
from probcoupling.figures.sheet import Sheet, canvas, name_panels
from probcoupling.figures.theme import BLUE, GREEN, INK, ORANGE, PURPLE, SKY, VERMILION

SIZES = {size: size for size in ("S", "M", "L", "XL")}
METRICS = {"ccc": "CCC with target", "mae": "MAE to target"}
COLOURS = (BLUE, VERMILION, GREEN, PURPLE, SKY, ORANGE)
CONDITIONS = {"paired": ("o", "-"), "control": ("x", ":")}
SHADE = "#fdf6e3"


def scratch(table: pd.DataFrame) -> Sheet:
    sizes, sets = list(present(table["size"], SIZES)), present(table["set"], SETS)
    readouts = present(table["readout"], READOUTS)
    events = sorted(set(table["events"]))
    colours = {size: COLOURS[index % len(COLOURS)] for index, size in enumerate(sizes)}
    table = _placed(table, events, sizes).assign(colour=table["size"].map(colours))
    marker_size = 2.4 if len(events) * len(sizes) > 4 else 4.5
    rows = [(metric, readout) for metric in METRICS for readout in readouts]

    height = 1.5 if len(events) > 1 else 1.15
    figure = canvas(0.7 + len(sets) * (1.4 + 0.25 * len(events)), 0.5 + height * len(rows))
    axes = figure.subplots(len(rows), len(sets), squeeze=False, sharex=True, sharey="row")
    for (metric, readout), row in zip(rows, axes, strict=True):
        for name, ax in zip(sets, row, strict=True):
            cells = table[(table["readout"] == readout) & (table["set"] == name)]
            _panel(ax, cells, metric, marker_size)
            if name == TRANSFER_SET[readout]:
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
        "Markers: single seeds at the checkpoint chosen on held-out events."
        + " Lines join their means." * (len(events) > 1)
        + " Shaded panels: readouts that can be learned only through the paired set.",
        _undefined(table),
    ]
    return Sheet(figure, keys, notes)


def _placed(table: pd.DataFrame, events: list[int], sizes: list[str]) -> pd.DataFrame:
    """Within an N, each size and control has a slot. Seeds fan out in it, so none hides another."""
    cell = table["size"].map(sizes.index) * 2 + (table["condition"] == "control")
    rank = cell.groupby(table["events"]).rank(method="dense") - 1
    slots = rank.groupby(table["events"]).transform("max") + 1
    width = 0.85 / slots.max()
    x = table["events"].map(events.index) + width * (rank - (slots - 1) / 2)
    seed = table["seed"].rank(method="dense")
    fan = (seed - (seed.max() + 1) / 2) / seed.max()
    return table.assign(x=x, seed_x=x + 0.7 * width * fan)


def _panel(ax: Axes, cells: pd.DataFrame, metric: str, size: float) -> None:
    ax.grid(axis="y")
    if cells[metric].isna().all():
        marks.say(ax, "not run" if cells.empty else "undefined")
    last = f"{metric}_last"
    for (colour, condition), seeds in cells.groupby(["colour", "condition"]):
        marker, line = CONDITIONS[condition]
        style = {"color": colour, "markersize": size, "mew": size / 4 * (marker == "x")}
        ax.plot(seeds["seed_x"], seeds[metric], marker, gid=f"{metric}:{condition}", **style)
        means = seeds.groupby("x")[[metric, last]].mean(skipna=False)
        ax.plot(means[metric], line, color=colour, alpha=0.6, gid=f"{metric}:{condition}:mean")
        ax.plot(means[last], "_", color=INK, ms=2.4 * size, zorder=1.9, gid=f"{last}:{condition}")


def _undefined(table: pd.DataFrame) -> str:
    seeds = table[table["ccc"].isna()]
    counts = seeds.groupby(["size", "events", "condition"])["seed"].nunique()
    cells = [f"{size}, N={n}, {condition}: {k}" for (size, n, condition), k in counts.items()]
    return (
        f"Seeds with an undefined CCC, which leave their cell no mean: {some(cells)}."
        if cells
        else ""
    )
