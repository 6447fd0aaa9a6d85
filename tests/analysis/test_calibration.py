"""Calibration against scikit-learn and SciPy, and its intervals against simulated truths."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import binom, binomtest
from sklearn.calibration import calibration_curve
from sklearn.metrics import accuracy_score, brier_score_loss, roc_auc_score

from probcoupling.analysis.calibration import BINS, Answered, accuracy, ece_floor, scores
from probcoupling.analysis.notebook import items_from_prompts
from testbed.simulated_readouts import LEVELS, World, prompt_rows
from tests.analysis.steps import runs_of, table_of

pytestmark = pytest.mark.filterwarnings("error")


def scored(p, key, resamples=20):
    answered = Answered.of(np.array(p, dtype=float), np.array(key, dtype=float))
    return scores(answered, resamples, 0.05, np.random.default_rng(0))


def reference(p, key):
    """Every question twice, with a coin toss falling once each way."""
    chose_a = np.concatenate([p > 0.5, p >= 0.5])
    p, key = np.tile(p, 2), np.tile(key, 2)
    right, confidence = chose_a == key, np.maximum(p, 1 - p).round(9)
    # scikit-learn's bins hold their upper edge, and ours their lower one.
    shifted = np.minimum(confidence + 1e-9, 1)
    observed, stated = calibration_curve(right, shifted, n_bins=10)
    sizes = np.histogram(shifted, bins=10, range=(0, 1))[0]
    return {
        "accuracy": accuracy_score(key, chose_a),
        "ece": np.average(np.abs(observed - stated), weights=sizes[sizes > 0]),
        "brier": brier_score_loss(key, p),
        "auroc": roc_auc_score(right, confidence) if np.ptp(1 * right) else np.nan,
        "auroc_option": roc_auc_score(key, p) if np.ptp(key) else np.nan,
    }


probability = st.integers(0, 10).map(lambda n: n / 10) | st.integers(0, 1000).map(lambda n: n / 1e3)
questions = st.lists(st.tuples(probability, st.sampled_from([0, 1])), min_size=1, max_size=30)


@given(questions)
def test_scores_equal_scikit_learns_and_lie_within_their_intervals(rows):
    p, key = np.array(rows).T
    found = scored(p, key)
    values = {name: value for name, (value, _, _) in found.items()}
    assert values == pytest.approx(reference(p, key), abs=1e-7, nan_ok=True)
    for value, low, high in found.values():
        assert np.isnan(value) or 0 <= low <= value <= high <= 1


@given(questions)
def test_which_option_is_called_a_does_not_matter(rows):
    p, key = np.array(rows).T
    found, right_first = scored(p, key), scored(np.where(key, p, 1 - p), np.ones(len(p)))
    for name in ("accuracy", "ece", "brier", "auroc"):
        assert right_first[name] == pytest.approx(found[name], nan_ok=True)


@pytest.mark.parametrize("hits", [0, 1, 13, 20])
def test_the_interval_of_accuracy_is_scipys_exact_one(hits):
    expected = binomtest(hits, 20).proportion_ci(0.9, "exact")
    assert accuracy(1.0 * (np.arange(20) < hits), 0.1) == pytest.approx((hits / 20, *expected))


def test_rounding_error_breaks_no_tie():
    found = scored([0.5 + 1e-12, 0.5 - 1e-12, 0.8 + 1e-12, 0.8 - 1e-12], [1, 0, 1, 0])
    assert [found[name][0] for name in ("accuracy", "ece", "auroc")] == pytest.approx(
        [0.5, 0.15, 0.5]
    )


def test_a_flawless_sample_does_not_prove_a_flawless_model():
    found = scored([1, 0] * 10, [1, 0] * 10, resamples=4000)
    unseen = 1 - 0.025 ** (1 / 20)
    assert found["accuracy"] == pytest.approx((1, 1 - unseen, 1))
    assert found["ece"] == found["brier"] == pytest.approx((0, 0, unseen), abs=0.01)
    assert np.isnan(found["auroc"]).all()


def test_the_floor_of_one_bin_is_the_binomials_mean_deviation():
    expected = binom(50, 0.8).expect(lambda hits: np.abs(hits / 50 - 0.8))
    answered = Answered.of(np.full(50, 0.2), np.ones(50))
    assert ece_floor(answered, 20_000, np.random.default_rng(0)) == pytest.approx(
        expected, rel=0.02
    )


WORLDS = {
    "calibrated": lambda z, noise: expit(1.5 * z),
    "in tenths": lambda z, noise: expit(1.5 * z).round(1),
    "overconfident": lambda z, noise: expit(6 * z + noise),
    "guessing": lambda z, noise: expit(noise),
}


def coverage(world, spread, n, samples):
    """How often each interval holds the value that the readout has on 200,000 questions."""
    rng = np.random.default_rng(0)

    def draw(size):
        z, noise = rng.normal(size=(2, size))
        key = rng.random(size) < expit(1.5 * spread * z)
        return Answered.of(WORLDS[world](spread * z, noise), 1.0 * key)

    truth = {name: found[0] for name, found in scores(draw(200_000), 1, 0.05, rng).items()}
    drawn = [scores(draw(n), 400, 0.05, rng) for _ in range(samples)]
    return {
        name: np.mean([s[name][1] <= true <= s[name][2] for s in drawn if s[name][0] >= 0])
        for name, true in truth.items()
    }


@pytest.mark.parametrize(
    ("world", "spread", "n", "samples"),
    [
        ("calibrated", 1, 50, 100),
        *(
            pytest.param(world, spread, n, 400, marks=pytest.mark.slow)
            for world, spread in [*((world, 1) for world in WORLDS), ("overconfident", 15)]
            for n in (25, 100)
        ),
    ],
)
def test_intervals_cover_the_truth(world, spread, n, samples):
    covered = coverage(world, spread, n, samples)
    print(f"{world}, spread {spread}, n = {n}:", {k: f"{v:.3f}" for k, v in covered.items()})
    assert min(covered.values()) >= 0.95 - 2 * (0.95 * 0.05 / samples) ** 0.5


def test_the_table_scores_each_readout_of_each_run():
    runs = runs_of("none", "none", datasets=("mmlu", "mine"), generator="questions")
    world = World(entities=60, noise=1.5, position_bias=0.4, confidence="scattered")
    table = table_of("calibration", runs, world)
    assert list(table)[:5] == ["model", "dataset", "readout", "n", "accuracy"]
    assert len(table) == 6
    for run in runs:
        items = items_from_prompts(prompt_rows(run, world).to_pandas())
        for row in table[table.dataset == run.dataset].to_dict("records"):
            expected = reference(items[row["readout"]].to_numpy(), items.target.to_numpy())
            assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-6)
            n, stated, right = np.array(
                [[row[f"{b}_{part}"] for b in BINS] for part in ("n", "confidence", "accuracy")]
            )
            assert n.sum() == row["n"] == 60
            assert np.nansum(n * np.abs(stated - right)) / 60 == pytest.approx(row["ece"])


def test_targets_that_are_probabilities_are_no_key():
    assert not np.isin(LEVELS, (0, 1)).any()
    table = table_of("calibration", runs_of("none", "none"), World(entities=10))
    assert (table.n == 0).all()
    assert table[["accuracy", "ece", "brier", "auroc"]].isna().all(axis=None)
    assert table.undefined.str.endswith("the questions have no key").all()


def test_questions_without_a_key_or_a_readout_are_left_out():
    answered = Answered.of(np.array([0.9, np.nan, 0.2, 0.3]), np.array([1, 1, np.nan, 1]))
    assert answered.right.tolist() == [1, 0]
