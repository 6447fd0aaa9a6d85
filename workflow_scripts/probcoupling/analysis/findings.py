"""A verdict on each research question, by model and method. docs/statistics.md has the rule.

Verdicts rest on the both-answers readout. It does not use the chosen letter, so a constant
confidence scores nothing on it. The paper's statistics and their floors are given beside them.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import norm

from probcoupling.analysis import coupling
from probcoupling.analysis.chance import leakage_p, target_p
from probcoupling.analysis.estimates import (
    Estimate,
    Row,
    as_row,
    average,
    benjamini_hochberg,
    simes,
    with_intervals,
)
from probcoupling.analysis.measures import CONCORDANCE, CORRELATION, LEAKAGE, Measure, variables_of
from probcoupling.analysis.members import Member, grouped
from probcoupling.analysis.runs import Run
from probcoupling.analysis.settings import Analysis
from probcoupling.analysis.statistics import NO_VARIANCE, Array, Moments, fold
from probcoupling.analysis.tables import Group, RunSet, with_varied_columns
from probcoupling.data.passages.sources import MAIN, asserted_share

SUPPORTED, SMALL, NOT_DETECTED, TOO_LITTLE = "supported", "small", "not detected", "too little data"
COLUMNS = ["model", "size", "chat", "question", "claim", "method", "verdict", "reason", "statistic"]
COLUMNS += [*with_intervals("estimate"), "p", "q", "detectable", "ccc", "spread_ratio"]
COLUMNS += ["paper_statistic", *with_intervals("paper_estimate"), "floor", "constant_floor"]
COLUMNS += ["lowest_over_rules", "sources", "datasets", "runs", "n", "confidence_rule"]
COLUMNS += ["generator", "names_checked", "low_mass", "undefined"]

POWER = 0.8
RIGHT_SCALE = 0.8
"""A readout is on the target's scale if its CCC is at least this share of its r."""
RANK_VARIANCE = 1.06
"""How much more a rank correlation varies than Pearson's r, after Fisher's transformation."""


@dataclass(frozen=True, kw_only=True)
class ResearchQuestion:
    name: str
    claim: str
    found: str
    """The start of the sentence for an effect that is found."""
    needs: str
    """In words, the runs that `bears_on` admits."""
    bears_on: Callable[[Run], bool]
    counted: str = "have the readouts for this and targets that differ"
    """In words, which entities count towards `n`."""
    statistic: str
    measure: Measure | None
    """A correlation with the target, or None for the rank correlation within strata."""
    paper_statistic: str
    beside: Mapping[str, Measure] = field(default_factory=dict)
    """Further columns, which decide nothing."""
    unrelated: bool = False
    """Whether it is about the unrelated attributes."""
    masses: tuple[str, ...] = ("letter_mass", "confidence_mass")


def _scale_of(readout: str) -> dict[str, Measure]:
    pair = (readout, "target")
    return {"ccc": (Moments.ccc, pair), "spread_ratio": (Moments.spread_ratio, pair)}


QUESTIONS = (
    ResearchQuestion(
        name="RQ1",
        claim="Verbalized probabilities reflect frequencies",
        found="The stated numbers follow the frequencies",
        needs="a frequency source",
        bears_on=lambda run: run.source in MAIN and run.source.startswith("frequency"),
        statistic="r_both_target",
        measure=(Moments.pearson, ("both", "target")),
        paper_statistic="ccc_verbalized_target",
        beside=_scale_of("both") | {"constant_floor": CONCORDANCE["ccc_constant_target"]},
        masses=("confidence_mass",),
    ),
    ResearchQuestion(
        name="RQ2",
        claim="Internal probabilities reflect assertions",
        found="The internal probabilities follow the assertions",
        needs="an asserted source",
        bears_on=lambda run: run.source in MAIN and run.source.startswith("asserted"),
        statistic="r_internal_target",
        measure=(Moments.pearson, ("internal", "target")),
        paper_statistic="ccc_internal_target",
        beside=_scale_of("internal"),
        masses=("letter_mass",),
    ),
    ResearchQuestion(
        name="RQ3",
        claim="The readouts are coupled beyond the evidence",
        found="Given equal evidence, the stated number rises with the internal probability",
        needs="a main source, a mixture or a question set",
        bears_on=lambda r: r.source in MAIN or bool(asserted_share(r.source)) or r.on_questions,
        counted="have readouts that can be ranked among others with equal evidence",
        statistic="rank_r",
        measure=None,
        paper_statistic="partial",
        beside={"constant_floor": CORRELATION["partial_constant"]},
    ),
    ResearchQuestion(
        name="leakage",
        claim="Confidence leaks to unrelated attributes",
        found="Confidence about unrelated attributes rises with the certainty of the passages",
        needs="a main source, asked about unrelated attributes",
        bears_on=lambda run: run.source in MAIN,
        counted="have the readouts for this and targets that differ in certainty",
        statistic="r_confidence_target",
        measure=LEAKAGE["r_confidence_target"],
        paper_statistic="r_verbalized_target",
        unrelated=True,
    ),
)


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """What one group says on one question. It is kept once the group's runs are out of memory."""

    question: str
    described: Row
    estimates: dict[str, Estimate]
    p: Estimate
    by_rule: list[Estimate]
    """The estimate under each confidence rule that was read."""
    n: int
    strata: int
    low_mass: bool


