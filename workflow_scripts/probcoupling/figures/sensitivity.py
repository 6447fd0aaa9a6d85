"""The sensitivity figure: what the confidence rule, the order and the wording do to the results."""

from dataclasses import replace

import pandas as pd

from probcoupling.figures import lanes, marks
from probcoupling.figures.labels import METHODS, SOURCES, models_by_size, present, varied_models
from probcoupling.figures.sheet import Sheet, canvas, label_height, label_width
from probcoupling.figures.theme import BLUE, GREEN, INK, PURPLE, VERMILION, Series

RULES = {
    "stated": (BLUE, "o"),
    "leading-digit": (VERMILION, "s"),
    "single-digit": (GREEN, "D"),
    "sampled": (PURPLE, "^"),
    "scale": (INK, "v"),
}
PANELS = (
    {
        "ccc_internal_target": "CCC, internal\nwith target",
        "ccc_verbalized_target": "CCC, verbalized\nwith target",
        "ccc_internal_verbalized": "CCC, internal\nwith verbalized",
        "partial": "Partial correlation\nof the readouts",
        "coupling_r": "Correlation in\nthe coupling test",
    },
    {
        "letter_mass": "Mass on\nthe letters",
        "confidence_mass": "Mass that\nthe rule reads",
        "order_bias": "Order bias:\nfirst minus second",
        "internal_spread": "Internal: range\nover wordings",
        "confidence_spread": "Confidence: range\nover wordings",
    },
)
SMALL = {"order_bias", "internal_spread", "confidence_spread"}
"""Columns whose axes need not reach 1."""
SAME_UNDER_ALL_RULES = {"ccc_internal_target", "letter_mass", "order_bias", "internal_spread"}
FLOORS = {
    "ccc_verbalized_target": "ccc_constant_target",
    "ccc_internal_verbalized": "ccc_constant_internal",
    "partial": "partial_constant",
}
GROUP = ["model", "method", "source", "generator"]
MOST_ROWS = 24
"""With more groups than this, all the groups of a model share its row."""


def sensitivity(table: pd.DataFrame) -> Sheet:
    table, names, crowded = _rows(varied_models(table))
    if crowded:
        # Among a model's other markers, no interval or floor could be matched to its own.
        table = table.drop(columns=table.filter(regex="_(lo|hi)$|constant").columns)
    rules = [rule for rule in RULES if rule in set(table["confidence_rule"])]
    area = 4 if crowded else 10

    height = max(lanes.panel_height(len(names)), label_height(names)) + 0.55
    figure = canvas(label_width(names) + 1.25 * len(PANELS[0]), 2 * height)
    axes = figure.subplots(len(PANELS), len(PANELS[0]))
    for panels, row in zip(PANELS, axes, strict=True):
        for (column, label), ax in zip(panels.items(), row, strict=True):
            series = Series(column, label, INK, "o", FLOORS.get(column))
            span = lanes.extent(table, [series], top=0.1 if column in SMALL else 1)
            if column in SAME_UNDER_ALL_RULES:
                groups = table.drop_duplicates(GROUP)
                lanes.draw_lane(ax, groups, series, groups["row"], span, area)
            else:
                for rule, offset in zip(rules, lanes.offsets(len(rules)), strict=True):
                    groups = table[table["confidence_rule"] == rule]
                    lane = replace(series, colour=RULES[rule][0], marker=RULES[rule][1])
                    lanes.draw_lane(ax, groups, lane, groups["row"] + offset, span, area)
            lanes.frame(ax, names, span, gutter=bool(table[column].isna().any()))
            ax.set_xlabel(label)

    keys = [marks.key(f"Rule: {rule}", *RULES[rule]) for rule in rules]
    keys += [marks.key("The same under all rules"), *[marks.constant_floor_key()] * (not crowded)]
    keys += marks.low_mass_keys(table)
    columns = [column for panels in PANELS for column in panels]
    keys += [lanes.undefined_key()] * bool(table[columns].isna().any(axis=None))
    note = (
        "One marker per source and method of each model; the table has intervals and floors."
        if crowded
        else "Horizontal lines: bootstrap intervals over entities."
    )
    return Sheet(figure, keys, [f"{note} A range over wordings needs at least two wordings."])


def _rows(table: pd.DataFrame) -> tuple[pd.DataFrame, list[str], bool]:
    """The table with a `row` for each group, the rows' names, and whether groups share rows."""
    models = models_by_size(table)
    if table.groupby(GROUP, dropna=False).ngroups > MOST_ROWS:
        return table.assign(row=table["model"].map(models.index)), models, True
    methods, sources = present(table["method"], METHODS), present(table["source"], SOURCES)
    groups = table.assign(
        model=pd.Categorical(table["model"], models),
        method=pd.Categorical(table["method"], list(methods)),
        source=pd.Categorical(table["source"], list(sources)),
    ).groupby(GROUP, observed=True, dropna=False)
    names = []
    for (model, method, source, generator), _ in groups:
        data = "question sets" if generator == "questions" else source
        names.append(f"{model}\n{methods[method]}" + f", {data}" * (data != "none"))
    return table.assign(row=groups.ngroup()), names, False
