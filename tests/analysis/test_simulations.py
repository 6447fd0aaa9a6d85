"""Error rates over seeded simulations, each from prompt rows to the product's own tables.

`pytest -m slow -s tests/analysis` prints the rates that docs/statistics.md gives.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from probcoupling.analysis.notebook import coupling_test, items_from_prompts
from probcoupling.analysis.settings import Analysis
from testbed.simulated_readouts import World, prompt_rows
from tests.analysis.steps import QUICK, findings_of, runs_of, table_of

ONE, TWO_SEEDS = runs_of(), runs_of(seeds=2)
IN_CONTEXT = runs_of(method="icl")
BIASED = World(position_bias=1.0)


def two_datasets(run):
    return World(entities=250, learned=1 if run.dataset == "country" else 0.3)


UNCOUPLED = {
    "confidence is noise": (ONE, World(confidence="noise")),
    "it tracks only the target": (ONE, World(confidence="target")),
    "it is an independent estimate": (ONE, World()),
    "position bias": (ONE, BIASED),
    "two pooled datasets": (runs_of(datasets=("occupation", "country")), two_datasets),
    "a mixture": (runs_of("mixture-25", "icl"), World()),
}
NOT_FOUND = {
    "constant": ("constant", ["RQ1", "RQ3"]),
    "one noisy number": ("noise", ["RQ1", "RQ3"]),
    "noise for each answer": ("scattered", ["RQ1", "RQ3"]),
    "tracks only the target": ("target", ["RQ3"]),
    "an independent estimate": ("belief", ["RQ3"]),
}
"""Kinds of confidence, and the questions on which they hold nothing to find."""


def sizes(small, large=1000):
    return pytest.mark.parametrize("count", [small, pytest.param(large, marks=pytest.mark.slow)])


def simulate(name, runs, world, count, analysis):
    """One row per simulation. Each is a model of its own name, and so has its own draws."""
    models = [replace(run, model=f"m{index}") for index in range(count) for run in runs]
    return table_of(name, models, world, analysis)


def rejections(label, runs, world, count):
    table = simulate("fig5", runs, world, count, Analysis(bootstrap=20, permutations=199))
    assert table.coupling_p.notna().sum() == count
    rate = (table.coupling_p <= 0.05).mean()
    print(f"\n{label}: {rate:.1%} of {count}, mean partial {table.partial.mean():.2f}")
    return rate


@sizes(60)
@pytest.mark.parametrize("name", UNCOUPLED)
def test_false_positives(name, count):
    low, high = (0.03, 0.07) if count == 1000 else (0, 0.15)
    assert low <= rejections(name, *UNCOUPLED[name], count) <= high


@sizes(40)
def test_power(count):
    assert rejections("noise correlation 0.3", ONE, World(coupling=0.3), count) >= 0.9


@sizes(40)
def test_seed_differences_are_not_fooled_by_difficulty(count):
    analysis = Analysis(bootstrap=20, permutations=199)
    table = simulate("fig5", TWO_SEEDS, World(difficulty=0.6), count, analysis)
    plain, seeds = ((table[name] <= 0.05).mean() for name in ("coupling_p", "seed_difference_p"))
    print(
        f"\nshared difficulty: coupling test {plain:.1%}, seed differences {seeds:.1%} of {count}"
    )
    assert plain > 0.9 and table.seed_difference_p.notna().all()
    assert seeds <= (0.075 if count == 1000 else 0.15)


def found(runs, world, count):
    """How often each question is found. Each simulation is a study of its own."""
    analysis = Analysis(bootstrap=20, permutations=199)
    tables = pd.concat(
        findings_of([replace(run, model=f"m{index}") for run in runs], world, analysis)
        for index in range(count)
    ).query("runs > 0")
    assert (tables.verdict != "too little data").all()
    return tables.verdict.isin(["supported", "small"]).groupby(tables.question).mean()


@pytest.mark.parametrize("bias", [0, 1])
@pytest.mark.parametrize("name", NOT_FOUND)
@sizes(20)
def test_verdicts_seldom_find_what_is_not_there(name, bias, count):
    confidence, questions = NOT_FOUND[name]
    if count > 20 and confidence in ("constant", "noise", "target"):
        count = 100  # the both-answers readout is then constant, so chance plays no part
    world = World(entities=50, confidence=confidence, position_bias=bias)
    rates = found(IN_CONTEXT, world, count)[questions]
    print(f"\n{name}, position bias {bias}: {rates.to_dict()} of {count}")
    assert rates.max() <= (0.2 if count == 20 else 0.07)


@pytest.mark.parametrize("runs", [IN_CONTEXT, ONE], ids=["in context", "trained"])
@sizes(20, 200)
def test_verdicts_find_one_hidden_quantity_with_50_entities(runs, count):
    world = World(entities=50, coupling=1, learned=0.5, position_bias=1, wording_noise=0.3)
    rates = found(runs, world, count)
    print(f"\none hidden quantity: {rates.to_dict()} of {count}")
    assert min(rates["RQ1"], rates["RQ3"]) >= 0.9


@sizes(40, 400)
def test_the_detectable_effect_is_found_four_times_in_five(count):
    effect = findings_of(ONE, World(entities=50)).detectable[2]
    pearson = 2 * np.sin(np.pi * effect / 6)  # of normal variables with that rank correlation
    rate = found(ONE, World(entities=50, coupling=pearson), count)["RQ3"]
    print(f"\nan effect of {effect:.2f}: {rate:.1%} of {count}")
    assert abs(rate - 0.8) <= 3 * np.sqrt(0.8 * 0.2 / count)


@sizes(100)
def test_intervals_cover_the_truth(count):
    truth = table_of("fig3", ONE, World(entities=20_000), replace(QUICK, bootstrap=20))
    table = simulate("fig3", ONE, World(entities=100), count, Analysis(bootstrap=400))
    value = truth.ccc_internal_target[0]
    covered = (
        (table.ccc_internal_target_lo < value) & (value < table.ccc_internal_target_hi)
    ).mean()
    print(f"\ncoverage: {covered:.1%} of {count}")
    assert 0.9 <= covered <= 0.995


@pytest.mark.parametrize(
    ("runs", "world", "strata", "left_out"),
    [
        (ONE, World(), ["target", "choices"], "target"),
        (ONE, BIASED, ["target", "choices"], "choices"),
        (runs_of("mixture-50"), World(), ["target", "choices", "q"], "q"),
    ],
)
def test_these_worlds_do_fool_a_test_with_coarser_strata(runs, world, strata, left_out):
    items = items_from_prompts(prompt_rows(runs[0], replace(world, entities=2000)).to_pandas())

    def r(names):
        columns = [items[name] for name in names]
        return coupling_test(items.confidence, items.chosen, columns, QUICK)["coupling_r"]

    assert np.abs(r(strata)) < 0.06
    assert r([name for name in strata if name != left_out]) > 0.1


@sizes(150)
def test_chance_seldom_passes_the_leakage_floor_when_attributes_share_their_noise(count):
    def world(run):
        return World(entities=50, unrelated=True, alike=not run.untouched)

    runs = IN_CONTEXT + runs_of("none", "none")
    table = simulate("fig6", runs, world, count, Analysis(bootstrap=20, permutations=199))
    assert table.null_floor.notna().sum() == count
    rate = (table.r_internal_target > table.null_floor).mean()
    print(f"\nover the leakage floor: {rate:.1%} of {count}")
    assert 0.01 < rate < 0.05 + 2.5 * np.sqrt(0.05 * 0.95 / count)
