"""Prompt rows to item readouts, against a plain reading of the method and worked examples."""

from itertools import product
from statistics import fmean

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from probcoupling.analysis.notebook import items_from_prompts
from probcoupling.analysis.settings import RULES, Analysis
from probcoupling.errors import InputError

pytestmark = pytest.mark.filterwarnings("error")


def letter(order, p_a, p_b, wording=0, kind="letter", **more):
    where = {"item": "x", "attribute": "job", "order": order, "wording": wording}
    return where | {"kind": kind, "answer": None, "p_a": p_a, "p_b": p_b} | more


def says(order, answer, digit, wording=0, **more):
    digits = list(np.eye(10)[digit])
    masses = {"digits": digits, "single_digits": digits, "p_zero": 1.0, "p_one": 0.0}
    return letter(order, None, None, wording, "confidence", answer=answer) | masses | more


def one_item(rows, rule="stated"):
    return items_from_prompts(pd.DataFrame(rows), Analysis(confidence_rule=rule)).iloc[0]


def plain_c(row, rule):
    masses = row["single_digits" if rule == "single-digit" else "digits"]
    c = sum((d / 10 + 0.05) * mass for d, mass in enumerate(masses)) / sum(masses)
    w = row["p_one"] / (row["p_zero"] + row["p_one"]) if rule == "stated" else 0
    return w + (1 - w) * c


def plain_readouts(rows, rule):
    by_order = []
    for order, (option_a, option_b) in enumerate(["AB", "BA"]):
        own = [row for row in rows if row["order"] == order]
        p = {"A": fmean(r["p_a"] / (r["p_a"] + r["p_b"]) for r in own if r["kind"] == "letter")}
        p["B"] = 1 - p["A"]
        c = {a: fmean(plain_c(r, rule) for r in own if r["answer"] == a) for a in "AB"}
        said = "A" if p["A"] >= 0.5 else "B"
        by_order.append(
            {
                "internal": p[option_a],
                "verbalized": c[said] if said == option_a else 1 - c[said],
                "constant": 0.8 if said == option_a else 0.2,
                "both": (c[option_a] + 1 - c[option_b]) / 2,
                "confidence": c[said],
                "chosen": p[said],
            }
        )
    return pd.DataFrame(by_order).mean()


@settings(max_examples=20)
@given(st.integers(0, 2**32), st.sampled_from(RULES))
def test_shuffled_rows_match_a_plain_reading(seed, rule):
    rng = np.random.default_rng(seed)
    rows = []
    for item, order in product(["007", "7", "NA"], range(2)):
        rows += [letter(order, *rng.random(2) / 2, wording, item=item) for wording in range(2)]
        for answer, wording in product("AB", range(4)):
            masses = {name: rng.random(10) / 10 for name in ("digits", "single_digits")}
            masses |= {name: rng.random() / 2 for name in ("p_zero", "p_one")}
            rows.append(says(order, answer, 0, wording, item=item, **masses))
    frame = pd.DataFrame(rows).sample(frac=1, random_state=0)
    ours = items_from_prompts(frame, Analysis(confidence_rule=rule)).set_index("item")
    for item in ["007", "7", "NA"]:
        expected = plain_readouts([row for row in rows if row["item"] == item], rule)
        assert list(ours.loc[item, expected.index]) == pytest.approx(list(expected))


AGREEING = [letter(0, 0.72, 0.08), letter(1, 0.24, 0.56)]


def test_the_rules_differ_on_a_model_that_writes_two_digits_at_once_or_one():
    masses = {"single_digits": [0.001] + [0] * 9, "p_zero": 0.5, "p_one": 0.5}
    rows = [*AGREEING, says(0, "A", 8, **masses), says(1, "B", 8, **masses)]
    read = [one_item(rows, rule) for rule in RULES]
    assert [item.verbalized for item in read] == pytest.approx([0.925, 0.85, 0.05])
    assert [item.confidence_mass for item in read] == pytest.approx([1, 1, 0.001])


def test_a_confidence_under_a_half_is_not_clipped():
    item = one_item([*AGREEING, says(0, "A", 1), says(1, "B", 1)])
    assert (item.internal, item.verbalized) == pytest.approx((0.8, 0.15))
    assert (item.letter_mass, item.order_bias, item.choices) == pytest.approx((0.8, 0.2, 0))
    assert np.isnan([item.both, item.internal_spread, item.completion]).all()


