"""Statistics on a user's own numbers."""

import numpy as np
import pandas as pd
import pytest

from probcoupling.analysis.notebook import alignment, coupling_test, items_from_prompts
from probcoupling.errors import InputError
from testbed.simulated_readouts import World, prompt_rows
from tests.analysis.steps import QUICK, runs_of, summary_of

pytestmark = pytest.mark.filterwarnings("error")


def test_own_numbers_give_what_the_tables_give():
    runs, world = runs_of(), World(entities=200, coupling=0.5)
    items = items_from_prompts(prompt_rows(runs[0], world).to_pandas())
    row = summary_of(runs, world)["alignment"].iloc[0]
    ours = alignment(items.internal, list(items.verbalized), items.target.to_numpy(), QUICK)
    ours |= coupling_test(items.confidence, items.chosen, [items.target, items.choices], QUICK)
    for name in ("ccc_verbalized_target", "partial", "partial_binned", "coupling_r", "coupling_p"):
        assert ours[name] == pytest.approx(row[name])


def test_the_coupling_statistic_is_the_correlation_of_deviations_from_stratum_means():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"c": rng.random(50), "p": rng.random(50)})
    labels = pd.Series(["alone", *rng.choice(["x", "y", "z"], 49)])
    frame.loc[5, "c"] = np.nan
    kept = frame.drop([0, 5])
    deviations = kept - kept.groupby(labels).transform("mean")
    ours = coupling_test(frame.c, frame.p, [labels], QUICK)
    assert (ours["n"], ours["coupling_r"]) == (48, pytest.approx(deviations.c.corr(deviations.p)))


def test_without_targets_only_the_readouts_are_compared():
    row = alignment([0.1, 0.5, None, 0.9], [0.2, 0.4, 0.5, 0.8])
    assert row["n"] == 3 and row["pearson"] > 0.9 and "partial" not in row


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: alignment([0.1, 0.2], [80, 90]), "verbalized must be from 0 to 1"),
        (lambda: alignment([0.1, 0.2], [0.1]), "lengths differ"),
        (lambda: alignment(["high"], [0.1]), "internal must hold numbers"),
        (lambda: alignment([], []), "one number for each item"),
        (lambda: coupling_test([0.6, 0.7], [0.6, 0.7], [0.1, 0.9]), "list of columns"),
    ],
)
def test_bad_numbers_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
