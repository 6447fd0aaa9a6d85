"""Each branch of the findings' rule."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import pearsonr

from probcoupling.analysis import notebook
from probcoupling.analysis.findings import PlannedSize, power_note
from probcoupling.analysis.members import from_prompts
from probcoupling.analysis.summary import summarise
from probcoupling.analysis.tables import RunSet
from probcoupling.errors import InputError
from testbed.simulated_readouts import LEVELS, World
from tests.analysis.steps import QUICK, findings_of, reader, runs_of, summary_of

pytestmark = pytest.mark.filterwarnings("error")
TRAINED, IN_CONTEXT = runs_of(), runs_of(method="icl")
ASSERTED = runs_of("asserted-concise")
QUESTIONS = runs_of("none", "none", datasets=["mmlu"], generator="questions")
COUPLED = World(coupling=0.6)
YES, SMALL, NO, UNKNOWN = "supported", "small", "not detected", "too little data"


@pytest.mark.parametrize(
    ("question", "runs", "world", "verdict", "reason"),
    [
        ("RQ1", TRAINED, World(), YES, "on the right scale"),
        ("RQ1", TRAINED, World(learned=0.1, noise=0.03), YES, "but are squeezed"),
        ("RQ1", TRAINED, World(learned=0.1), SMALL, "weakly"),
        ("RQ1", TRAINED, World(learned=0), NO, "500 entities would show r = 0.11 four times"),
        ("RQ1", TRAINED, World(confidence="constant"), NO, "does not vary, where 500 entities"),
        ("RQ1", TRAINED, World(entities=10), UNKNOWN, "Only 10 entities"),
        ("RQ1", TRAINED, World(mass=0.1), UNKNOWN, "too little probability"),
        ("RQ1", ASSERTED, World(), UNKNOWN, "no run on a frequency source"),
        ("RQ2", ASSERTED, World(confidence="constant"), YES, "follow the assertions"),
        ("RQ2", ASSERTED, World(learned=0), NO, "No effect was found"),
        ("RQ3", TRAINED, COUPLED, YES, "Given equal evidence"),
        ("RQ3", IN_CONTEXT, COUPLED, YES, "Given equal evidence"),
        ("RQ3", IN_CONTEXT, replace(COUPLED, redrawn=False), YES, "Given equal evidence"),
        ("RQ3", runs_of("mixture-50", "icl"), COUPLED, YES, "Given equal evidence"),
        ("RQ3", TRAINED, World(coupling=-0.5), NO, "runs the opposite way"),
        ("RQ3", QUESTIONS, World(difficulty=0.6), YES, "difficulty may explain it"),
        ("leakage", ASSERTED, World(unrelated=True, leakage=0.6), YES, "unrelated attributes"),
        ("leakage", ASSERTED, World(unrelated=True), NO, "No effect was found"),
        ("leakage", ASSERTED, World(), UNKNOWN, "asked about unrelated attributes"),
    ],
)
def test_verdict(question, runs, world, verdict, reason):
    findings = findings_of(runs, world).set_index("question")
    assert list(findings.index) == ["RQ1", "RQ2", "RQ3", "leakage"]
    assert findings.verdict[question] == verdict
    assert reason in findings.reason[question]


def test_the_papers_statistic_and_its_floors_stand_beside_the_verdict():
    tables = summary_of(TRAINED + runs_of("none", "none"), World(entities=100))
    row, run = tables["findings"].iloc[0], tables["alignment"].iloc[0]
    assert (row.paper_estimate, row.ccc) == (run.ccc_verbalized_target, run.ccc_both_target)
    assert (row.floor, row.constant_floor) == (run.null_floor, run.ccc_constant_target)


def test_a_finding_that_depends_on_the_confidence_rule_says_so():
    world = World(entities=100, ones=0.9)
    row = summary_of(TRAINED, world)["findings"].iloc[0]
    between = replace(QUICK, smallest_effect=(row.lowest_over_rules + row.estimate) / 2)
    assert "another confidence rule" not in row.reason
    assert "another confidence rule" in summary_of(TRAINED, world, between)["findings"].reason[0]


def test_a_finding_that_one_source_carries_says_so():
    def world(run):
        return World(learned=0) if run.source == "asserted-detailed" else World()

    row = findings_of(ASSERTED + runs_of("asserted-detailed"), world).iloc[1]
    assert row.verdict == YES and "on asserted-detailed to 0." in row.reason


def test_a_finding_must_survive_the_correction_for_other_models():
    def world(run):
        return COUPLED if run.model == "m" else World(coupling=-0.3)

    coarse = replace(QUICK, permutations=24)
    alone = findings_of(TRAINED, world, coarse).iloc[2]
    row = findings_of(TRAINED + runs_of(model="other"), world, coarse).iloc[2]
    assert (alone.verdict, row.p, row.q, row.verdict) == (YES, 0.04, 0.08, NO)
    assert row.detectable > alone.detectable and "needs 40 `analysis.permutations`" in row.reason


def test_the_independent_draw_is_still_reported():
    row = summary_of(IN_CONTEXT, COUPLED)["alignment"].iloc[0]
    assert row.coupling_basis == "independent-draw"
    assert row.shared_draw_r > 0.3 and abs(row.coupling_r) < 0.1


def test_without_the_independent_draw_no_table_claims_it():
    tables = summary_of(IN_CONTEXT, replace(COUPLED, entities=100, redrawn=False))
    assert {*tables["alignment"].coupling_basis, *tables["sensitivity"].coupling_basis} == {
        "shared-draw"
    }
    assert tables["alignment"].coupling_r[0] == pytest.approx(tables["alignment"].shared_draw_r[0])


def test_plan_gives_the_effect_that_the_findings_will():
    runs = runs_of(datasets=["occupation", "country"])
    findings = findings_of(runs, World(entities=30)).set_index("question")
    note = power_note([PlannedSize(run, 30, False, LEVELS) for run in runs], QUICK)
    for name in ("RQ1", "RQ3"):
        assert f"{name}: r = {findings.detectable[name]:.2f}, with 60 entities" in note
    assert "RQ2: no run on an asserted source" in note and "Warning" not in note
    small = [PlannedSize(run, 9, True, LEVELS) for run in runs]
    assert "too small for any verdict" in power_note(small, QUICK)


def followers(targets, source="frequency-concise"):
    """Items whose readouts both follow the target, each with noise of its own."""
    noise = np.random.default_rng(0).normal(size=(3, len(targets))) / 200
    readouts = dict(
        zip(["internal", "both", "confidence"], (targets + noise).clip(0, 1), strict=True)
    )
    return pd.DataFrame({"source": source, "target": targets, **readouts})


@pytest.mark.parametrize(("levels", "n"), [(2, 60), (30, 60), (45, 30), (55, 10), (60, 0)])
def test_plan_and_the_findings_count_the_entities_that_share_a_level(levels, n):
    values = np.linspace(0.1, 0.8, levels)
    rq1, _, rq3, _ = notebook.findings(followers(np.resize(values, 60)), QUICK).itertuples()
    note = power_note([PlannedSize(TRAINED[0], 60, False, values)], QUICK)
    assert (rq1.verdict, rq3.n) == (YES, n)
    if n >= QUICK.fewest_entities:
        assert rq3.verdict == NO and f"RQ3: r = {rq3.detectable:.2f}, with {n} entities" in note
    else:
        assert rq3.verdict == UNKNOWN and "equal evidence" in rq3.reason
        assert "RQ3: no verdict" in note


def test_targets_that_do_not_differ_give_no_verdict():
    assert notebook.findings(followers(np.full(40, 0.7)), QUICK).verdict[0] == UNKNOWN
    items = followers(np.resize([0.3, 0.7], 40)).assign(item=range(40), relevant=True)
    unrelated = items.assign(attribute="colour", relevant=False)
    found = notebook.findings(pd.concat([items.assign(attribute="job"), unrelated]), QUICK)
    assert list(found.verdict[[0, 3]]) == [YES, UNKNOWN] and "certainty" in found.reason[3]
    note = power_note([PlannedSize(TRAINED[0], 40, True, [0.3, 0.7])], QUICK)
    assert "leakage: no verdict" in note


def test_a_source_with_a_few_entities_does_not_outweigh_a_large_one():
    large = followers(np.resize(LEVELS, 200))
    few = followers(np.full(4, 0.5), "asserted-concise").assign(both=lambda rows: rows.internal)
    alone, beside = (notebook.findings(each, QUICK) for each in (large, pd.concat([large, few])))
    pd.testing.assert_series_equal(beside.iloc[2], alone.iloc[2])


def test_strata_of_ties_add_no_power():
    items = followers(np.resize(LEVELS, 150))
    items["internal"] = items.internal.where(items.target == 0.5, items.target.round())
    tied, rest = (notebook.findings(each, QUICK).iloc[2] for each in (items, items[2::5]))
    assert (tied.n, tied.detectable) == (30, rest.detectable)


@pytest.fixture(scope="module")
def study():
    runs = runs_of(seeds=2) + ASSERTED + runs_of("none", "none") + QUESTIONS
    read = reader(lambda run: World(entities=40, coupling=0.6, unrelated=not run.on_questions))
    items = []
    tables = summarise(RunSet(runs, from_prompts(read, QUICK), QUICK), items.append)
    return pd.concat([part.to_pandas() for part in items]), tables["findings"]


def test_a_frame_of_items_gives_the_studys_own_findings(study):
    items, expected = study
    found = notebook.findings(items.sample(frac=1, random_state=0), QUICK)
    same = ["question", "method", "verdict", "estimate", "estimate_lo", "p", "q", "floor", "n"]
    pd.testing.assert_frame_equal(found[same], expected[same])


def test_four_columns_are_enough(study):
    items = study[0].query("relevant and source == 'frequency-concise' and seed == 0")
    found = notebook.findings(items[["source", "target", "internal", "both"]], QUICK)
    assert list(found.verdict) == [YES, UNKNOWN, YES, UNKNOWN]
    assert found.estimate[0] == pytest.approx(pearsonr(items.both, items.target).statistic)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda items: items.drop(columns="source"), "column `source`"),
        (lambda items: items.drop(columns="seed"), "Tell runs apart"),
        (lambda items: items.assign(both=items.both * 100), "both must be from 0 to 1"),
        (lambda items: items.assign(model=None), "`model` has empty values"),
    ],
)
def test_a_bad_frame_is_explained(study, change, message):
    with pytest.raises(InputError, match=message):
        notebook.findings(change(study[0]), QUICK)


def stated_on(source, both):
    target = np.resize(LEVELS, 30)
    noise = np.random.default_rng(0).normal(0, 0.02, 30)
    return pd.DataFrame({"source": source, "target": target, "both": both(target + noise)})


def test_a_source_on_which_the_readout_is_flat_counts_as_no_correlation():
    follows = stated_on("frequency-concise", lambda p: p)
    flat = stated_on("frequency-detailed", lambda p: 0 * p + 0.5)
    row = notebook.findings(pd.concat([follows, flat])).iloc[0]
    assert row["estimate"] == pytest.approx(pearsonr(follows["both"], follows["target"])[0] / 2)
    assert "0.00 on frequency-detailed" in row["reason"]


def test_a_reversed_effect_is_not_called_absent():
    row = notebook.findings(stated_on("frequency-concise", lambda p: 1 - p)).iloc[0]
    assert row["verdict"] == NO and "runs the opposite way" in row["reason"]
