"""The formulas, against scipy, statsmodels and definitions that share no code with them."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats
from statsmodels.stats.multitest import multipletests

from probcoupling.analysis import resampling
from probcoupling.analysis.estimates import (
    Estimate,
    as_row,
    average,
    benjamini_hochberg,
    p_value,
    point,
    simes,
    undefined,
)
from probcoupling.analysis.measures import CORRELATION, bootstrap
from probcoupling.analysis.resampling import (
    bootstrap_weights,
    permuted_moments,
    permuted_t,
    resampled_moments,
)
from probcoupling.analysis.settings import Analysis
from probcoupling.analysis.statistics import Moments, ccc, mae
from probcoupling.errors import InputError
from probcoupling.streams import stream

seeds = st.integers(0, 2**32)


def related(seed, n=40):
    rng = np.random.default_rng(seed)
    z = rng.choice([0.1, 0.3, 0.5, 0.7, 0.9], n)
    x = rng.normal() * z**2 + rng.normal(size=n) / 4
    return x, rng.normal() * x + z + rng.normal(size=n) / 4, z


def lin(x, y):
    """Lin's definition: squared differences within pairs, against those across all pairings."""
    return 1 - np.mean((x - y) ** 2) / np.mean(np.subtract.outer(x, y) ** 2)


def residual_r(x, y, design):
    residuals = [sm.OLS(v, sm.add_constant(design)).fit().resid for v in (x, y)]
    return stats.pearsonr(*residuals).statistic


@given(seeds)
def test_each_statistic_matches_its_reference(seed):
    x, y, z = related(seed)
    assert ccc(x, y) == pytest.approx(lin(x, y))
    assert Moments.of(x, y).pearson() == pytest.approx(stats.pearsonr(x, y).statistic)
    assert Moments.of(x, y).bias_factor() == pytest.approx(lin(x, y) / np.corrcoef(x, y)[0, 1])
    assert mae(x, y) == pytest.approx(sm.tools.eval_measures.meanabs(x, y))
    assert Moments.of(x, y, z).partial() == pytest.approx(residual_r(x, y, z))


@given(seeds)
def test_binned_and_nonlinear_partials_match_regressions(seed):
    x, y, z = related(seed)
    values, once = {"internal": x, "verbalized": y, "target": z}, np.ones((len(x), 1))
    levels = (z[:, None] == np.unique(z)[1:]).astype(float)
    for name, design in [("binned", levels), ("nonlinear", np.c_[z, z**2, z**3])]:
        ours = bootstrap(values, once, CORRELATION[f"partial_{name}"])
        assert ours.value == pytest.approx(residual_r(x, y, design))


def test_a_curved_response_to_the_target_fools_only_the_linear_partial():
    rng = np.random.default_rng(0)
    z = rng.random(2000)
    x, y = (2 * z - 1) ** 2 + rng.normal(size=(2, 2000)) / 4
    values, once = {"internal": x, "verbalized": y, "target": z}, np.ones((2000, 1))
    names = ("partial", "partial_binned", "partial_nonlinear")
    r = {name: bootstrap(values, once, CORRELATION[name]).value for name in names}
    assert r["partial"] > 0.5
    assert abs(r["partial_binned"]) < 0.12 and abs(r["partial_nonlinear"]) < 0.06


@given(seeds)
def test_asserted_share_matches_non_negative_least_squares(seed):
    rng = np.random.default_rng(seed)
    p = rng.random(30)
    q = rng.normal() * p + rng.random(30)
    x = rng.normal() * p + rng.normal() * q + rng.normal(size=30) / 10
    (alpha, beta), _ = optimize.nnls(np.c_[p - p.mean(), q - q.mean()], x - x.mean())
    expected = beta / (alpha + beta) if alpha + beta else np.nan
    assert Moments.of(x, p, q).asserted_share() == pytest.approx(expected, nan_ok=True)


def test_arrays_are_taken_along_the_last_axis():
    rng = np.random.default_rng(0)
    x, y = rng.random((2, 3, 20)), rng.random(20)
    assert ccc(x, y)[1, 2] == pytest.approx(lin(x[1, 2], y))
    assert mae(x, y).shape == (2, 3)


@pytest.mark.filterwarnings("error")
def test_undefined_is_nan_and_never_zero():
    varied, flat = np.array([0.1, 0.5, 0.7, 0.9]), np.full(4, 0.8)
    rounded = flat + np.array([0, 3e-8, -3e-8, 0])
    undefined_ones = [Moments.of(x, varied).pearson() for x in (flat, rounded)]
    undefined_ones += [Moments.of(varied / 2, varied**2, varied).partial()]
    undefined_ones += [ccc(flat, flat), ccc([0.2], [0.4]), ccc([], [])]
    undefined_ones += [mae([], []), Moments.of(varied**2, varied, varied).asserted_share()]
    assert np.isnan(undefined_ones).all()
    assert ccc(flat, varied) == pytest.approx(0)  # defined: its denominator is not 0