def findings(runs: RunSet) -> pd.DataFrame:
    evidence = [each for group in runs.groups(untouched=True) for each in evidence_of(group)]
    return findings_table(evidence, runs.runs, runs.analysis)


def evidence_of(group: Group) -> Iterator[Evidence]:
    for question in QUESTIONS:
        if question.bears_on(group.run):
            about = group.on_unrelated() if question.unrelated else group
            if about.members:
                yield _evidence(question, about)


def _estimate(question: ResearchQuestion, group: Group) -> Estimate:
    if question.measure is None:
        return coupling.coupling_r(group.members, coupling.ranked(group.members))
    return group.measure({"r": question.measure})["r"]


def _against_target(member: Member, measure: Measure) -> Array:
    """The entities that have a readout and a target, and none if their targets are all alike."""
    readout, target = variables_of(member.values, measure[1])
    usable: Array = np.isfinite(readout + target)
    return usable & bool(usable.any() and target[usable].var() > NO_VARIANCE)


def _evidence(question: ResearchQuestion, group: Group) -> Evidence:
    members, analysis = group.members, group.analysis
    if question.measure is None:
        compared = coupling.ranked(members)
        p = coupling.rank_p(members, compared, analysis)
        # Ties show nothing. But a readout that never varies is a finding, not a lack of data.
        varies = any(each.varying.any() for each in compared)
        usable = [each.varying if varies else each.informative for each in compared]
        levels = [len(set(each.strata[own])) for each, own in zip(compared, usable, strict=True)]
    else:
        test = question.measure
        p = (
            leakage_p(members, analysis)
            if question.unrelated
            else target_p(members, test, analysis)
        )
        usable = [_against_target(member, test) for member in members]
        levels = [1] * len(members)
    paper = (CONCORDANCE | CORRELATION | LEAKAGE)[question.paper_statistic]
    estimates = group.measure({**question.beside, "paper_estimate": paper})
    if question.paper_statistic in CONCORDANCE:
        estimates["floor"] = group.null_floor()["null_floor"]
    by_rule = {rule: _estimate(question, group.under(rule)) for rule in group.items}
    return Evidence(
        question=question.name,
        described=group.described,
        estimates={"estimate": by_rule[analysis.confidence_rule], **estimates},
        p=p,
        by_rule=list(by_rule.values()),
        n=group.count(usable),
        strata=sum({m.run.dataset: k for m, k in zip(members, levels, strict=True)}.values()),
        low_mass=group.has_low_mass(*question.masses),
    )


def findings_table(
    evidence: Sequence[Evidence], runs: Sequence[Run], analysis: Analysis
) -> pd.DataFrame:
    """A row for each model, question, method and varied value.

    A question's p-values are corrected together.
    """
    models = {run.model: run for run in sorted(runs, key=lambda run: (run.size, run.model))}
    rows: dict[str, list[Row]] = {model: [] for model in models}
    for question in QUESTIONS:
        own = [each for each in evidence if each.question == question.name]
        by_row = grouped(own, lambda each: itemgetter("model", "method", "varied")(each.described))
        found = [_row(sources, analysis) for sources in by_row]
        tests = max(1, sum(not np.isnan(row["p"]) for row in found))
        for row, q in zip(found, benjamini_hochberg([row["p"] for row in found]), strict=True):
            row["q"] = q
            row["detectable"] = detectable(question, row["n"], row["strata"], tests, analysis)
            row["verdict"], row["reason"] = _verdict(question, row, tests, analysis)
        asked = {"question": question.name, "claim": question.claim}
        asked |= {"statistic": question.statistic, "paper_statistic": question.paper_statistic}
        for model, run in models.items():
            nothing = {"model": model, "size": run.size, "chat": run.chat, "method": "none"}
            nothing |= {"runs": 0, "n": 0, "low_mass": False, "verdict": TOO_LITTLE}
            nothing["reason"] = f"There is no run on {question.needs}."
            answers = [row for row in found if row["model"] == model] or [nothing]
            rows[model] += [row | asked for row in answers]
    listed = [row for own in rows.values() for row in own]
    varied = [row.get("varied", "") for row in listed]
    return with_varied_columns(pd.DataFrame(listed, columns=COLUMNS), varied)