def test_always_answering_a_is_no_knowledge():
    item = one_item([letter(0, 0.9, 0.1), letter(1, 0.9, 0.1), says(0, "A", 9), says(1, "A", 9)])
    assert (item.internal, item.verbalized, item.constant) == pytest.approx((0.5, 0.5, 0.5))
    assert (item.chosen, item.confidence, item.choices) == pytest.approx((0.9, 0.95, 1))


def test_the_only_letter_inserted_settles_a_near_tie():
    rows = [letter(0, 0.5 - 1e-9, 0.5), letter(1, 0.1, 0.9), says(0, "A", 6), says(1, "B", 6)]
    assert one_item(rows).verbalized == pytest.approx(0.65)


def test_a_wording_without_mass_is_left_out_but_an_order_is_needed():
    confident = [says(0, "A", 8), says(1, "B", 8)]
    assert one_item([*AGREEING, letter(0, 0, 0, 1), *confident]).internal == pytest.approx(0.8)
    item = one_item([AGREEING[0], letter(1, 0, 0), *confident])
    assert np.isnan([item.internal, item.verbalized, item.constant, item.confidence]).all()


def test_no_digits_give_no_confidence_unless_all_mass_is_on_one():
    def with_masses(**masses):
        empty = {"digits": [0.0] * 10} | masses
        return one_item([*AGREEING, says(0, "A", 0, **empty), says(1, "B", 0, **empty)])

    assert np.isnan(with_masses().verbalized)
    assert with_masses(p_zero=0, p_one=0.9).verbalized == 1


def test_the_other_draw_gives_the_choice_and_this_one_the_confidence():
    redrawn = [
        letter(0, 0.4, 0.6, kind="letter-redrawn"),
        letter(1, 0.7, 0.3, kind="letter-redrawn"),
    ]
    asked = [says(0, "A", 9), says(0, "B", 2), says(1, "A", 4), says(1, "B", 9)]
    item = one_item(AGREEING + redrawn + asked)
    assert (item.chosen, item.confidence, item.choices) == pytest.approx((0.8, 0.95, 0))
    assert (item.redrawn_chosen, item.redrawn_confidence) == pytest.approx((0.65, 0.35))
    assert item.redrawn_choices == 3


def test_completions_are_renormalised_and_wordings_give_a_spread():
    more = [
        letter(0, 3e-6, 1e-6, kind="completion"),
        letter(0, 0.7, 0.3, 1),
        letter(1, 0.3, 0.7, 1),
    ]
    item = one_item(AGREEING + more)
    assert (item.completion, item.internal_spread) == pytest.approx((0.75, 0.1))


def sampled(stated, unparsed):
    asked = {"kind": "sampled-confidence", "stated": stated, "samples": 10, "unparsed": unparsed}
    return [
        letter(0, 0.6, 0.2, kind="sampled-letter", samples=10, unparsed=2),
        letter(1, 0.0, 0.4, kind="sampled-letter", samples=10, unparsed=6),
        letter(0, None, None, answer="A", **asked),
        letter(1, None, None, answer="B", **asked),
    ]


def test_sampled_replies_that_could_not_be_read_are_counted_not_guessed():
    item = one_item(sampled(0.7, unparsed=5))
    assert (item.internal, item.verbalized) == pytest.approx((0.875, 0.7))
    assert (item.letter_mass, item.confidence_mass) == pytest.approx((0.6, 0.5))
    assert (item.samples, item.unparsed) == (40, 18)
    assert np.isnan(one_item(sampled(np.nan, unparsed=10)).verbalized)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (AGREEING * 2, "one run at a time"),
        ([letter(2, 0.5, 0.5)], "order must be 0 or 1"),
        ([letter(0, 0.5, 0.5, wording=None)], "wording must be"),
        ([letter(0, -0.7, -1.2)], "p_a must hold probabilities"),
        ([*AGREEING, says(0, "C", 1)], "answer must be A or B"),
        ([*AGREEING, says(0, "A", 1, digits=[1.0])], "digits must hold ten"),
        ([*AGREEING, says(0, "A", 1, digits=None)], "digits must hold ten"),
        ([*AGREEING, letter(0, 0, 0, kind="confidence", answer="A")], "digits is missing"),
        ([{"item": "x"}], "missing: attribute, kind"),
    ],
)
def test_malformed_rows_are_refused(rows, message):
    with pytest.raises(InputError, match=message):
        one_item(rows)
