"""A verdict on each research question, by model and method. docs/statistics.md has the rule."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from probcoupling.analysis.estimates import (
    Estimate,
    Row,
    as_row,
    average,
    benjamini_hochberg,
    simes,
    with_intervals,
)
from probcoupling.analysis.members import grouped
from probcoupling.analysis.runs import CAN_SUPPORT, Run
from probcoupling.analysis.settings import Analysis, Rule
from probcoupling.data.passages.sources import MAIN

SUPPORTED, NOT_DETECTED, TOO_LITTLE = "supported", "not detected", "too little data"
COLUMNS = ["model", "size", "chat", "question", "claim", "method", "verdict", "reason", "statistic"]
COLUMNS += [*with_intervals("estimate"), "floor", "constant_floor", "control"]
COLUMNS += [*with_intervals("control_estimate"), "coupling_p", "coupling_q", "lowest_over_rules"]
COLUMNS += ["sources", "runs", "n", "confidence_rule", "generator", "names_checked"]
COLUMNS += ["low_mass", "undefined"]
IN_CONTEXT = "in context this tests only what is stable about an entity, such as its name"


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """What is kept of a group once its runs are out of memory."""

    shared: Row
    estimates: dict[str, Estimate]
    by_rule: dict[Rule, dict[str, Estimate]]
    """The questions' statistics under each confidence rule."""
    basis: str
    compared: int
    """Entities that the coupling test could compare with another."""
    low_letter_mass: bool


@dataclass(frozen=True)
class Question:
    name: str
    claim: str
    sources: tuple[str, ...]
    statistic: str


QUESTIONS = (
    Question(
        "RQ1",
        "Verbalized probabilities reflect frequencies",
        tuple(source for source in MAIN if source.startswith("frequency")),
        "ccc_verbalized_target",
    ),
    Question(
        "RQ2",
        "Internal probabilities reflect assertions",
        tuple(source for source in MAIN if source.startswith("asserted")),
        "ccc_internal_target",
    ),
    Question("RQ3", "The readouts are coupled beyond the target", tuple(MAIN), "coupling_r"),
)


def _both_tests(group: Evidence) -> Estimate:
    """The larger p-value of the coupling and seed-difference tests, since both must hold."""
    plain, seeds = group.estimates["coupling_p"], group.estimates["seed_difference_p"]
    return seeds if seeds.value > plain.value else plain


def _row(question: Question, groups: Sequence[Evidence], analysis: Analysis) -> Row:
    def mean(name: str) -> Estimate:
        return average([group.estimates[name] for group in groups])

    first = groups[0].shared
    row = {key: first[key] for key in ("model", "size", "chat", "method", "confidence_rule")}
    row |= {
        "sources": ", ".join(group.shared["source"] for group in groups),
        "runs": sum(group.shared["runs"] for group in groups),
        "n": max(group.shared["n"] for group in groups),
        "generator": ", ".join(dict.fromkeys(group.shared["generator"] for group in groups)),
        "names_checked": all(group.shared["names_checked"] for group in groups),
        "low_mass": any(group.shared["low_mass"] for group in groups),
        "control": "",
    }
    estimates = {"estimate": mean(question.statistic), "floor": mean("null_floor")}
    if question.name == "RQ1":
        row["control"] = "r_confidence_target"
        estimates["constant_floor"] = mean("ccc_constant_target")
    elif question.name == "RQ2":
        row["low_mass"] = any(group.low_letter_mass for group in groups)
    else:
        row["n"] = max(group.compared for group in groups)
        row["controlled"] = all(group.basis in CAN_SUPPORT for group in groups)
        row["one_seed"] = all(group.shared["seeds"] == 1 for group in groups)
        row["control"] = "seed_difference_r" if groups[0].basis == "trained" else ""
        estimates["floor"] = Estimate(np.zeros(1))
        if row["controlled"]:
            estimates["coupling_p"] = simes([_both_tests(group) for group in groups])
    if row["control"]:
        estimates["control_estimate"] = mean(row["control"])
    by_rule = [
        average([group.by_rule[rule][question.statistic] for group in groups])
        for rule in groups[0].by_rule
    ]
    row["lowest_over_rules"] = np.fmin.reduce([estimate.value for estimate in by_rule])
    row["views"] = {"under every confidence rule": by_rule} | {
        f"for {group.shared['source']} alone": [group.estimates[question.statistic]]
        for group in groups
    }
    return row | as_row(estimates, analysis.alpha)


def _verdict(row: Row, analysis: Analysis) -> tuple[str, str]:
    """The first condition that fails decides. A comparison with NaN fails."""
    bar = np.nan_to_num(row["floor"]) + analysis.smallest_effect
    if row["low_mass"]:
        return TOO_LITTLE, "the readout captured little mass"
    if row["n"] < analysis.fewest_entities:
        return TOO_LITTLE, f"{row['n']} usable entities, of {analysis.fewest_entities} needed"
    if not row.get("controlled", True):
        return TOO_LITTLE, "both readouts saw the same passages; needs the independent-draw control"
    if np.isnan(row["estimate"]):
        return NOT_DETECTED, "a readout does not vary"
    if not row["estimate_lo"] > bar:
        return NOT_DETECTED, f"the interval does not clear {bar:.2f}"
    if row["control"] == "seed_difference_r" and row["one_seed"]:
        return TOO_LITTLE, "needs a second seed to rule out what is stable about an entity"
    if row["control"] and not row.get("control_estimate_lo", np.nan) > analysis.smallest_effect:
        return NOT_DETECTED, {
            "r_confidence_target": "the raw confidence is not shown to follow the target",
            "seed_difference_r": "it does not hold for differences between seeds",
        }[row["control"]]
    if row["question"] == "RQ3" and not row["coupling_q"] <= analysis.alpha:
        return NOT_DETECTED, "the corrected permutation test is not significant"
    failing = [
        view
        for view, estimates in row["views"].items()
        if not all(estimate.interval(analysis.alpha)[0] > bar for estimate in estimates)
    ]
    caveat = f", but not {' or '.join(failing)}" if failing else ""
    return SUPPORTED, f"the interval clears {bar:.2f}{caveat}"


def findings_table(
    evidence: Sequence[Evidence], runs: Sequence[Run], analysis: Analysis
) -> pd.DataFrame:
    rows = []
    for run, *_ in grouped(sorted(runs, key=lambda r: (r.size, r.model)), lambda r: r.model):
        own = [group for group in evidence if group.shared["model"] == run.model]
        for question in QUESTIONS:
            groups = [group for group in own if group.shared["source"] in question.sources]
            methods = grouped(groups, lambda group: group.shared["method"])
            nothing = {"model": run.model, "size": run.size, "chat": run.chat, "method": "none"}
            nothing |= {"runs": 0, "n": 0, "low_mass": False, "verdict": TOO_LITTLE}
            nothing["reason"] = f"no run on {' or '.join(question.sources)}"
            asked = {"question": question.name, "claim": question.claim}
            asked["statistic"] = question.statistic
            found = [_row(question, method, analysis) for method in methods] or [nothing]
            rows += [row | asked for row in found]
    adjusted = benjamini_hochberg([row.get("coupling_p", np.nan) for row in rows])
    for row, q in zip(rows, adjusted, strict=True):
        row["coupling_q"] = q
        if row["runs"]:
            row["verdict"], row["reason"] = _verdict(row, analysis)
        if (row["question"], row["method"]) == ("RQ3", "icl") and row["verdict"] != TOO_LITTLE:
            row["reason"] += f"; {IN_CONTEXT}"
    return pd.DataFrame(rows, columns=COLUMNS)
