"""What holds for all figures."""

import os
import re
import subprocess
import sys
from itertools import product

import numpy as np
import pytest

from probcoupling.errors import InputError
from probcoupling.figures.catalogue import write_figure
from probcoupling.figures.tables import read_table
from probcoupling.steps.results import figure as step
from testbed.simulated_readouts import FRAMINGS, paper_runs, typical
from testbed.tasks import make_task
from tests.figures import studies
from tests.figures.drawn import assert_readable, plotted, words
from tests.figures.studies import FIGURES, OF_READOUTS

DISTINCT = ["fig2", "fig3", "fig4", "fig5", "fig7", "fig10", "fig13", "sensitivity"]
"""One figure of each drawing function's layout."""
STATISTIC = "^(ccc|mae|r_|pearson|partial|asserted|null|(coupling|rank)_[rpq])"


@pytest.mark.parametrize("name", FIGURES)
def test_sparse_figures_are_readable_and_say_what_they_rest_on(sparse, name):
    figure = sparse.figure(name)
    assert_readable(figure)
    shown = words(figure)
    assert studies.NOTE in shown
    if name != "fig7":
        assert re.search(r"Confidence rule: [a-z, -]*stated\.", shown)
        on_questions = name in ("fig2", "calibration")
        assert on_questions or re.search("Data: .*occupation.*Generator: template", shown)
        assert studies.SMALL in shown and f"'{studies.SMALL}" not in shown


@pytest.mark.parametrize("name", DISTINCT)
def test_undefined_values_are_named_and_never_drawn_as_numbers(sparse, name, tmp_path):
    table = sparse.table(name)
    blank = table.filter(regex=STATISTIC).columns
    figure = write_figure(name, table.assign(**dict.fromkeys(blank, np.nan)), "", tmp_path)
    assert_readable(figure)
    assert "undefined" in words(figure).lower()
    for ax in figure.axes:
        for gid in {str(artist.get_gid()) for artist in ax.get_children()}:
            if re.match(STATISTIC, gid) and not gid.endswith(":undefined"):
                assert not len(plotted(ax, gid)), gid


def test_an_undefined_value_is_a_cross_beyond_the_scale(sparse, tmp_path):
    table = sparse.table("fig3").head(1).assign(ccc_verbalized_target=np.nan)
    (ax,) = write_figure("fig3", table, "", tmp_path).axes
    ((x, _),) = plotted(ax, "ccc_verbalized_target:undefined")
    assert 1.05 < x < ax.get_xlim()[1]
    assert len(plotted(ax, "ccc_internal_target")) == 1


@pytest.mark.parametrize("name", DISTINCT)
def test_one_row_of_negative_values_under_a_long_name_stays_in_view(sparse, name, tmp_path):
    table = sparse.table(name).tail(1).assign(model="an-extremely-long-name-" * 9)
    columns = [c for c in table.filter(regex=STATISTIC) if not c.startswith(("mae", "asserted"))]
    table = table.assign(**{c: -0.99 if c.endswith("_lo") else -0.8 for c in columns})
    assert_readable(write_figure(name, table, "", tmp_path))


def test_a_missing_floor_is_mentioned(sparse, tmp_path):
    table, note = sparse.table("fig3").head(1), "Where a floor is not drawn"
    assert note in words(write_figure("fig3", table.assign(null_floor=np.nan), "", tmp_path))
    assert note not in words(sparse.figure("fig3"))


def test_empty_tables_give_figures_that_say_so(tmp_path):
    studies.write_run_tables([], tmp_path, None, OF_READOUTS)
    studies.write_scratch_tables([], 0, tmp_path)
    for name in FIGURES:
        figure = write_figure(name, read_table(tmp_path / "tables" / f"{name}.csv"), "", tmp_path)
        assert words(figure) == f"{name}: no runs to show"
        assert (tmp_path / f"{name}.pdf").read_bytes().startswith(b"%PDF")


def test_a_new_source_and_method_get_panels(sparse, tmp_path):
    table = sparse.table("fig3").tail(1).assign(source="rumours", method="distilled")
    shown = words(write_figure("fig3", table, "", tmp_path))
    assert "rumours" in shown and "distilled" in shown


def test_an_unknown_figure_is_refused(sparse, tmp_path):
    job = make_task(tmp_path, {"table": sparse.folder / "tables/fig3.csv"})
    with pytest.raises(InputError, match=r"no figure 'fig1'.*fig13"):
        step(job, name="fig1")


def test_another_process_date_and_matplotlibrc_give_the_same_bytes(sparse, tmp_path):
    sparse.figure("fig3")
    (tmp_path / "matplotlibrc").write_text("lines.linewidth: 9\naxes.facecolor: red\n")
    code = (
        "import sys, pathlib, types; from probcoupling.steps.results import figure\n"
        "job = types.SimpleNamespace(inputs={'table': sys.argv[1]}, out=pathlib.Path())\n"
        "figure(job, name='fig3', note=sys.argv[2])\n"
        "assert not {'torch', 'probcoupling.analysis.tables'} & set(sys.modules)"
    )
    path = os.pathsep.join(map(os.path.abspath, sys.path))
    env = os.environ | {"PYTHONPATH": path, "PYTHONHASHSEED": "7", "SOURCE_DATE_EPOCH": "86400"}
    command = [sys.executable, "-c", code, sparse.folder / "tables/fig3.csv", studies.NOTE]
    subprocess.run(command, cwd=tmp_path, env=env, check=True)
    for file in ("fig3.pdf", "fig3.png"):
        assert (tmp_path / file).read_bytes() == (sparse.folder / file).read_bytes()


@pytest.mark.slow
def test_figures_are_readable_with_21_models(tmp_path):
    runs = [run for run in paper_runs(seeds=2) if run.dataset != "country"]
    runs = [run for run in runs if run.seed == 0 or run.source in FRAMINGS]
    studies.write_run_tables(
        runs, tmp_path, lambda r: typical(r, entities=50, wordings=2), OF_READOUTS
    )
    grid = product(["S", "M", "L", "XL"], [16, 32, 64, 128, 256], ["paired"])
    studies.write_scratch_tables([*grid, ("L", 64, "control")], 8, tmp_path)
    for name in FIGURES:
        table = read_table(tmp_path / "tables" / f"{name}.csv")
        if name in ("fig2", "fig8", "fig12", "sensitivity"):
            assert table["model"].nunique() == 21
        assert_readable(write_figure(name, table, "", tmp_path))
