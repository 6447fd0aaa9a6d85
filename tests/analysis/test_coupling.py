"""The rank correlation within strata, where readouts are tied and evidence is unusual."""

import numpy as np
import pandas as pd
import pytest

from probcoupling.analysis.coupling import rank_test
from probcoupling.analysis.members import Member
from probcoupling.analysis.settings import Analysis
from tests.analysis.steps import runs_of

pytestmark = pytest.mark.filterwarnings("error")
ANALYSIS = Analysis(permutations=99)
WORDS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])


def ranks(source="frequency-concise", model="m", **values):
    """The rank correlation and its p-value for one run. What is not given is missing."""
    n = len(values["both"])
    missing = dict.fromkeys(["target", "realised", "pi", "q"], np.full(n, np.nan))
    (run,) = runs_of(source, model=model)
    member = Member(run, "", np.arange(n), missing | values, np.ones((n, 1)))
    return [estimate.value for estimate in rank_test([member], ANALYSIS).values()]


def sampled(seed, n=60):
    """Unrelated given the target: one of five words, and a share of ten replies."""
    rng = np.random.default_rng(seed)
    target = np.resize([0.15, 0.33, 0.62], n)
    both, internal = WORDS[rng.binomial(4, target)], rng.binomial(10, target) / 10
    return {"target": target, "both": both, "internal": internal}


@pytest.mark.parametrize("seed", range(10))
def test_ties_and_gaps_are_ranked_as_pandas_ranks_them(seed):
    values = sampled(seed)
    values["both"][seed], values["internal"][2 * seed + 1] = np.nan, np.nan
    rows = pd.DataFrame(values).dropna()
    ranked = rows.groupby("target").rank(pct=True)
    centred = ranked - ranked.groupby(rows.target).transform("mean")
    assert ranks(**values)[0] == pytest.approx(centred.both.corr(centred.internal))


def test_ties_do_not_raise_the_rate_of_false_findings():
    p = np.array([ranks(model=f"m{seed}", **sampled(seed))[1] for seed in range(400)])
    print(f"\nfive words and ten samples: {(p <= 0.05).mean():.1%} of {len(p)}")
    assert 0.02 <= (p <= 0.05).mean() <= 0.075


def test_the_last_bits_of_a_sum_break_no_tie():
    values = sampled(0)
    values["both"] = values["both"] + 0.0015625  # halfway between two numbers of six decimals
    last_bits = np.resize([2e-16, -2e-16], 60)
    jittered = {name: values[name] + last_bits for name in ("both", "internal")}
    assert ranks(**values | jittered) == ranks(**values)


def test_entities_with_different_targets_are_compared_if_they_were_shown_the_same():
    values = sampled(0)
    distinct = values | {"target": values["target"] + np.arange(60) / 1e4}
    assert np.isnan(ranks(**distinct)).all()
    assert ranks(**distinct, realised=values["target"]) == ranks(**values)


def test_unknown_evidence_is_not_equal_evidence():
    values = sampled(0)
    assert np.isnan(ranks(both=values["both"], internal=values["internal"])).all()
    assert np.isnan(ranks("mixture-50", **values)).all()
    assert ranks("mixture-50", **values, q=values["target"])[0] == ranks(**values)[0]