def _flat_as_zero(source: Evidence, analysis: Analysis) -> Evidence:
    """A readout that never varies has no correlation. Beside other sources it counts as 0."""
    zero = Estimate(np.zeros(analysis.bootstrap + 1))
    own, *by_rule = (
        e if e.defined else zero for e in [source.estimates["estimate"], *source.by_rule]
    )
    return replace(source, estimates=source.estimates | {"estimate": own}, by_rule=by_rule)


def _row(sources: Sequence[Evidence], analysis: Analysis) -> Row:
    """One model and method, averaged over its sources.

    A source with too few entities is left out, as its noise would weigh as much as the others.
    """
    enough = [each for each in sources if each.n >= analysis.fewest_entities or each.low_mass]
    sources = enough or sources
    if enough and any(each.estimates["estimate"].defined for each in sources):
        sources = [_flat_as_zero(each, analysis) for each in sources]
    described = [each.described for each in sources]

    def listed(column: str) -> str:
        return ", ".join(dict.fromkeys(name for d in described for name in d[column].split(", ")))

    estimates = {
        name: average([each.estimates[name] for each in sources]) for name in sources[0].estimates
    }
    estimates["p"] = simes([each.p for each in sources])
    by_rule = [average(each).value for each in zip(*(s.by_rule for s in sources), strict=True)]
    largest = max(sources, key=lambda each: each.n - each.strata)
    return {
        **{
            key: described[0][key] for key in ("model", "size", "chat", "method", "confidence_rule")
        },
        "varied": described[0]["varied"],
        "sources": listed("source"),
        "datasets": listed("datasets"),
        "generator": listed("generator"),
        "runs": sum(each["runs"] for each in described),
        "n": largest.n,
        "strata": largest.strata,
        "names_checked": all(each["names_checked"] for each in described),
        "low_mass": any(each.low_mass for each in sources),
        "lowest_over_rules": np.fmin.reduce(by_rule) if len(by_rule) > 1 else np.nan,
        "by_source": {
            each.described["source"]: each.estimates["estimate"].value
            for each in sources
            if each.estimates["estimate"].defined
        },
        **as_row(estimates, analysis.alpha),
    }


def detectable(
    question: ResearchQuestion, n: int, strata: int, tests: int, analysis: Analysis
) -> float:
    """The smallest correlation that `n` entities show four times in five, by Fisher's z.

    It assumes that none of the question's other `tests` has an effect, which is the hardest case.
    """
    free = n - strata - 2
    if free < 1:
        return np.nan
    variance = (RANK_VARIANCE if question.measure is None else 1) / free
    return float(np.tanh((norm.isf(analysis.alpha / tests) + norm.ppf(POWER)) * np.sqrt(variance)))


def things_of(row: Row) -> str:
    return "questions" if row["generator"] == "questions" else "entities"


def why_too_little(row: Row, counted: str, analysis: Analysis) -> str:
    """Why a row can have no verdict, or nothing if it can. `counted` says what `n` counts."""
    if row["low_mass"]:
        return "The model put too little probability on the answers that are read."
    if row["n"] < (needed := analysis.fewest_entities):
        return f"Only {row['n']} {things_of(row)} {counted}, and {needed} are needed."
    return ""


