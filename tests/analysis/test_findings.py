"""Each branch of the findings' rule."""

from dataclasses import replace

import pytest

from testbed.simulated_readouts import World
from tests.analysis.steps import QUICK, runs_of, summary_of

pytestmark = pytest.mark.filterwarnings("error")
TRAINED, IN_CONTEXT = runs_of(seeds=2), runs_of(method="icl")
ASSERTED = runs_of("asserted-concise")
QUESTIONS = runs_of("none", "none", datasets=["mmlu"], generator="questions")
COUPLED = World(coupling=0.5)
YES, NO, UNKNOWN = "supported", "not detected", "too little data"


@pytest.mark.parametrize(
    ("question", "runs", "world", "verdict", "reason"),
    [
        ("RQ1", TRAINED, World(), YES, "clears"),
        ("RQ1", TRAINED, World(learned=0), NO, "does not clear"),
        ("RQ1", TRAINED, World(confidence="constant"), NO, "raw confidence"),
        ("RQ1", TRAINED, World(confidence="noise"), NO, "raw confidence"),
        ("RQ1", TRAINED, World(entities=10), UNKNOWN, "10 usable entities"),
        ("RQ1", TRAINED, World(mass=0.1), UNKNOWN, "little mass"),
        ("RQ1", ASSERTED, World(), UNKNOWN, "no run on frequency"),
        ("RQ2", ASSERTED, World(confidence="constant"), YES, "clears"),
        ("RQ2", ASSERTED, World(learned=0), NO, "does not clear"),
        ("RQ3", TRAINED, COUPLED, YES, "clears"),
        ("RQ3", TRAINED, World(), NO, "does not clear"),
        ("RQ3", TRAINED, World(coupling=-0.5), NO, "does not clear"),
        ("RQ3", TRAINED, World(confidence="constant"), NO, "does not vary"),
        ("RQ3", TRAINED, World(difficulty=0.6), NO, "between seeds"),
        ("RQ3", TRAINED[:1], COUPLED, UNKNOWN, "second seed"),
        ("RQ3", QUESTIONS, World(difficulty=0.6), UNKNOWN, "no run on"),
        ("RQ3", IN_CONTEXT, replace(COUPLED, redrawn=False), UNKNOWN, "same passages"),
        ("RQ3", IN_CONTEXT, COUPLED, NO, "does not clear 0.10; in context this tests only"),
        ("RQ3", IN_CONTEXT, World(stable=0.6), YES, "clears 0.10; in context this tests only"),
    ],
)
def test_verdict(question, runs, world, verdict, reason):
    findings = summary_of(runs, world)["findings"].set_index("question")
    assert list(findings.index) == ["RQ1", "RQ2", "RQ3"]
    assert findings.verdict[question] == verdict
    assert reason in findings.reason[question]


def test_the_floor_is_the_untouched_models_and_the_constant_floor_is_only_shown():
    world = World(entities=100, learned=0.3, noise=0.2)
    tables = summary_of(TRAINED + runs_of("none", "none"), world)
    row = tables["findings"].iloc[0]
    assert row.floor == tables["alignment"].null_floor[0] > 0.05
    assert row.reason == f"the interval clears {row.floor + 0.1:.2f}"
    assert row.estimate_lo < row.constant_floor


def test_a_finding_that_depends_on_the_confidence_rule_says_so():
    strict = replace(QUICK, smallest_effect=0.7)
    row = summary_of(TRAINED, World(noise=0.2, ones=0.9), strict)["findings"].iloc[0]
    assert (row.verdict, row.lowest_over_rules < 0.7) == (YES, True)
    assert row.reason.endswith("but not under every confidence rule")


def test_another_rules_interval_counts_and_not_just_its_estimate():
    world = World(noise=0.2, ones=0.9)
    lowest = summary_of(TRAINED, world)["findings"].lowest_over_rules[0]
    row = summary_of(TRAINED, world, replace(QUICK, smallest_effect=lowest - 0.001))["findings"]
    assert row.reason[0].endswith("but not under every confidence rule")


def test_a_finding_that_one_source_carries_says_so():
    def world(run):
        return World(learned=0) if run.source == "asserted-detailed" else World()

    row = summary_of(ASSERTED + runs_of("asserted-detailed"), world)["findings"].iloc[1]
    assert (row.verdict, row.generator) == (YES, "template")
    assert row.reason.endswith("but not for asserted-detailed alone")


def test_coupling_must_survive_the_correction_for_other_models():
    def world(run):
        return COUPLED if run.model == "m" else World()

    coarse = replace(QUICK, permutations=24)
    assert summary_of(TRAINED, world, coarse)["findings"].verdict[2] == YES
    row = summary_of(TRAINED + runs_of(model="other"), world, coarse)["findings"].iloc[2]
    assert (row.coupling_p, row.coupling_q, row.verdict) == (0.04, 0.08, NO)


def test_the_shared_draw_is_reported_but_not_tested():
    row = summary_of(IN_CONTEXT, COUPLED)["alignment"].iloc[0]
    assert row.coupling_basis == "independent-draw"
    assert row.shared_draw_r > 0.3 and abs(row.coupling_r) < 0.1
