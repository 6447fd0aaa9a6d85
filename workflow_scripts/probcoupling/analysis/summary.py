"""The tables over all runs, in one pass: items, alignment, sensitivity and findings."""

from collections.abc import Callable, Sequence

import pandas as pd
import pyarrow as pa

from probcoupling.analysis import coupling
from probcoupling.analysis.estimates import Row, undefined, with_intervals
from probcoupling.analysis.findings import Evidence, evidence_of, findings_table
from probcoupling.analysis.measures import (
    BESIDE_CCC,
    CONCORDANCE,
    CORRELATION,
    RAW_CONFIDENCE,
    beside_ccc,
)
from probcoupling.analysis.runs import KEYS, Run
from probcoupling.analysis.settings import RULES, Analysis, Rule
from probcoupling.analysis.tables import (
    COUPLING,
    SHARED,
    Group,
    RunSet,
    as_table,
    group_table,
    varied_columns,
)

ITEM_NUMBERS = ["target", "internal", "verbalized", "confidence", "both", "constant", "completion"]
ITEM_NUMBERS += ["q", "realised", "pi", "chosen", "choices", "letter_mass", "confidence_mass"]
BY_RULE = ["verbalized", "confidence", "both"]
"""The item readouts that depend on the confidence rule."""

PER_RUN = CONCORDANCE | CORRELATION | RAW_CONFIDENCE
ALIGNMENT = [*KEYS, "n", *with_intervals(*PER_RUN), *COUPLING, "shared_draw_r", "null_floor"]
ALIGNMENT += [*BESIDE_CCC, "completion_mass", "size", "chat"]
ALIGNMENT += [name for name in SHARED if name not in ("datasets", "runs", "seeds", "n")]

HEADLINES = CONCORDANCE | {
    name: CORRELATION[name] for name in ("pearson", "partial", "partial_constant")
}
DIAGNOSTICS = ["mean_confidence", "order_bias", "internal_spread", "confidence_spread"]
SENSITIVITY = [*with_intervals(*HEADLINES, "coupling_r"), "coupling_basis", *DIAGNOSTICS]


def items_schema(runs: Sequence[Run], analysis: Analysis) -> pa.Schema:
    numbers = [*ITEM_NUMBERS, *(name + analysis.other_suffix for name in BY_RULE)]
    return pa.schema(
        {key: pa.int64() if key == "seed" else pa.string() for key in KEYS}
        | {column.name: column.type for column in _varied(runs).schema}
        | {"item": pa.string(), "attribute": pa.string(), "relevant": pa.bool_()}
        | dict.fromkeys(numbers, pa.float64())
    )


def _varied(runs: Sequence[Run]) -> pa.Table:
    """A row of varied settings for each run."""
    return pa.Table.from_pandas(varied_columns([run.varied for run in runs]), preserve_index=False)


def summarise(
    runs: RunSet, on_items: Callable[[pa.Table], object] = lambda _: None
) -> dict[str, pd.DataFrame]:
    """The small tables by name. Item readouts go to `on_items`, a run at a time."""
    by_run: list[Row] = []
    by_rule: list[Row] = []
    evidence: dict[Rule, list[Evidence]] = {rule: [] for rule in runs.rules}
    schema = items_schema(runs.runs, runs.analysis)
    varied = dict(zip(runs.runs, _varied(runs.runs).to_pylist(), strict=False))
    for group in runs.groups(untouched=True, rules=RULES):
        by_run += [_alignment_row(group.alone(member)) for member in group.members]
        evidence[group.analysis.confidence_rule] += evidence_of(group)
        if group.analysis == runs.analysis:
            for member in group.members:
                on_items(_items_table(group, member.run, varied.get(member.run, {}), schema))
            has_rules = group.described["confidence_rule"] in RULES
            by_rule += map(_sensitivity_row, map(group.under, RULES) if has_rules else [group])
    findings = (findings_table(each, runs.runs, runs.analysis) for each in evidence.values())
    return {
        **runs.versions("alignment", as_table(by_run, ALIGNMENT)),
        **dict(zip(runs.names("findings"), findings, strict=True)),
        "sensitivity": group_table(by_rule, SENSITIVITY).drop(columns="rule", errors="ignore"),
    }


def _items_table(group: Group, run: Run, varied: Row, schema: pa.Schema) -> pa.Table:
    analysis = group.analysis
    items, other = (group.items[r][run] for r in (analysis.confidence_rule, analysis.other_rule))
    of_run = {key: getattr(run, key) for key in KEYS} | varied
    keys = {key: pa.repeat(value, len(items["item"])) for key, value in of_run.items()}
    columns = keys | items | {name + analysis.other_suffix: other[name] for name in BY_RULE}
    return pa.Table.from_pydict(columns, schema=schema)


def _alignment_row(alone: Group) -> Row:
    """The row of a group that holds one run."""
    (member,) = one = alone.members
    estimates = alone.measure(PER_RUN) | beside_ccc(member.values)
    estimates |= {
        **coupling.coupling_test(one, alone.analysis),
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


def _sensitivity_row(group: Group) -> Row:
    estimates = group.measure(HEADLINES) | {
        "coupling_r": coupling.coupling_r(group.members, coupling.comparisons(group.members)),
        "mean_confidence": group.mean("confidence", "no mass"),
        "order_bias": group.mean("order_bias", "no mass"),
        "internal_spread": group.mean("internal_spread", "needs two wordings"),
        "confidence_spread": group.mean("confidence_spread", "needs two wordings"),
    }
    return group.row(estimates, coupling_basis=coupling.basis(group.members))
