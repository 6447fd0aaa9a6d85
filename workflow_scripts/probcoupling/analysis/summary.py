"""The tables over all runs, in one pass: items, alignment, sensitivity and findings."""

from collections.abc import Callable

import pandas as pd
import pyarrow as pa

from probcoupling.analysis import coupling
from probcoupling.analysis.estimates import Estimate, Row, undefined, with_intervals
from probcoupling.analysis.findings import QUESTIONS, Evidence, findings_table
from probcoupling.analysis.measures import (
    BESIDE_CCC,
    CONCORDANCE,
    CORRELATION,
    RAW_CONFIDENCE,
    beside_ccc,
)
from probcoupling.analysis.readouts import Items
from probcoupling.analysis.runs import KEYS, Run
from probcoupling.analysis.settings import RULES, Rule
from probcoupling.analysis.tables import COUPLING, SHARED, Group, RunSet, as_table, group_table
from probcoupling.data.passages.sources import MAIN

ITEM_NUMBERS = ["target", "internal", "verbalized", "confidence", "both", "constant", "completion"]
ITEM_NUMBERS += ["q", "realised", "pi", "chosen", "choices", "letter_mass", "confidence_mass"]
ITEMS = pa.schema(
    {key: pa.int64() if key == "seed" else pa.string() for key in KEYS}
    | {"item": pa.string(), "attribute": pa.string(), "relevant": pa.bool_()}
    | dict.fromkeys(ITEM_NUMBERS, pa.float64())
)

PER_RUN = CONCORDANCE | CORRELATION | RAW_CONFIDENCE
ALIGNMENT = [*KEYS, "n", *with_intervals(*PER_RUN), *COUPLING, "shared_draw_r", "null_floor"]
ALIGNMENT += [*BESIDE_CCC, "completion_mass", "size", "chat"]
ALIGNMENT += [name for name in SHARED if name not in ("datasets", "runs", "seeds", "n")]

HEADLINES = CONCORDANCE | {
    name: CORRELATION[name] for name in ("pearson", "partial", "partial_constant")
}
DIAGNOSTICS = ["mean_confidence", "order_bias", "internal_spread", "confidence_spread"]
SENSITIVITY = [*with_intervals(*HEADLINES, "coupling_r"), *DIAGNOSTICS]


def summarise(
    runs: RunSet, on_items: Callable[[pa.Table], object] = lambda _: None
) -> dict[str, pd.DataFrame]:
    """The three small tables by name. Item readouts go to `on_items`, a run at a time."""
    chosen = runs.analysis.confidence_rule
    alignment: list[Row] = []
    sensitivity: list[Row] = []
    evidence = []
    for group in runs.groups(untouched=True, rules=RULES):
        for run, items in group.items[chosen].items():
            on_items(_items_table(run, items))

        permuted = []
        for alone in map(group.alone, group.members):
            one = alone.members
            permuted += coupling.permute(one, coupling.comparisons(one), runs.analysis)
            alignment.append(_alignment_row(alone, permuted[-1]))

        by_rule = {}
        for rule in [chosen] if group.described["confidence_rule"] == "sampled" else RULES:
            under = group.under(rule)
            by_rule[rule] = _sensitivity(under)
            sensitivity.append(under.row(by_rule[rule]))

        if group.run.source in MAIN:
            evidence.append(_evidence(group, by_rule, permuted))
    return {
        "alignment": as_table(alignment, ALIGNMENT),
        "sensitivity": group_table(sensitivity, SENSITIVITY),
        "findings": findings_table(evidence, runs.runs, runs.analysis),
    }


def _items_table(run: Run, items: Items) -> pa.Table:
    keys = {key: pa.repeat(getattr(run, key), len(items["item"])) for key in KEYS}
    return pa.Table.from_pydict(keys | items, schema=ITEMS)


def _alignment_row(alone: Group, permuted: Estimate) -> Row:
    """The row of a group that holds one run."""
    (member,) = one = alone.members
    estimates = alone.measure(PER_RUN) | beside_ccc(member.values)
    estimates |= {
        "coupling_r": coupling.coupling_r(one, coupling.comparisons(one)),
        "coupling_p": coupling.coupling_p(one, [permuted]),
        **alone.null_floor(),
        "completion_mass": alone.mean("completion_mass"),
        "shared_draw_r": undefined("not in context"),
    }
    if member.run.method == "icl":
        shared = coupling.compare(member, redrawn=False)
        estimates["shared_draw_r"] = shared.r(member.weights[:, :1])
    basis = coupling.basis(one)
    return alone.row(
        estimates, dataset=member.run.dataset, seed=member.run.seed, coupling_basis=basis
    )


def _sensitivity(group: Group) -> dict[str, Estimate]:
    return group.measure(HEADLINES) | {
        "coupling_r": coupling.coupling_r(group.members, coupling.comparisons(group.members)),
        "mean_confidence": group.mean("confidence", "no mass"),
        "order_bias": group.mean("order_bias", "no mass"),
        "internal_spread": group.mean("internal_spread", "needs two wordings"),
        "confidence_spread": group.mean("confidence_spread", "needs two wordings"),
    }


def _evidence(
    group: Group, by_rule: dict[Rule, dict[str, Estimate]], permuted: list[Estimate]
) -> Evidence:
    members = group.members
    estimates = by_rule[group.analysis.confidence_rule] | group.measure(RAW_CONFIDENCE)
    estimates |= coupling.seed_difference_test(members, group.analysis)
    estimates["coupling_p"] = coupling.coupling_p(members, permuted)
    return Evidence(
        shared=group.described,
        estimates=estimates | group.null_floor(),
        by_rule={
            rule: {question.statistic: each[question.statistic] for question in QUESTIONS}
            for rule, each in by_rule.items()
        },
        basis=coupling.basis(members),
        compared=group.count([each.informative for each in coupling.comparisons(members)]),
        low_letter_mass=group.has_low_mass("letter_mass"),
    )
