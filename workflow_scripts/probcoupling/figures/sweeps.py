"""The headline statistics along a varied setting, or along the epochs of training."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from probcoupling.analysis.runs import varied_labels, varied_text
from probcoupling.figures import marks
from probcoupling.figures.labels import METHODS, SOURCES, shorten
from probcoupling.figures.sheet import Sheet, canvas
from probcoupling.figures.theme import MARKERS, RC, RULE

PANELS = {
    "r_internal_target": "Internal follows the target (r)",
    "r_both_target": "Stated follows the target (r)",
    "r_completion_target": "Completion follows the target (r)",
    "rank_r": "Coupled, given equal\nevidence (rank r)",
    "ccc_internal_target": "Internal matches the target (CCC)",
    "ccc_both_target": "Stated matches the target (CCC)",
    "ccc_completion_target": "Completion matches the target (CCC)",
    "ccc_internal_verbalized": "Internal and verbalized\nagree (CCC)",
}
ROWS = 2
COLOURS = RC["axes.prop_cycle"].by_key()["color"]
MOST_NAMED = 20
NOTE = (
    "Stated: the both-answers readout. Vertical lines: bootstrap intervals over entities. "
    "Values are evenly spaced, and a missing point is undefined; the table says why."
)


def sweep(table: pd.DataFrame) -> Sheet:
    settings = dict.fromkeys(name for text in table["varied"] for name in varied_labels(text))
    return _along(table, list(settings), NOTE)


def learning(table: pd.DataFrame) -> Sheet:
    return _along(table, ["epoch"], f"{NOTE} Epoch 0 is the untouched model.")


def _along(table: pd.DataFrame, settings: Sequence[str], note: str) -> Sheet:
    """A block of panels for each setting, with a line for each value of everything else."""
    completed = table["r_completion_target"].notna().any()
    panels = {name: text for name, text in PANELS.items() if completed or "completion" not in name}
    columns = len(panels) // ROWS
    figure = canvas(2.2 * columns, 1.7 * ROWS * len(settings))
    blocks = figure.subplots(ROWS * len(settings), columns, sharey=True).reshape(len(settings), -1)
    styles: dict[str, tuple[str, str]] = {}
    for setting, axes in zip(settings, blocks, strict=True):
        placed, values = _placed(table, setting)
        for line in placed["line"]:
            index = len(styles)
            colour, marker = COLOURS[index % len(COLOURS)], MARKERS[index % len(MARKERS)]
            styles.setdefault(line, (colour, marker))
        for ax, (column, title) in zip(axes, panels.items(), strict=True):
            _panel(ax, placed, column, styles)
            slant = {"rotation": 30, "ha": "right"} if len("".join(values)) > 28 else {}
            ax.set_xticks(range(len(values)), values, **slant)
            ax.set(title=title, xlabel=setting, xlim=(-0.5, len(values) - 0.5))
    blocks[0, 0].set_ylim(marks.limits(table, list(panels)))
    keys = [marks.key(line, *style) for line, style in styles.items()]
    if len(keys) > MOST_NAMED:
        keys, note = [], f"{note} The {len(keys)} lines are too many to name; see the table."
    return Sheet(figure, keys + marks.low_mass_keys(table), [note])


def _placed(table: pd.DataFrame, setting: str) -> tuple[pd.DataFrame, list[str]]:
    """The rows that `setting` reaches, each with its line and place, and the setting's values."""
    rows = table[[setting in varied_labels(text) for text in table["varied"]]]
    rows = rows.sort_values(setting, kind="stable")
    others = [varied_labels(text) for text in rows["varied"]]
    own = [labels.pop(setting) for labels in others]
    values = list(dict.fromkeys(own))
    lines = [
        ", ".join(filter(None, [shorten(model), *_condition(source, method), varied_text(labels)]))
        for (model, source, method), labels in zip(
            rows[["model", "source", "method"]].to_numpy(), others, strict=True
        )
    ]
    rank, names = pd.factorize(np.array(lines))
    dodge = (rank - (len(names) - 1) / 2) * min(0.08, 0.5 / len(names))
    return rows.assign(line=lines, x=[values.index(value) for value in own] + dodge), values


def _condition(source: str, method: str) -> list[str]:
    if method == "none":
        return ["question sets"]
    return [METHODS.get(method, method), SOURCES.get(source, source)]


def _panel(ax: Axes, rows: pd.DataFrame, column: str, styles: dict[str, tuple[str, str]]) -> None:
    ax.axhline(0, color=RULE, linewidth=0.6, zorder=0)
    if rows[column].isna().all():
        marks.say(ax, "undefined")
    for line, own in rows.groupby("line"):
        colour, marker = styles[str(line)]
        ax.plot(own["x"], own[column], color=colour, alpha=0.7)
        marks.intervals(ax, own, column, own["x"], colour=colour, vertical=True)
        hollow = own["low_mass"] & ("completion" not in column)
        marks.points(
            ax, own["x"], own[column], gid=column, colour=colour, hollow=hollow, marker=marker
        )
