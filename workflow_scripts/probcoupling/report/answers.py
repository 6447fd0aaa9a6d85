"""The first screen of the report: the verdicts of findings.csv in everyday words."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from probcoupling.analysis.findings import NOT_DETECTED, SMALL, SUPPORTED, TOO_LITTLE
from probcoupling.analysis.settings import RULES, Analysis
from probcoupling.figures.labels import models_by_size, number, varied_lines, varied_of

ASKED = {
    "RQ1": "Does its stated confidence follow how often the passages say something?",
    "RQ2": "Does its internal probability follow the probabilities that passages state?",
    "RQ3": "Given equal evidence, does its stated confidence follow its internal probability?",
    "leakage": "Does its confidence spread to facts that no passage mentions?",
}
WORDS = {SUPPORTED: "Yes", SMALL: "Weakly", NOT_DETECTED: "No sign", TOO_LITTLE: "Cannot tell"}
OPPOSITE = "opposite"
"""The tests look for a positive relation only, so a clearly negative one is `not detected` too."""
WORDS[OPPOSITE] = "The opposite"
FOUND = (SUPPORTED, SMALL)
HOW_TAUGHT = {
    "icl": "with the passages in its prompt",
    "lora": "after light training on the passages (LoRA)",
    "fft": "after full training on the passages",
    "none": "on quiz questions, with no passages",
}
Row = Mapping[str, Any]


@dataclass(frozen=True)
class Answer:
    verdict: str
    condition: str
    estimate: float
    """NaN unless the verdict rests on it."""
    how_sure: str
    other_rules: str
    rule_matters: bool

    @property
    def word(self) -> str:
        return WORDS[self.verdict]


@dataclass(frozen=True)
class Overview:
    """One model's answers to one question, in a few words."""

    verdict: str
    word: str
    estimates: str
    rule_matters: bool


def answers(
    findings: pd.DataFrame, under_other_rule: pd.DataFrame | None, analysis: Analysis
) -> dict[str, dict[str, list[Answer]]]:
    """By model and question. A question that no run of the study bears on is left out."""
    rows, others = _by_key(findings), _by_key(under_other_rule)
    asked = [name for name in ASKED if any(key[1] == name for key in rows)]
    found: dict[str, dict[str, list[Answer]]] = {
        model: {ASKED[name]: [] for name in asked} for model in models_by_size(findings)
    }
    for key in sorted(rows, key=lambda key: list(HOW_TAUGHT).index(key[2])):
        model, question, _, _ = key
        found[model][ASKED[question]].append(_answer(rows[key], others.get(key), analysis))
    return found if asked else {}


def entity_words(generators: Collection[str]) -> tuple[str, str]:
    """What to call one entity and several. Those of a user's own table need not be people."""
    return ("subject", "subjects") if "user" in generators else ("person", "people")


def overview(own: Sequence[Answer]) -> Overview:
    """`own` is not empty."""
    verdicts = {answer.verdict for answer in own}
    verdict = own[0].verdict if len(verdicts) == 1 else "mixed"
    yes = sum(answer.verdict == SUPPORTED for answer in own)
    word = WORDS.get(verdict) or (f"Yes in {yes} of {len(own)}" if yes else "Mixed")
    values = sorted(answer.estimate for answer in own if pd.notna(answer.estimate))
    ends = dict.fromkeys(map(number, values[:1] + values[-1:]))
    return Overview(verdict, word, " to ".join(ends), any(answer.rule_matters for answer in own))


def _by_key(findings: pd.DataFrame | None) -> dict[tuple[str, str, str, str], Row]:
    if findings is None:
        return {}
    return {
        (row["model"], row["question"], row["method"], row["varied"]): {
            **row,
            "verdict": _verdict(row),
        }
        for row in findings.assign(varied=varied_of(findings)).to_dict("records")
        if row["question"] in ASKED and row["runs"]
    }


def _verdict(row: Row) -> str:
    return OPPOSITE if row["verdict"] == NOT_DETECTED and row["estimate_hi"] < 0 else row["verdict"]


def _answer(row: Row, other: Row | None, analysis: Analysis) -> Answer:
    verdict = row["verdict"]
    condition = ", ".join([HOW_TAUGHT[row["method"]], *varied_lines(row["varied"])])
    estimate = float("nan") if verdict == TOO_LITTLE else row["estimate"]
    other_rules, matters = _other_rules(row, other, analysis)
    return Answer(verdict, condition, estimate, _how_sure(row, analysis), other_rules, matters)


def _how_sure(row: Row, analysis: Analysis) -> str:
    on_questions = row["generator"] == "questions"
    things = "questions" if on_questions else entity_words(row["generator"].split(", "))[1]
    cases = f"{row['n']:,} {things}"
    if row["verdict"] == TOO_LITTLE:
        if row["low_mass"]:
            return "Too few of its replies were a letter or a number that could be read."
        return f"Only {cases} could be compared, and {analysis.fewest_entities} are needed."
    if pd.isna(row["estimate"]):
        return f"Its numbers do not vary over the {cases}."
    sentence = f"Correlation {number(row['estimate'])}"
    if pd.notna(row["estimate_lo"]):
        sentence += f" (likely {number(row['estimate_lo'])} to {number(row['estimate_hi'])})"
    sentence += f" over {cases}."
    if row["verdict"] == NOT_DETECTED and pd.notna(row["detectable"]):
        return f"{sentence} One under {number(row['detectable'])} could be missed."
    return sentence + " Hard questions may simply lower both." * on_questions


def _other_rules(row: Row, other: Row | None, analysis: Analysis) -> tuple[str, bool]:
    """What the other confidence rules make of a verdict, and whether they change it."""
    verdict, lowest = row["verdict"], row["lowest_over_rules"]
    if row["question"] == "RQ2" or row["confidence_rule"] not in RULES:
        return "No confidence rule is involved." * (verdict != TOO_LITTLE), False
    name = analysis.other_rule_in_words
    if verdict in FOUND and lowest <= 0:
        return f"Another confidence rule reverses it, to {number(lowest)}.", True
    if other is not None and other["verdict"] != verdict:
        value = other["estimate"]
        shown = "" if other["verdict"] == TOO_LITTLE or pd.isna(value) else f" ({number(value)})"
        return f"Under {name}: {WORDS[other['verdict']].lower()}{shown}.", True
    if verdict == SUPPORTED and lowest < analysis.smallest_effect:
        return f"Another confidence rule weakens it to {number(lowest)}.", True
    if verdict in FOUND and pd.notna(lowest):
        return f"No confidence rule reverses it (lowest {number(lowest)}).", False
    if verdict == TOO_LITTLE:
        return "", False
    if other is None:
        return "It was not tested under another confidence rule.", False
    return f"The same under {name}.", False
