"""Figures 3, 8, 6 and 12: a panel per method and source, a row per model, a marker per pairing."""

from collections.abc import Sequence

import pandas as pd

from probcoupling.figures import lanes, marks
from probcoupling.figures.labels import METHODS, SOURCES, models_by_size, present, varied_models
from probcoupling.figures.sheet import Sheet, canvas, label_height, label_width, name_panels
from probcoupling.figures.theme import BLUE, GREEN, ORANGE, PURPLE, VERMILION, Series

CONCORDANCE = (
    Series("ccc_internal_target", "Internal with target", BLUE, "o"),
    Series(
        "ccc_verbalized_target", "Verbalized with target", VERMILION, "s", "ccc_constant_target"
    ),
    Series(
        "ccc_internal_verbalized", "Internal with verbalized", GREEN, "D", "ccc_constant_internal"
    ),
    Series("ccc_both_target", "Both answers with target", ORANGE, "v"),
    Series("ccc_completion_target", "Completion with target", PURPLE, "^", needs_mass=False),
)
LEAKAGE = (
    Series("r_internal_target", "Internal with target", BLUE, "o"),
    Series("r_verbalized_target", "Verbalized with target", VERMILION, "s"),
    Series("r_internal_verbalized", "Internal with verbalized", GREEN, "D", "r_constant_internal"),
)


def concordance(table: pd.DataFrame) -> Sheet:
    """Section 6.1: does each readout follow the target, and the other readout?"""
    return _grid(table, CONCORDANCE, "Concordance correlation (CCC)")


def leakage(table: pd.DataFrame) -> Sheet:
    """Section 6.3: does confidence about an entity spread to its unrelated attributes?"""
    return _grid(table, LEAKAGE, "Pearson's r of max(p, 1 − p) on unrelated attributes")


def _grid(table: pd.DataFrame, series: Sequence[Series], axis_label: str) -> Sheet:
    table = varied_models(table)
    models = models_by_size(table)
    table = table.assign(row=table["model"].map(models.index))
    methods, sources = present(table["method"], METHODS), present(table["source"], SOURCES)
    columns = [one.column for one in series]
    span = lanes.extent(table, series)
    gutter = bool(table[columns].isna().any(axis=None))

    height = max(lanes.panel_height(len(models)), label_height(models))
    figure = canvas(label_width(models) + 1.55 * len(sources), 0.3 + len(methods) * (height + 0.2))
    axes = figure.subplots(len(methods), len(sources), squeeze=False)
    for method, row in zip(methods, axes, strict=True):
        for source, ax in zip(sources, row, strict=True):
            groups = table[(table["method"] == method) & (table["source"] == source)]
            lanes.draw(ax, groups, series, span)
            lanes.frame(ax, models, span, gutter=gutter)
            lanes.mark_absent(ax, groups, len(models))
    name_panels(axes, list(methods.values()), list(sources.values()))

    keys = [marks.key(one.label, one.colour, one.marker) for one in series]
    keys += [marks.null_floor_key(), marks.constant_floor_key()]
    keys += [*marks.low_mass_keys(table), *[lanes.undefined_key()] * gutter]
    notes = [
        "Horizontal lines: bootstrap intervals over entities.",
        marks.floors_note(table, ["null_floor", *(one.floor for one in series)]),
    ]
    return Sheet(figure, keys, notes, axis_label)
