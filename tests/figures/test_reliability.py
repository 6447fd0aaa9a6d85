import numpy as np
import pandas as pd
import pytest

from probcoupling.analysis.calibration import BINS
from probcoupling.figures.catalogue import write_figure
from testbed.simulated_readouts import World
from tests.analysis.steps import runs_of, table_of
from tests.figures.drawn import assert_readable, plotted, words


@pytest.fixture(scope="module")
def table():
    """One question set, and one set of entities, which have no key."""
    runs = runs_of("none", "none", datasets=("mine",), generator="questions")
    return table_of("calibration", runs + runs_of("none", "none"), World(entities=40, noise=1))


def test_each_panel_shows_its_readouts_bins_and_scores(table, tmp_path):
    figure = write_figure("calibration", table, "", tmp_path)
    assert_readable(figure)
    for ax, row in zip(figure.axes, table[table.n > 0].to_dict("records"), strict=True):
        bins = [(row[f"{b}_confidence"], row[f"{b}_accuracy"]) for b in BINS if row[f"{b}_n"]]
        np.testing.assert_allclose(plotted(ax, "bins"), bins)
        assert f"ECE {row['ece']:.2f} [{row['ece_lo']:.2f}, {row['ece_hi']:.2f}]" in words(figure)
    assert "Without a key, so calibration is undefined: occupation." in words(figure)


def test_no_key_at_all_is_said(table, tmp_path):
    figure = write_figure("calibration", table[table.n == 0], "", tmp_path)
    assert "no question has a key" in words(figure)


def test_many_models_and_a_readout_that_is_undefined(table, tmp_path):
    models = pd.concat(table.assign(model=f"m{size}", size=size % 7 + 1) for size in range(21))
    unread = (models.readout == "both") & (models.dataset == "mine")
    models.loc[unread, models.filter(regex="^bin").columns] = np.nan
    models.loc[unread, ["n", "unread"]] = 0, 40
    figure = write_figure("calibration", models, "", tmp_path)
    assert_readable(figure)
    assert not len(plotted(figure.axes[2], "bins"))
    assert [text.get_text() for text in figure.axes[2].texts].count("undefined") == 1


def test_varied_values_are_curves_of_their_own(table, tmp_path):
    varied = pd.concat(table.assign(varied=f"wordings={count}") for count in (1, 2))
    shown = words(write_figure("calibration", varied, "", tmp_path))
    assert "wordings = 1" in shown and "wordings = 2" in shown
