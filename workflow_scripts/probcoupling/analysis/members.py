"""The members of a group of runs: their readouts, lined up on the same entities."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import pyarrow as pa

from probcoupling.analysis.estimates import Estimate, average, p_value, simes
from probcoupling.analysis.prompt_rows import lay_out
from probcoupling.analysis.readouts import Items, item_readouts
from probcoupling.analysis.resampling import bootstrap_weights
from probcoupling.analysis.runs import Run
from probcoupling.analysis.settings import Analysis, Rule
from probcoupling.analysis.statistics import Array
from probcoupling.errors import InputError, require

ReadItems = Callable[[Run, Sequence[Rule]], dict[Rule, Items]]
"""Gives a run's item readouts under each of some confidence rules."""
T = TypeVar("T")


@dataclass(frozen=True)
class Member:
    """One run's readouts of one attribute, on every entity that its group has of its dataset."""

    run: Run
    attribute: str
    """Empty for the relevant attribute."""
    items: Array
    values: Items
    """NaN for the entities that this run lacks."""
    weights: Array
    """How often each entity is in each bootstrap resample."""


def grouped(things: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for thing in things:
        groups[key(thing)].append(thing)
    return list(groups.values())


def from_prompts(rows_of: Callable[[Run], pa.Table], analysis: Analysis) -> ReadItems:
    """Item readouts from each run's prompt rows."""

    def read(run: Run, rules: Sequence[Rule]) -> dict[Rule, Items]:
        try:
            prompts = lay_out(rows_of(run), rules)
            relevant = prompts.about["item"][prompts.about["relevant"]]
            require(
                0 < len(relevant) == len(set(relevant)),
                "each item needs exactly one relevant attribute",
            )
        except InputError as error:
            raise InputError(f"readouts of {run.key}: {error}") from None
        return {rule: item_readouts(prompts, rule, analysis.constant_confidence) for rule in rules}

    return read


def on_entities(items: Items, attribute: str, entities: Array) -> Items:
    """The numbers of one attribute ("" for the relevant one), for the sorted ids `entities`."""
    rows = np.flatnonzero(items["attribute"] == attribute if attribute else items["relevant"])
    places = np.searchsorted(entities, items["item"][rows]).clip(max=len(entities) - 1)
    known = entities[places] == items["item"][rows]
    source = np.full(len(entities), -1)
    source[places[known]] = rows[known]
    numbers = {name: column for name, column in items.items() if column.dtype == float}
    return {name: np.where(source >= 0, column[source], np.nan) for name, column in numbers.items()}


def members_of(
    items: dict[Run, Items], analysis: Analysis, *, unrelated: bool = False
) -> list[Member]:
    """Line up the runs of each dataset on the same entities, so that they share resamples."""
    members = []
    for runs in grouped(items, lambda run: run.dataset):
        entities = np.unique(np.concatenate([items[r]["item"][items[r]["relevant"]] for r in runs]))
        weights = bootstrap_weights(
            runs[0].dataset, len(entities), analysis.bootstrap, analysis.seed
        )
        for run in runs:
            own = items[run]
            names = np.unique(own["attribute"][~own["relevant"]]).tolist() if unrelated else [""]
            members += [
                Member(run, name, entities, on_entities(own, name, entities), weights)
                for name in names
            ]
    return members


def over_group(members: Sequence[Member], estimates: Sequence[Estimate]) -> Estimate:
    """One estimate per member, averaged within each dataset and then over the datasets."""
    return average(estimates, [member.run.dataset for member in members])


def combined_p(members: Sequence[Member], permuted: Sequence[Estimate]) -> Estimate:
    """One test per seed and attribute, over all datasets, then one p-value for them all.

    Seeds and attributes share their entities, so to shuffle them apart and pool them would count
    the same evidence several times.
    """
    tests = grouped(
        zip(members, permuted, strict=True), lambda pair: (pair[0].run.seed, pair[0].attribute)
    )
    return simes([p_value(average([draws for _, draws in test])) for test in tests])


def pooled(members: Sequence[Member]) -> Member:
    """Members of different datasets as one, each still resampled on its own."""
    first = members[0]
    return replace(
        first,
        run=replace(first.run, dataset="pooled"),
        values={key: np.concatenate([m.values[key] for m in members]) for key in first.values},
        weights=np.concatenate([member.weights for member in members]),
    )
