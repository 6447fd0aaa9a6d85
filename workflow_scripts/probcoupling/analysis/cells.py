"""A cell is the runs that one row of a table averages. Only one is in memory at a time."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import astuple, dataclass
from typing import TypeVar

import numpy as np
import pyarrow as pa

from probcoupling.analysis.estimates import Estimate, Row, average, point
from probcoupling.analysis.prompt_rows import lay_out
from probcoupling.analysis.readouts import Items, item_readouts, mean_of_defined
from probcoupling.analysis.resampling import bootstrap_weights
from probcoupling.analysis.runs import Run
from probcoupling.analysis.settings import Analysis, Rule
from probcoupling.analysis.statistics import Array
from probcoupling.errors import InputError, require

Reader = Callable[[Run], pa.Table]
"""Gives a run's prompt rows."""
T = TypeVar("T")

KEYS = ["model", "size", "chat", "source", "method"]
SHARED = ["datasets", "runs", "seeds", "n", "confidence_rule", "generator", "names_checked"]
SHARED += ["letter_mass", "confidence_mass", "low_mass", "samples", "unparsed"]


@dataclass(frozen=True)
class Sample:
    """One run's readouts of one attribute, on every entity that its cell has of its dataset."""

    run: Run
    attribute: str
    """Empty for the relevant attribute."""
    items: Array
    values: Items
    """NaN for the entities that this run lacks."""
    weights: Array


def grouped(things: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for thing in things:
        groups[key(thing)].append(thing)
    return list(groups.values())


def cells_of(runs: Iterable[Run], *, by_dataset: bool = False) -> list[list[Run]]:
    """In order of model size. Question sets never share a cell with entities."""
    ordered = sorted(
        set(runs), key=lambda run: (run.size, run.model, run.source, run.method, astuple(run))
    )
    return grouped(
        ordered,
        lambda run: (run.model, run.source, run.method, run.on_questions, run.dataset * by_dataset),
    )


def read_items(
    runs: Sequence[Run], read: Reader, analysis: Analysis, rules: Sequence[Rule]
) -> dict[Rule, dict[Run, Items]]:
    items: dict[Rule, dict[Run, Items]] = {rule: {} for rule in rules}
    for run in runs:
        try:
            prompts = lay_out(read(run), rules)
            relevant = prompts.about["item"][prompts.about["relevant"]]
            require(
                0 < len(relevant) == len(set(relevant)),
                "each item needs exactly one relevant attribute",
            )
        except InputError as error:
            raise InputError(f"readouts of {run.key}: {error}") from None
        for rule in rules:
            items[rule][run] = item_readouts(prompts, rule, analysis.constant_confidence)
    return items


def on_entities(items: Items, attribute: str, entities: Array) -> Items:
    """The numbers of one attribute ("" for the relevant one), for the sorted ids `entities`."""
    rows = np.flatnonzero(items["attribute"] == attribute if attribute else items["relevant"])
    places = np.searchsorted(entities, items["item"][rows]).clip(max=len(entities) - 1)
    known = entities[places] == items["item"][rows]
    source = np.full(len(entities), -1)
    source[places[known]] = rows[known]
    numbers = {name: column for name, column in items.items() if column.dtype == float}
    return {name: np.where(source >= 0, column[source], np.nan) for name, column in numbers.items()}


def samples_of(
    items: dict[Run, Items], analysis: Analysis, *, unrelated: bool = False
) -> list[Sample]:
    """Line up the runs of each dataset on the same entities, so that they share resamples."""
    samples = []
    for runs in grouped(items, lambda run: run.dataset):
        entities = np.unique(np.concatenate([items[r]["item"][items[r]["relevant"]] for r in runs]))
        weights = bootstrap_weights(
            runs[0].dataset, len(entities), analysis.bootstrap, analysis.seed
        )
        for run in runs:
            own = items[run]
            names = np.unique(own["attribute"][~own["relevant"]]).tolist() if unrelated else [""]
            samples += [
                Sample(run, name, entities, on_entities(own, name, entities), weights)
                for name in names
            ]
    return samples


def load(
    runs: Sequence[Run], read: Reader, analysis: Analysis, *, unrelated: bool = False
) -> list[Sample]:
    """A cell's samples under the chosen confidence rule."""
    (items,) = read_items(runs, read, analysis, [analysis.confidence_rule]).values()
    return samples_of(items, analysis, unrelated=unrelated)


def over_cell(samples: Sequence[Sample], estimates: Sequence[Estimate]) -> Estimate:
    """One estimate per sample, averaged within each dataset and then over the datasets."""
    return average(estimates, [sample.run.dataset for sample in samples])


def mean_of(samples: Sequence[Sample], column: str, reason: str = "not asked") -> Estimate:
    return over_cell(samples, [point(mean_of_defined(s.values[column]), reason) for s in samples])


def has_low_mass(samples: Sequence[Sample], analysis: Analysis, *columns: str) -> bool:
    """Whether any run's mean of any of `columns` is low, or missing."""
    return not all(
        mean_of([sample], column).value >= analysis.low_mass
        for sample in samples
        for column in columns
    )


def count_entities(samples: Sequence[Sample], present: Sequence[Array]) -> int:
    """How many distinct entities are `present` in any sample."""
    datasets = grouped(zip(samples, present, strict=True), lambda pair: pair[0].run.dataset)
    return sum(int(np.any([mask for _, mask in pairs], axis=0).sum()) for pairs in datasets)


def describe(samples: Sequence[Sample], analysis: Analysis) -> Row:
    """The columns `KEYS` and `SHARED`."""
    runs = list(dict.fromkeys(sample.run for sample in samples))
    replies = {
        name: int(sum(np.nansum(sample.values[name]) for sample in samples))
        for name in ("samples", "unparsed")
    }
    return {
        **{key: getattr(runs[0], key) for key in KEYS},
        "datasets": ", ".join(sorted({run.dataset for run in runs})),
        "runs": len(runs),
        "seeds": len({run.seed for run in runs}),
        "n": count_entities(samples, [~np.isnan(s.values["internal"]) for s in samples]),
        "confidence_rule": "sampled" if replies["samples"] else analysis.confidence_rule,
        "generator": ", ".join(sorted({run.generator for run in runs})),
        "names_checked": all(run.names_checked for run in runs),
        "letter_mass": mean_of(samples, "letter_mass").value,
        "confidence_mass": mean_of(samples, "confidence_mass").value,
        "low_mass": has_low_mass(samples, analysis, "letter_mass", "confidence_mass"),
        **replies,
    }
