"""The nudge's table, verdicts and figure, on cosines that are drawn with a known mean."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from probcoupling.analysis.csv_file import write_csv
from probcoupling.analysis.findings import COLUMNS
from probcoupling.analysis.nudge import by_span_and_layer, with_nudge_findings
from probcoupling.analysis.runs import Run
from probcoupling.analysis.settings import Analysis
from probcoupling.figures.catalogue import write_figure
from probcoupling.figures.tables import read_table

RUN = Run("occupation", "model", "frequency-concise", "icl", 0, generator="template")
ANALYSIS = Analysis(permutations=400)
SPANS = ["evidence", "options", "answer"]
FLAT, RISING = [0.4] * 5 + [0.0] * 3, [0.1, 0.2, 0.4, 0.6, 0.3, 0.0, 0.0, 0.0]


def drawn(means, entities=30, seed=0, mass=0.9):
    """`means` on the options and 0 elsewhere, with noise that neighbouring layers share."""
    noise = np.random.default_rng(seed).normal(0, 0.1, (entities, 3, len(means) + 1))
    cosines = noise[..., 1:] + noise[..., :-1] + np.outer([0, 1, 0], means)
    places = [[f"item-{i:03}" for i in range(entities)], SPANS, range(len(means))]
    index = pd.MultiIndex.from_product(places, names=["item", "span", "layer"])
    rows = pd.DataFrame({"cosine": cosines.ravel(), "slope": cosines.ravel() / 10}, index)
    return rows.reset_index().assign(letter_mass=0.9, confidence_mass=mass)


def finding(rows):
    return with_nudge_findings(pd.DataFrame(columns=COLUMNS), {RUN: rows}, ANALYSIS).iloc[0]


def test_the_table_averages_seeds_within_entities_and_has_intervals_over_entities():
    seeds = {replace(RUN, seed=seed): drawn(RISING, 100, seed) for seed in (0, 1)}
    other = {replace(RUN, varied="context_passages=2"): drawn(FLAT)}
    table = by_span_and_layer(seeds | other, ANALYSIS)
    assert len(table) == 2 * 3 * len(RISING) and "seed" not in table
    (row,) = table.query("span == 'options' and layer == 3 and varied == ''").itertuples()
    values = np.mean(
        [r.query("span == 'options' and layer == 3").cosine for r in seeds.values()], 0
    )
    assert (row.n, row.seeds) == (100, 2)
    assert (row.cosine, row.slope) == pytest.approx((values.mean(), values.mean() / 10))
    interval = stats.ttest_1samp(values, 0).confidence_interval()
    assert (row.cosine_lo, row.cosine_hi) == pytest.approx(interval, abs=0.004)
    assert row.rise_lo < 0.5 < row.rise_hi


def test_a_rise_is_supported_and_its_sentence_gives_the_depth():
    row = finding(drawn(RISING))
    assert (row.verdict, row.depth) == ("supported", 4)
    assert row.estimate_lo < 0.5 < row.estimate_hi
    assert "up to layer 4 of 8" in row.reason and "on the options" in row.reason
    assert finding(drawn(np.array(RISING) / 3, 200)).verdict == "small"


def test_a_rise_where_a_push_does_next_to_nothing_is_small():
    rows = drawn(RISING)
    row = finding(rows.assign(slope=rows["slope"] / 1000))
    assert row.verdict == "small" and "hardly moves the stated number" in row.reason

    rows = drawn([0.4, 0.4, 0.55, 0.0, 0.0, 0.0, 0.0, 0.0], 100)
    late = (rows["span"] == "answer") & (rows["layer"] > 5)
    row = finding(
        rows.assign(cosine=rows["cosine"] + 0.45 * late, slope=rows["slope"].mask(late, 0))
    )
    assert (row.verdict, row.depth) == ("small", 2)
    assert "again later, where a push hardly moves" in row.reason and "on the options" in row.reason


@pytest.mark.parametrize(
    "means", [[0.0] * 8, FLAT, [-0.4] + [0.0] * 7], ids=["none", "input alone", "back to 0"]
)
def test_no_rise_is_found_where_there_is_none(means):
    found = [finding(drawn(means, 20, seed)).verdict != "not detected" for seed in range(40)]
    assert sum(found) <= 4


@pytest.mark.slow
def test_a_rise_of_the_detectable_size_is_found_about_four_times_in_five():
    row = finding(drawn(FLAT))
    assert (row.verdict, row.depth) == ("not detected", 4)
    assert f"would show a rise of {row.detectable:.2f}" in row.reason
    means = np.array(FLAT) + 0.155 * (np.arange(8) == 3)
    rows = pd.DataFrame([finding(drawn(means, seed=seed)) for seed in range(200)])
    assert rows["detectable"].mean() == pytest.approx(0.155, rel=0.07)
    assert 0.72 <= (rows["verdict"] != "not detected").mean() <= 0.88


@pytest.mark.parametrize("rows", [drawn(RISING, 1), drawn(RISING, 19), drawn(RISING, mass=0.1)])
def test_few_entities_or_little_mass_give_no_verdict(rows):
    assert finding(rows).verdict == "too little data"


def test_a_readout_without_a_gradient_is_undefined_and_not_zero():
    rows = drawn(RISING)
    rows.loc[rows["span"] == "answer", "cosine"] = np.nan
    table = by_span_and_layer({RUN: rows}, ANALYSIS).query("span == 'answer'")
    assert table["cosine"].isna().all() and table["undefined"].str.contains("cosine").all()
    assert finding(rows).verdict == "supported"
    assert finding(rows.assign(cosine=np.nan)).verdict == "too little data"


def test_a_run_on_a_scale_names_no_confidence_rule():
    assert finding(drawn(RISING)).confidence_rule == "stated"
    assert finding(drawn(RISING).assign(on_scale=True)).confidence_rule == "scale"


def test_the_figure_draws_each_line_of_the_table(tmp_path):
    nudged = {RUN: drawn(RISING), replace(RUN, method="lora"): drawn(FLAT)}
    write_csv(by_span_and_layer(nudged, ANALYSIS), tmp_path / "nudge.csv")
    table = read_table(tmp_path / "nudge.csv")
    figure = write_figure("nudge", table, "", tmp_path)
    for ax, span in zip(figure.axes, SPANS, strict=True):
        lines = [line.get_ydata() for line in ax.lines if line.get_gid() == "cosine"]
        np.testing.assert_allclose(
            np.concatenate(lines), table.loc[table["span"] == span, "cosine"]
        )
