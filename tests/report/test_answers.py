"""The first screen says what findings.csv holds, in everyday words."""

import numpy as np
import pandas as pd
import pytest

from probcoupling.analysis.settings import Analysis
from probcoupling.report.answers import ASKED, answers, overview

ROW = {"model": "m", "size": 1, "chat": True, "question": "RQ1", "method": "icl", "runs": 1}
ROW |= {"verdict": "supported", "estimate": 0.8, "estimate_lo": 0.6, "estimate_hi": 0.9, "n": 30}
ROW |= {"lowest_over_rules": 0.7, "detectable": 0.45, "low_mass": False, "generator": "template"}
ROW |= {"confidence_rule": "stated", "varied": ""}
NO = {"verdict": "not detected", "estimate": 0.1, "lowest_over_rules": -0.1}
REVERSED = NO | {"estimate": -0.98, "estimate_lo": -0.99, "estimate_hi": -0.95}
UNREAD = {"verdict": "too little data", "low_mass": True}


def answered(ours, other=None):
    tables = [None if t is None else pd.DataFrame([ROW | row for row in t]) for t in (ours, other)]
    (own,) = answers(*tables, Analysis())["m"].values()
    return own


@pytest.mark.parametrize(
    ("ours", "other", "sentence", "matters"),
    [
        ({}, {}, "No confidence rule reverses it (lowest 0.70).", False),
        ({"lowest_over_rules": -0.4}, NO, "Another confidence rule reverses it, to −0.40.", True),
        ({"lowest_over_rules": 0.2}, {}, "Another confidence rule weakens it to 0.20.", True),
        ({}, NO, "Under the paper's confidence rule: no sign (0.10).", True),
        ({}, UNREAD, "Under the paper's confidence rule: cannot tell.", True),
        (NO, {}, "Under the paper's confidence rule: yes (0.80).", True),
        (NO, REVERSED, "Under the paper's confidence rule: the opposite (−0.98).", True),
        (NO, NO, "The same under the paper's confidence rule.", False),
        (NO, None, "It was not tested under another confidence rule.", False),
        ({"question": "RQ2"}, None, "No confidence rule is involved.", False),
        ({"confidence_rule": "sampled"}, None, "No confidence rule is involved.", False),
    ],
)
def test_what_another_confidence_rule_does(ours, other, sentence, matters):
    (answer,) = answered([ours], None if other is None else [other])
    assert (answer.other_rules, answer.rule_matters) == (sentence, matters)


@pytest.mark.parametrize(
    ("row", "word", "sentence"),
    [
        ({}, "Yes", "Correlation 0.80 (likely 0.60 to 0.90) over 30 people."),
        ({"verdict": "small", "generator": "questions"}, "Weakly", "30 questions. Hard questions"),
        (NO, "No sign", "One under 0.45 could be missed."),
        (NO | {"estimate": np.nan}, "No sign", "do not vary"),
        (UNREAD, "Cannot tell", "Too few of its replies"),
        ({"verdict": "too little data", "n": 9}, "Cannot tell", "Only 9 people"),
    ],
)
def test_how_sure_an_answer_is(row, word, sentence):
    (answer,) = answered([row])
    assert answer.word == word and sentence in answer.how_sure


def test_a_clearly_negative_relation_is_not_called_chance():
    (answer,) = answered([REVERSED])
    assert answer.word == overview([answer]).word == "The opposite"
    assert answer.how_sure == "Correlation −0.98 (likely −0.99 to −0.95) over 30 people."


def test_varied_runs_are_answered_apart_and_each_against_its_own_twin():
    few, many = {"varied": "context_passages=2"}, {"varied": "context_passages=10"}
    own = answered([few | NO, many], [many, few | NO])
    assert [(a.condition[-21:], a.word, a.rule_matters) for a in own] == [
        (" context_passages = 2", "No sign", False),
        ("context_passages = 10", "Yes", False),
    ]
    assert (overview(own).word, overview(own).estimates) == ("Yes in 1 of 2", "0.10 to 0.80")


def test_a_question_is_listed_for_all_models_if_any_was_tested_on_it():
    rows = [{}, {"model": "n", "runs": 0}, {"question": "RQ2", "runs": 0}, {"question": "nudge"}]
    found = answers(pd.DataFrame([ROW | row for row in rows]), None, Analysis())
    assert list(found["m"]) == [ASKED["RQ1"]] and found["n"] == {ASKED["RQ1"]: []}
