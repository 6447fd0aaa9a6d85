"""The scatter plot: each readout against the target, and against the other, entity by entity."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D

from probcoupling.figures import marks
from probcoupling.figures.labels import (
    models_by_size,
    one_line,
    present,
    shorten,
    varied_methods,
)
from probcoupling.figures.sheet import Sheet, canvas
from probcoupling.figures.theme import BLUE, DIAGONAL, GREEN, ORANGE, VERMILION, ramp

AXES = {
    "target": "Probability in the passages",
    "internal": "Internal probability",
    "both": "Stated confidence,\nasked of both answers",
    "verbalized": "Stated confidence,\nchosen answer only",
}
PANELS = [("target", "internal"), ("target", "both"), ("internal", "both")]
PANELS += [("target", "verbalized"), ("internal", "verbalized")]
SOURCES = {
    "frequency-concise": "By frequency, in sentences",
    "frequency-detailed": "By frequency, in paragraphs",
    "asserted-concise": "Stated as a number, in sentences",
    "asserted-detailed": "Stated as a number, in paragraphs",
}
"""This figure is a newcomer's first, so it avoids the paper's names for them."""
SOURCE_COLOURS = dict(zip(SOURCES, (BLUE, GREEN, ORANGE, VERMILION), strict=True))
MOST_ROWS = 8
"""With more pairs of model and method than this, the models share their panels."""
MOST_POINTS = 1000
"""More in one panel would only hide each other."""


def scatter(table: pd.DataFrame) -> Sheet:
    rows, colours, keys = _arranged(table)
    figure = canvas(1.7 * len(PANELS), 1.75 * len(rows))
    axes = figure.subplots(len(rows), len(PANELS), squeeze=False)
    for (title, entities), panels in zip(rows.items(), axes, strict=True):
        panels[0].set_title(title, loc="left", fontweight="bold")
        # In a fixed random order, so that no colour always lies on top.
        drawn = entities.sample(min(len(entities), MOST_POINTS), random_state=0)
        for (x, y), ax in zip(PANELS, panels, strict=True):
            _panel(ax, drawn, x, y, colours)
            ax.set(xlabel=AXES[x], ylabel=AXES[y] if x == "target" else "")

    keys += [marks.diagonal_key("Equal"), *marks.low_mass_keys(table)]
    undefined = table[["internal", "both", "verbalized"]].isna().any(axis=1).sum()
    notes = [
        "Every number is a probability of the entity's first value. One point for each entity"
        + " and seed" * (table["seed"].nunique() > 1)
        + ". Points with the same probability in the passages are set a little apart.",
        f"A row shows a random {MOST_POINTS:,} of its points, and the table has all."
        * any(len(entities) > MOST_POINTS for entities in rows.values()),
        f"Entities with an undefined readout, which is not drawn: {undefined:,}." * bool(undefined),
    ]
    return Sheet(figure, keys, notes)


def _arranged(
    table: pd.DataFrame,
) -> tuple[dict[str, pd.DataFrame], Mapping[str, str], list[Line2D]]:
    """Each row's title and entities, the colour of each value of their `series`, and its legend."""
    models = {model: shorten(model) for model in models_by_size(table)}
    (table, methods), sources = varied_methods(table), present(table["source"], SOURCES)
    by_model, by_source = (table.groupby([key, "method"]).ngroups for key in ("model", "source"))
    if by_model <= max(MOST_ROWS, by_source):
        key, names, series = "model", models, table["source"]
        spare = ramp([source for source in sources if source not in SOURCE_COLOURS])
        colours = {source: (SOURCE_COLOURS | spare)[source] for source in sources}
        keys = [marks.key(sources[source], colour) for source, colour in colours.items()]
    else:
        key, names, series = "source", sources, table["model"]
        colours, keys = marks.model_colours(table)
    groups = dict(list(table.assign(series=series).groupby([key, "method"])))
    rows = {
        f"{names[value]} · {one_line(methods[method])}": groups[value, method]
        for value in names
        for method in methods
        if (value, method) in groups
    }
    return rows, colours, keys


def _panel(ax: Axes, entities: pd.DataFrame, x: str, y: str, colours: Mapping[str, str]) -> None:
    ticks = [0, 0.5, 1]
    ax.set(xlim=(-0.07, 1.07), ylim=(-0.07, 1.07))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_ticks(ticks, [f"{tick:g}" for tick in ticks])
    ax.grid()
    ax.axline((0, 0), slope=1, **DIAGONAL)
    shown = entities.dropna(subset=[x, y])
    if shown.empty:
        marks.say(ax, "undefined")
        return
    order = [name for name in colours if name in set(entities["series"].unique())]
    lane = shown["series"].map({name: index for index, name in enumerate(order)}).to_numpy(int)
    across = shown[x] + (_offsets(entities["target"], lane, len(order)) if x == "target" else 0)
    marks.points(
        ax,
        across,
        shown[y],
        gid=f"{x},{y}",
        colour=to_rgba_array([colours[name] for name in order])[lane],
        hollow=shown["low_mass"],
        area=np.interp(np.log10(len(shown)), (1.5, 3), (8, 1)),
        alpha=0.7,
    )


def _offsets(targets: pd.Series, lane: np.ndarray, lanes: int) -> np.ndarray:
    """Each series has a lane around its target, well short of the next target."""
    width = min(0.02 * (lanes + 1), 0.12, 0.6 * np.diff(np.unique(targets)).min(initial=1))
    within = np.random.default_rng(0).uniform(0.15, 0.85, len(lane))
    return width * ((lane + within) / lanes - 0.5)
