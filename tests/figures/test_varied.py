"""Rows that differ only in a varied setting are never merged, or drawn over each other."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from probcoupling.figures.catalogue import write_figure
from probcoupling.figures.tables import read_table
from testbed.simulated_readouts import World
from tests.figures import studies
from tests.figures.drawn import assert_readable, plotted, words

VALUES = {"context_passages=5+prompts=words": 0.25, "context_passages=10+prompts=words": 0.75}
DRAWN = {
    "scatter": ("both", "internal,both", 1),
    "fig3": ("ccc_internal_target", "ccc_internal_target", 0),
    "fig4": ("ccc_p", "ccc_q,ccc_p", 1),
    "fig5": ("partial", "pearson,partial:installed", 1),
    "fig10": ("asserted_share", "asserted_share", 1),
    "fig13": ("ccc_internal_target", "ccc_internal_target:framing-event", 0),
    "sensitivity": ("letter_mass", "letter_mass", 0),
}
"""For each layout: a column, the artists that show it, and the axis that it is on."""


def twice(table, column):
    """The table under both varied values, each with its mark in `column`."""
    marked = [table.assign(varied=varied, **{column: mark}) for varied, mark in VALUES.items()]
    return pd.concat(marked, ignore_index=True)


@pytest.mark.parametrize("name", DRAWN)
def test_each_varied_value_has_a_named_row_or_panel_of_its_own(sparse, name, tmp_path):
    column, gid, axis = DRAWN[name]
    table = sparse.table(name).query("method == 'icl'")
    table = table if name == "fig13" else table.tail(1)
    figure = write_figure(name, twice(table, column), "", tmp_path)
    assert_readable(figure)
    shown = words(figure)
    assert 0 <= shown.find("context_passages = 5") < shown.find("context_passages = 10")
    marks = {}
    for index, ax in enumerate(figure.axes):
        for point in plotted(ax, gid):
            place = index if axis else (index, round(point[1]))
            marks.setdefault(place, set()).add(point[axis])
    assert {frozenset(own) for own in marks.values()} == {frozenset([0.25]), frozenset([0.75])}


def test_each_varied_value_has_its_tiles(sparse, tmp_path):
    table = twice(sparse.table("fig2"), "ccc_internal_verbalized")
    figure = write_figure("fig2", table, "", tmp_path)
    assert_readable(figure)
    np.testing.assert_allclose(figure.axes[0].collections[0].get_array()[:, 0], [0.25, 0.75, 0.5])


def test_a_sweep_is_readable_and_a_panel_has_only_its_own_untouched_model(tmp_path):
    lora, _, untouched = studies.sparse_runs()[:3]
    runs = [replace(run, varied=f"prompts={p}") for run in (lora, untouched) for p in "ab"]
    studies.write_run_tables(runs, tmp_path, World(entities=20), ["fig5", "sweep"])
    sweep, table = (read_table(tmp_path / f"tables/{name}.csv") for name in ("sweep", "fig5"))
    assert_readable(write_figure("sweep", sweep, "", tmp_path))
    grey = [
        plotted(ax, "pearson,partial:untouched")
        for ax in write_figure("fig5", table, "", tmp_path).axes
    ]
    expected = table.query("method == 'none'")[["pearson", "partial"]]
    np.testing.assert_allclose(grey, expected.to_numpy()[:, None])
