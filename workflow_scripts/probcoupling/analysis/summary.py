"""The tables over all runs, in one pass: items, alignment, sensitivity and findings."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import pandas as pd
import pyarrow as pa
from tqdm import tqdm

from probcoupling.analysis import cells, coupling, measures
from probcoupling.analysis.cells import Reader, Sample
from probcoupling.analysis.chance import NullFloors
from probcoupling.analysis.estimates import Estimate, Row, as_row, undefined, with_intervals
from probcoupling.analysis.findings import QUESTIONS, Evidence, findings_table
from probcoupling.analysis.measures import CONCORDANCE, CORRELATION, RAW_CONFIDENCE, measure_cell
from probcoupling.analysis.readouts import Items
from probcoupling.analysis.runs import KEYS, Run
from probcoupling.analysis.settings import RULES, Analysis
from probcoupling.analysis.tables import COUPLING, as_table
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
ALIGNMENT += [*measures.BESIDE_CCC, "completion_mass", "size", "chat"]
ALIGNMENT += [name for name in cells.SHARED if name not in ("datasets", "runs", "seeds", "n")]

HEADLINES = CONCORDANCE | {
    name: CORRELATION[name] for name in ("pearson", "partial", "partial_constant")
}
DIAGNOSTICS = ["mean_confidence", "order_bias", "internal_spread", "confidence_spread"]
SENSITIVITY = [*cells.KEYS, *with_intervals(*HEADLINES, "coupling_r"), *DIAGNOSTICS, *cells.SHARED]


def _items_table(run: Run, items: Items) -> pa.Table:
    keys = {key: pa.repeat(getattr(run, key), len(items["item"])) for key in KEYS}
    return pa.Table.from_pydict(keys | items, schema=ITEMS)


def _alignment_row(
    sample: Sample, permuted: Estimate, floors: NullFloors, analysis: Analysis
) -> Row:
    one = [sample]
    estimates = measure_cell(one, PER_RUN) | measures.beside_ccc(sample.values)
    estimates |= {
        "coupling_r": coupling.coupling_r(one, coupling.comparisons(one)),
        "coupling_p": coupling.coupling_p(one, [permuted]),
        "null_floor": floors.of(one),
        "completion_mass": cells.mean_of(one, "completion_mass"),
        "shared_draw_r": undefined("not in context"),
    }
    if sample.run.method == "icl":
        shared = coupling.compare(sample, redrawn=False)
        estimates["shared_draw_r"] = shared.r(sample.weights[:, :1])
    keys = {"dataset": sample.run.dataset, "seed": sample.run.seed}
    keys["coupling_basis"] = coupling.basis(one)
    return cells.describe(one, analysis) | keys | as_row(estimates, analysis.alpha)


def _sensitivity(samples: Sequence[Sample]) -> dict[str, Estimate]:
    return measure_cell(samples, HEADLINES) | {
        "coupling_r": coupling.coupling_r(samples, coupling.comparisons(samples)),
        "mean_confidence": cells.mean_of(samples, "confidence", "no mass"),
        "order_bias": cells.mean_of(samples, "order_bias", "no mass"),
        "internal_spread": cells.mean_of(samples, "internal_spread", "needs two wordings"),
        "confidence_spread": cells.mean_of(samples, "confidence_spread", "needs two wordings"),
    }


def summarise(
    runs: Sequence[Run],
    read: Reader,
    analysis: Analysis,
    on_items: Callable[[pa.Table], object] = lambda _: None,
) -> dict[str, pd.DataFrame]:
    """The three small tables by name. Item readouts go to `on_items`, a run at a time."""
    floors, chosen = NullFloors(runs, read, analysis), analysis.confidence_rule
    alignment: list[Row] = []
    sensitivity: list[Row] = []
    evidence = []
    for cell in tqdm(cells.cells_of(runs), "summary", delay=5, mininterval=5):
        items = cells.read_items(cell, read, analysis, RULES)
        for run in cell:
            on_items(_items_table(run, items[chosen][run]))
        samples = cells.samples_of(items[chosen], analysis)
        shared = cells.describe(samples, analysis)

        permuted = [coupling.permute([s], coupling.comparisons([s]), analysis)[0] for s in samples]
        for sample, draws in zip(samples, permuted, strict=True):
            alignment.append(_alignment_row(sample, draws, floors, analysis))

        by_rule = {}
        for rule in [chosen] if shared["confidence_rule"] == "sampled" else RULES:
            under = samples if rule == chosen else cells.samples_of(items[rule], analysis)
            by_rule[rule] = _sensitivity(under)
            described = cells.describe(under, replace(analysis, confidence_rule=rule))
            sensitivity.append(described | as_row(by_rule[rule], analysis.alpha))

        if shared["source"] in MAIN:
            estimates = by_rule[chosen] | measure_cell(samples, RAW_CONFIDENCE)
            estimates |= coupling.seed_difference_test(samples, analysis)
            estimates["coupling_p"] = coupling.coupling_p(samples, permuted)
            informative = [each.informative for each in coupling.comparisons(samples)]
            evidence.append(
                Evidence(
                    shared=shared,
                    estimates=estimates | {"null_floor": floors.of(samples)},
                    by_rule={
                        rule: {
                            question.statistic: each[question.statistic] for question in QUESTIONS
                        }
                        for rule, each in by_rule.items()
                    },
                    basis=coupling.basis(samples),
                    compared=cells.count_entities(samples, informative),
                    low_letter_mass=cells.has_low_mass(samples, analysis, "letter_mass"),
                )
            )
    return {
        "alignment": as_table(alignment, [*ALIGNMENT, "undefined"]),
        "sensitivity": as_table(sensitivity, [*SENSITIVITY, "undefined"]),
        "findings": findings_table(evidence, runs, analysis),
    }
