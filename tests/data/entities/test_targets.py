import re
from collections import Counter
from itertools import islice

import pytest
from scipy.special import expit, logit

from probcoupling.data.entities.targets import (
    INDEPENDENT,
    LEVELS,
    MixtureQ,
    checked_levels,
    draw_targets,
)
from probcoupling.data.passages.contexts import draw_contexts, exposure
from probcoupling.data.passages.settings import Corpus
from probcoupling.errors import InputError
from testbed.data_pipeline import Pipeline, shipped

EVERY = [n / 100 for n in range(1, 100)]


@pytest.fixture(scope="module")
def every_level(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    return Pipeline(folder, shipped("instrument"), 99, Corpus(passages=23), levels=EVERY)


@pytest.mark.parametrize("levels", [[0.2, 0.8], [0.05, 0.25, 0.5, 0.6, 0.75, 0.8, 0.95]])
def test_any_number_of_levels_is_balanced(levels):
    n = len(levels)
    pairs = list(islice(draw_targets(levels, INDEPENDENT, "any", 0), n * n))
    assert sorted(p for p, _ in pairs[:n]) == sorted(q for _, q in pairs[:n]) == levels
    assert Counter(pairs) == Counter((p, q) for p in levels for q in levels)


def test_a_function_for_q_leaves_the_targets_as_they_were():
    usual, steep = (
        list(islice(draw_targets(LEVELS, q, "any", 0), 30))
        for q in (INDEPENDENT, MixtureQ(slope=2))
    )
    assert [p for p, _ in usual] == [p for p, _ in steep]
    assert dict(steep) == {0.1: 0.01, 0.3: 0.16, 0.5: 0.5, 0.7: 0.84, 0.9: 0.99}


@pytest.mark.parametrize("slope", [-1, 0, 0.5, 1, 3, 100])
def test_the_slope_acts_on_the_log_odds(slope):
    expected = expit(slope * logit(EVERY)).clip(0.01, 0.99)
    assert [MixtureQ(slope=slope).of(p) for p in EVERY] == pytest.approx(expected, abs=0.005001)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (lambda: checked_levels([0.5]), "at least two"),
        (lambda: checked_levels([10, 90]), "from 0.01 to 0.99"),
        (lambda: checked_levels([0, 1]), "from 0.01 to 0.99"),
        (lambda: checked_levels([0.125, 0.5]), "steps of 0.01, not 0.125"),
        (lambda: MixtureQ(slope=2, mapping={0.1: 0.2}), "keep one"),
        (lambda: MixtureQ(mapping={0.9: 1}), "from 0.01 to 0.99"),
        (lambda: MixtureQ(mapping={0.9: 0.99}).of(0.1), "no q for the target 0.1"),
    ],
)
def test_impossible_settings(wrong, message):
    with pytest.raises(InputError, match=message):
        wrong()


@pytest.mark.parametrize("source", ["asserted-concise", "asserted-detailed", "framing-event"])
def test_every_percentage_is_worded_rightly_and_passes_the_filters(every_level, source):
    every_level.build(source)
    assert every_level.read(f"corpus/{source}/rejected").empty
    rows = every_level.read(f"corpus/{source}/filtered")
    written = rows["text"].str.extract(r"(\d+)(?:%| per|.in.100| out of 100)")[0].dropna()
    assert list(written.astype(int) / 100) == list(rows["probability"][written.index])
    assert written.nunique() == 99
    article = re.compile(r"\ba (8|1[18]\b|eight)|\ban ([2-79]|1(?![18]))")
    assert [text for text in rows["text"] if article.search(text)] == []


def test_shares_that_are_not_whole_are_rounded_without_bias(every_level):
    rows = every_level.training_set("frequency-concise")
    assert (rows.groupby(["item", "split"]).size().unstack() == [20, 2]).all(axis=None)
    items = every_level.read("entities/items")
    for shown, count in ((exposure(rows), 20), (draw_contexts(rows, passages=10, seed=0), 10)):
        error = shown["realised"] - items["target"]
        assert error.abs().max() < 1 / count and abs(error.mean()) < 0.15 / count
        whole = (items["target"] * count).round(6) % 1 == 0
        assert error[whole].abs().max() < 1e-9