@given(seeds)
def test_weighted_moments_equal_really_resampling_even_with_gaps(seed):
    x, y, z = related(seed)
    x[3], z[7] = np.nan, np.nan
    weights = bootstrap_weights("d", len(x), 5, seed)
    others = [np.array([y, 1 - y]), np.full((2, len(x)), np.nan)]
    *_, moments = resampled_moments([*others, np.array([x, y, z])], weights)
    assert (weights.sum(axis=0) == len(x)).all() and (weights[:, 0] == 1).all()
    for draw, counts in enumerate(weights.T.astype(int)):
        rows = np.repeat(np.arange(len(x)), counts)
        rows = rows[~np.isin(rows, [3, 7])]
        assert moments.ccc()[draw] == pytest.approx(lin(x[rows], y[rows]))
        assert moments.partial()[draw] == pytest.approx(residual_r(x[rows], y[rows], z[rows]))


def test_intervals_match_scipys_bootstrap():
    x, y, _ = related(1, n=100)
    (moments,) = resampled_moments([np.array([x, y])], bootstrap_weights("d", 100, 4000, 0))
    ours = Estimate(moments.ccc())
    theirs = stats.bootstrap(
        (x, y), lin, paired=True, method="percentile", n_resamples=4000, rng=0
    ).confidence_interval
    assert ours.interval(0.05) == pytest.approx(theirs, abs=0.04 * (theirs.high - theirs.low))


def test_permutation_p_matches_scipys_exact_test():
    x, y, _ = related(2, n=7)
    ours = permuted_moments(x, y, np.zeros(7), 40_000, (0,)).pearson()
    exact = stats.permutation_test(
        (x,), lambda v: v @ y, permutation_type="pairings", alternative="greater"
    )
    assert p_value(Estimate(ours)).value == pytest.approx(exact.pvalue, abs=0.006)


def test_the_studentised_test_matches_scipys_exact_test():
    x, y = (values - values.mean() for values in related(3, n=7)[:2])
    ours = permuted_t(x, y, np.zeros(7), 40_000, (0,))
    exact = stats.permutation_test(
        (x,),
        lambda v: v @ y / np.linalg.norm(v * y),
        permutation_type="pairings",
        alternative="greater",
    )
    assert ours[0] == pytest.approx(exact.statistic)
    assert p_value(Estimate(ours)).value == pytest.approx(exact.pvalue, abs=0.006)


@pytest.mark.parametrize("most_kept", [0, resampling.MOST_KEPT])
def test_kept_shuffles_are_those_of_the_named_stream(most_kept, monkeypatch):
    monkeypatch.setattr(resampling, "MOST_KEPT", most_kept)
    for seed, name, cut in [(0, "a", 280), (1, "a", 280), (1, "b", 280), (1, "b", 20)]:
        x, y = (values - values.mean() for values in related(seed, n=300)[:2])
        rng, strata = stream(name), np.arange(300) >= cut
        parts = [rng.permuted(np.tile(part, (500, 1)), axis=1) for part in np.split(x, [cut])]
        ours = permuted_moments(x, y, strata * 1, 500, (name,))
        assert ours.cov[0, 1, 1:] == pytest.approx(np.hstack(parts) @ y / 300, abs=1e-12)


def test_nothing_is_permuted_across_strata():
    strata = np.array([2, 0, 1] * 5)
    y = np.random.default_rng(0).random(15)
    draws = permuted_moments(strata / 4, y, strata, 50, (0,)).pearson()
    assert draws == pytest.approx(draws[0])
    assert p_value(Estimate(draws)).value == 1


@given(st.lists(st.floats(0, 1), min_size=1, max_size=20))
def test_benjamini_hochberg_matches_statsmodels_and_skips_nan(p):
    expected = multipletests(p, method="fdr_bh")[1]
    assert benjamini_hochberg([np.nan, *p]) == pytest.approx([np.nan, *expected], nan_ok=True)
    by_definition = min(len(p) * value / rank for rank, value in enumerate(sorted(p), 1))
    assert simes([point(value, "") for value in p]).value == pytest.approx(by_definition)


def test_an_average_weighs_groups_alike_and_says_what_it_left_out():
    parts = [point(0.2, ""), point(0.4, ""), undefined("flat"), point(0.9, "")]
    row = as_row({"r": average(parts, "aabb")}, 0.05)
    assert row == {"r": pytest.approx(0.6), "undefined": "r: 1 of 4 left out (flat)"}


def test_too_many_resamples_for_memory_are_refused():
    with pytest.raises(InputError, match=r"analysis\.bootstrap to 200 or less"):
        bootstrap_weights("d", 10**6, 1000, 0)


@pytest.mark.parametrize(
    "setting",
    [
        {"confidence_rule": "digit"},
        {"bootstrap": 0},
        {"alpha": np.nan},
        {"low_mass": 2},
        {"permutations": 50, "alpha": 0.01},
    ],
)
def test_impossible_settings_are_named(setting):
    with pytest.raises(InputError, match=f"^{next(iter(setting))} "):
        Analysis(**setting)
