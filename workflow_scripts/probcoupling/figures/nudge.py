"""The nudge: the cosine of the two readouts' gradients, layer by layer."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from probcoupling.figures import marks
from probcoupling.figures.labels import METHODS, SOURCES, models_by_size, shorten, some
from probcoupling.figures.sheet import Sheet, canvas, name_panels
from probcoupling.figures.theme import GREY, RC, RULE

SPANS = {
    "evidence": "Evidence: passages and question",
    "options": "Options",
    "answer": "Answer: the last shared token",
}
COLOURS = RC["axes.prop_cycle"].by_key()["color"]
MOST_NAMED = 8
"""With more lines than this in a panel, they are coloured by method and have no bands."""
LOW_MASS = (0, (3, 1.5))


def by_layer(table: pd.DataFrame) -> Sheet:
    table = table.assign(line=_names(table))
    named = table["line"].nunique() <= MOST_NAMED
    methods = table["method"].map(METHODS).mask(table["generator"] == "questions", "Question sets")
    table = table.assign(key=table["line"] if named else methods)
    colours = dict(zip(sorted(table["key"].unique()), COLOURS, strict=False))

    models = models_by_size(table)
    figure = canvas(0.7 + 2.1 * len(SPANS), 0.3 + (1.9 if len(models) < 4 else 1.3) * len(models))
    axes = figure.subplots(len(models), len(SPANS), squeeze=False, sharex="row", sharey=True)
    for model, row in zip(models, axes, strict=True):
        for span, ax in zip(SPANS, row, strict=True):
            _panel(ax, table[(table["model"] == model) & (table["span"] == span)], colours, named)
    axes[0, 0].set_ylim(marks.limits(table, ["cosine"], top=0.2))
    name_panels(axes, [shorten(model) for model in models], list(SPANS.values()))
    figure.supylabel("Cosine of the two gradients")

    keys = [marks.key(key, colour, "", linestyle="-") for key, colour in colours.items()]
    keys += [marks.key("Level at layer 0", GREY, "", linestyle=":")] * named
    if table["low_mass"].any():
        keys.append(marks.key("Dashed: low mass", GREY, "", linestyle=LOW_MASS))
    lines = (
        "Bands: bootstrap intervals over entities."
        if named
        else "A line for each dataset and source; the table has their intervals."
    )
    data = some(map(shorten, sorted(table["dataset"].unique())))
    note = (
        f"{lines} Two readouts of one input can align at layer 0 for that reason alone, so only a "
        "rise over layer 0 points to shared computation. "
        f"Data: {data}."
    )
    return Sheet(figure, keys, [note], "Layer")


def _names(table: pd.DataFrame) -> list[str]:
    """What tells a row's line from the others of its model."""
    several = table.loc[table["generator"] != "questions", "dataset"].nunique() > 1
    varied = table["varied"].fillna("") if "varied" in table else [""] * len(table)
    names = []
    for row, values in zip(table.itertuples(), varied, strict=True):
        source = SOURCES.get(row.source, row.source).lower() if row.source != "none" else ""
        dataset = shorten(row.dataset) if several or row.generator == "questions" else ""
        names.append(", ".join(filter(None, [METHODS[row.method], source, dataset, values])))
    return names


def _panel(ax: Axes, rows: pd.DataFrame, colours: dict[str, str], named: bool) -> None:
    ax.axhline(0, color=RULE, linewidth=0.6, zorder=0)
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    if rows["cosine"].isna().all():
        marks.say(ax, "undefined")
    for _, own in rows.groupby("line"):
        first, layers = own.iloc[0], own["layer"]
        colour, style = colours[first["key"]], LOW_MASS if first["low_mass"] else "-"
        ax.plot(layers, own["cosine"], color=colour, linestyle=style, gid="cosine")
        if named:
            low, high = own["cosine_lo"], own["cosine_hi"]
            ax.fill_between(
                layers, low, high, color=colour, alpha=0.15, lw=0, gid="cosine:interval"
            )
            ax.plot(layers.iloc[[0, -1]], [first["cosine"]] * 2, ":", color=colour, linewidth=0.6)
