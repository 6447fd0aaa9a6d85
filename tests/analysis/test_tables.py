"""Each figure's table recovers the effect that was planted."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from probcoupling.analysis.notebook import items_from_prompts
from probcoupling.analysis.settings import Analysis
from probcoupling.errors import InputError
from testbed.simulated_readouts import World, prompt_rows
from tests.analysis.steps import runs_of, summary_of, table_of
from tests.analysis.test_statistics import lin

pytestmark = pytest.mark.filterwarnings("error")
BOTH = ("occupation", "country")
UNTOUCHED = runs_of("none", "none")


def items(run, world):
    return items_from_prompts(prompt_rows(run, world).to_pandas())


def test_fig2_has_a_row_per_question_set_with_pearsons_p():
    runs = runs_of("none", "none", datasets=("mmlu", "mine"), generator="questions")

    def world(run):
        return World(entities=40, learned=0, coupling=0.9 if run.dataset == "mmlu" else 0)

    table = table_of("fig2", runs, world).set_index("dataset")
    for run in runs:
        read = items(run, world(run))
        expected = stats.pearsonr(read.internal, read.verbalized)
        assert table.pearson_p[run.dataset] == pytest.approx(expected.pvalue, rel=1e-6, abs=0)
        assert table.ccc_internal_verbalized[run.dataset] == pytest.approx(
            lin(read.internal.values, read.verbalized.values)
        )
    assert table.pearson_q["mmlu"] == pytest.approx(2 * table.pearson_p["mmlu"], rel=1e-6, abs=0)


def test_fig3_gives_the_known_ccc_of_a_half_learned_target():
    table = table_of("fig3", runs_of() + UNTOUCHED, World(learned=0.5, noise=0))
    (row,) = table.itertuples()
    assert row.ccc_internal_target == pytest.approx(2 * 0.5 / (1 + 0.5**2))
    assert row.ccc_completion_target == pytest.approx(0.8)
    assert row.ccc_internal_verbalized == pytest.approx(1)
    assert (row.n, row.runs, row.confidence_rule, row.low_mass) == (500, 1, "stated", False)


def test_datasets_weigh_alike_whatever_their_seeds_and_sizes():
    runs = runs_of(seeds=3) + runs_of(datasets=["country"])

    def world(run):
        return World(entities=50 + 25 * run.seed, noise=0, learned=1 - (run in runs[3:]) / 2)

    (row,) = table_of("fig3", runs, world).itertuples()
    assert row.ccc_internal_target == pytest.approx((1 + 0.8) / 2)
    assert (row.n, row.runs, row.seeds) == (100 + 50, 4, 3)


def test_seeds_share_resamples_so_copies_do_not_narrow_an_interval():
    stable = World(entities=100, noise=0, stable=0.8)
    one, three = (table_of("fig3", runs_of(seeds=seeds), stable).iloc[0] for seeds in (1, 3))
    bounds = ["ccc_internal_target_lo", "ccc_internal_target_hi"]
    assert list(three[bounds]) == pytest.approx(list(one[bounds]))
    assert one[bounds[0]] < one.ccc_internal_target < one[bounds[1]]


def test_the_null_floor_is_the_95th_percentile_on_the_cells_own_entities():
    def world(run):
        return World(entities=500 if run.untouched else 100, coupling=1)

    table = table_of("fig3", runs_of() + UNTOUCHED, world, Analysis(permutations=5000))
    read = items(UNTOUCHED[0], world(UNTOUCHED[0]))[:100]
    rng = np.random.default_rng(0)
    chance = [lin(read.internal.values, rng.permutation(read.target)) for _ in range(3000)]
    assert table.null_floor[0] == pytest.approx(np.quantile(chance, 0.95), abs=0.012)


def test_a_constant_confidence_scores_high_but_sits_on_its_floor():
    world = World(confidence="constant")
    row = table_of("fig3", runs_of(), world).iloc[0]
    assert row.ccc_internal_verbalized > 0.75
    assert row.ccc_internal_verbalized == pytest.approx(row.ccc_constant_internal)
    assert row.ccc_verbalized_target == pytest.approx(row.ccc_constant_target)
    assert row.ccc_both_target == pytest.approx(0)
    row = table_of("fig5", runs_of(), world).iloc[0]
    assert row.partial > 0.3 and row.partial == pytest.approx(row.partial_constant)
    assert np.isnan([row.coupling_r, row.coupling_p, row.coupling_q]).all()
    assert "coupling_p, rank_r, rank_p: no variation in confidence within strata" in row.undefined


def test_mixture_tables_recover_the_share_of_q():
    runs = runs_of("frequency-detailed") + runs_of("mixture-25") + runs_of("mixture-100")

    def world(run):
        return World(noise=0, share=0.6 if run.source == "mixture-25" else None)

    table = table_of("fig10", runs, world)
    assert set(table.readout) == {"internal", "verbalized", "constant", "completion"}
    for _, rows in table.query("readout != 'constant'").sort_values("pi").groupby("readout"):
        assert list(rows.pi) == [0, 0.25, 1]
        assert list(rows.asserted_share) == pytest.approx([0, 0.6, 1], abs=1e-9)
        assert list(rows.ccc_p) == pytest.approx([1, 0.8 / 1.52, 0], abs=1e-9)
        assert list(rows.ccc_q) == pytest.approx([0, 1.2 / 1.52, 1], abs=1e-9)
    with pytest.raises(InputError, match="asserted-concise is not a mixture"):
        table_of("fig4", runs_of("asserted-concise"), World())


def test_fig5_recovers_the_correlation_of_the_noise():
    runs = runs_of(seeds=2, datasets=BOTH) + UNTOUCHED
    table = table_of("fig5", runs, World(noise=0.2, coupling=0.6)).set_index("method")
    row = table.loc["lora"]
    assert row.pearson > 0.95
    for name in ("partial", "partial_binned", "partial_both", "coupling_r", "seed_difference_r"):
        assert row[name] == pytest.approx(0.6, abs=0.08), name
    assert row.coupling_p == row.seed_difference_p == 1 / 200
    assert dict(table.coupling_basis) == {"lora": "trained", "none": "observational"}


def test_differences_between_seeds_remove_what_is_stable_about_an_entity():
    row = table_of("fig5", runs_of(seeds=3, datasets=BOTH), World(stable=0.6)).iloc[0]
    assert row.coupling_r_lo > 0.2
    assert abs(row.seed_difference_r) < 0.08


def test_leakage_is_found_only_where_it_was_planted():
    runs = runs_of("asserted-concise", seeds=2) + runs_of(seeds=2) + UNTOUCHED

    def world(run):
        return World(unrelated=True, leakage=0.4 * run.source.startswith("asserted"))

    leaky, clean = table_of("fig6", runs, world).itertuples()
    assert leaky.r_confidence_target_lo > 0.3 and leaky.leakage_q == pytest.approx(2 / 200)
    assert abs(clean.r_confidence_target) < 0.06 and clean.leakage_p > 0.05
    assert abs(leaky.r_internal_target) < leaky.null_floor < 0.1


def test_the_leakage_floor_shuffles_an_entitys_attributes_and_seeds_together():
    runs, rng = runs_of(seeds=2), np.random.default_rng(0)

    def world(run):
        return World(entities=15 if run.seed else 60, unrelated=True, alike=not run.untouched)

    read = [items(run, world(run)).query("not relevant") for run in runs]
    folded = [abs(rows.internal.values - 0.5) for r in read for _, rows in r.groupby("attribute")]
    target = abs(read[0].groupby("item").target.first().values - 0.5)
    shuffles = rng.permuted(np.tile(target, (20_000, 1)), axis=1)
    chance = np.mean([stats.pearsonr(x, shuffles[:, : len(x)], axis=1)[0] for x in folded], axis=0)
    table = table_of("fig6", runs + UNTOUCHED, world, Analysis(bootstrap=20, permutations=20_000))
    assert table.null_floor[0] == pytest.approx(np.quantile(chance, 0.95), abs=0.02)


def test_leakage_is_folded_per_attribute_and_then_averaged():
    (run,), world = runs_of(), World(entities=60, unrelated=True, leakage=0.3)
    read = items(run, world).query("not relevant")
    each = [
        stats.pearsonr(abs(rows.verbalized - 0.5), abs(rows.target - 0.5)).statistic
        for _, rows in read.groupby("attribute")
    ]
    assert len(each) == 3
    assert table_of("fig12", [run], world).r_verbalized_target[0] == pytest.approx(np.mean(each))


def test_folding_invents_a_correlation_under_position_bias_and_raw_c_does_not():
    world = World(unrelated=True, noise=1.2, position_bias=1.2, confidence="noise")
    row = table_of("fig6", runs_of(), world).iloc[0]
    assert row.r_internal_verbalized > 0.6 and row.r_constant_internal > 0.7
    assert abs(row.coupling_r) < 0.08


def test_fig13_pools_the_datasets_and_gives_the_sd_over_seeds():
    runs = runs_of("authority-low", seeds=3, datasets=BOTH)

    def world(run):
        return World(entities=50, learned=1 if run.dataset == "country" else 0.2 * run.seed)

    by_seed = []
    for seed in range(3):
        read = [items(run, world(run)) for run in runs if run.seed == seed]
        by_seed.append(lin(*np.hstack([[each.internal, each.target] for each in read])))
    row = table_of("fig13", runs, world).iloc[0]
    assert row.ccc_internal_target == pytest.approx(np.mean(by_seed))
    assert row.ccc_internal_target_sd == pytest.approx(np.std(by_seed, ddof=1))


def test_sensitivity_shows_the_rule_the_mass_and_the_biases():
    world = World(noise=0, ones=0.9, position_bias=0.3, wordings=2)
    table = summary_of(runs_of(), world)["sensitivity"].set_index("confidence_rule")
    assert table.ccc_verbalized_target["stated"] > 0.95
    assert table.ccc_verbalized_target["leading-digit"] < 0.8
    assert table.ccc_internal_target.nunique() == 1
    assert dict(table.low_mass) == {"stated": False, "leading-digit": False, "single-digit": True}
    assert table.order_bias["stated"] == pytest.approx(0.1, abs=0.01)
    assert table.confidence_spread["stated"] == 0
    wobbly = summary_of(runs_of(), replace(world, wording_noise=0.3))["sensitivity"]
    assert (wobbly.internal_spread > 0.03).all() and (wobbly.confidence_spread > 0.01).all()