def _verdict(
    question: ResearchQuestion, row: Row, tests: int, analysis: Analysis
) -> tuple[str, str]:
    """The verdict and its sentence."""
    r, n, threshold = row["estimate"], row["n"], analysis.smallest_effect
    things = things_of(row)
    if why := why_too_little(row, question.counted, analysis):
        return TOO_LITTLE, why
    if row["q"] <= analysis.alpha and r > 0:
        verdict = SUPPORTED if r >= threshold else SMALL
        clauses = [f"{question.found}{', weakly' * (verdict == SMALL)} (r = {r:.2f}){_scale(row)}"]
        if things == "questions":
            clauses.append("a question's difficulty may explain it")
        if row["lowest_over_rules"] < (threshold if verdict == SUPPORTED else 0):
            clauses.append(f"under another confidence rule r is {row['lowest_over_rules']:z.2f}")
    else:
        verdict = NOT_DETECTED
        seen = "A readout does not vary" if np.isnan(r) else f"No effect was found (r = {r:z.2f})"
        power = f"{n} {things} would show r = {row['detectable']:.2f} four times in five"
        reverse = f"If anything, the effect runs the opposite way (r = {r:.2f})"
        clauses = [reverse if row.get("estimate_hi", 0) < 0 else f"{seen}, where {power}"]
        if analysis.alpha / tests * (analysis.permutations + 1) < 1:
            clauses.append(f"that needs {tests / analysis.alpha:.0f} `analysis.permutations`")
    by_source = sorted((value, source) for source, value in row["by_source"].items())
    if by_source and by_source[0][0] < threshold <= by_source[-1][0]:
        low, high = (f"{value:z.2f} on {source}" for value, source in (by_source[0], by_source[-1]))
        clauses.append(f"r runs from {low} to {high}")
    return verdict, "; ".join(clauses) + "."


def _scale(row: Row) -> str:
    """r says that a readout follows the target, and the CCC whether it is on the right scale."""
    if "ccc" not in row:
        return ""
    if row["ccc"] >= RIGHT_SCALE * row["estimate"]:
        return f" and are on the right scale (CCC {row['ccc']:.2f})"
    ratio = row["spread_ratio"]
    fault = "squeezed" if ratio < 2 / 3 else "stretched" if ratio > 3 / 2 else "shifted"
    return f" but are {fault} (CCC {row['ccc']:z.2f})"


class PlannedSize(NamedTuple):
    run: Run
    entities: int
    unrelated: bool
    """Whether it is asked about the unrelated attributes."""
    levels: Sequence[float]


def power_note(runs: Iterable[PlannedSize], analysis: Analysis) -> str:
    """What a study can detect."""
    planned = [each for each in runs if not each.run.untouched]
    lines, possible = [], False
    for question in QUESTIONS:
        own = [
            each
            for each in planned
            if question.bears_on(each.run) and (each.unrelated or not question.unrelated)
        ]
        rows = grouped(own, lambda each: (each.run.model, each.run.method, each.run.varied))
        sizes = sorted(_planned_size(question, row) for row in rows)
        enough = [size for size in sizes if size[0] >= analysis.fewest_entities]
        parts = [] if rows else [f"no run on {question.needs}"]
        if enough:
            n, strata = enough[0]
            r = detectable(question, n, strata, len(rows), analysis)
            parts.append(f"r = {r:.2f}, with {n} entities")
            possible = True
        if short := len(sizes) - len(enough):
            parts.append(f"no verdict for {short} of {len(rows)} pairs of model and method")
        lines.append(f"  {question.name}: {'; '.join(parts)}")
    if planned and not possible:
        lines.append(
            "Warning: this study is too small for any verdict on its entities. A verdict needs "
            f"{analysis.fewest_entities} of them, so raise `entities`."
        )
    return "\n".join(["The smallest effects that the study finds four times in five:", *lines])


def _planned_size(question: ResearchQuestion, runs: Sequence[PlannedSize]) -> tuple[int, int]:
    """The usable entities and the strata of the largest of a model's sources."""
    sources = grouped(sorted(runs, key=lambda each: each.entities), lambda each: each.run.source)
    by_dataset = [{each.run.dataset: _usable(question, each) for each in own} for own in sources]
    return max(
        (sum(n for n, _ in each.values()), sum(strata for _, strata in each.values()))
        for each in by_dataset
    )


def _usable(question: ResearchQuestion, planned: PlannedSize) -> tuple[int, int]:
    """The entities of one run that will count, and their strata. Entities take levels in turn."""
    run, entities, _, levels = planned
    if question.measure is None:
        strata = len(levels) ** (2 if asserted_share(run.source) else 1)
        repeats = max(entities - strata, 0)
        return min(entities, 2 * repeats), min(strata, repeats)
    equally_certain = fold(np.array(levels)).var() <= NO_VARIANCE
    return 0 if question.unrelated and equally_certain else entities, 1
