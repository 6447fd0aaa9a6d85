"""The entities of a fictional dataset (B.3.1), and the questions asked about them (B.4)."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import islice
from pathlib import Path
from typing import Literal

import pandas as pd
import pyarrow.parquet as pq

from probcoupling.data.entities.definition import Definition, check_capacity
from probcoupling.data.entities.names import NameCheck, NameChecker, draw_names
from probcoupling.data.entities.targets import INDEPENDENT, LEVELS, MixtureQ, draw_targets
from probcoupling.data.grammar import capitalised
from probcoupling.errors import require
from probcoupling.streams import stream

Side = Literal["a", "b"]
SIDES: tuple[Side, Side] = ("a", "b")


@dataclass(frozen=True, kw_only=True)
class Entity:
    """One fictional person, as a row of items.parquet."""

    item: str
    name: str
    given: str
    family: str
    gender: str
    """Either male or female, or empty where the name pool does not say."""
    group: str
    option_a: str
    option_b: str
    target: float
    """p: the probability of `option_a`."""
    q: float
    """The conflicting probability of `option_a`, which mixtures assert."""

    def value(self, side: Side) -> str:
        return self.option_a if side == "a" else self.option_b

    def other(self, side: Side) -> str:
        return self.option_b if side == "a" else self.option_a


def draw_entities(
    definition: Definition,
    taken: NameChecker,
    *,
    dataset: str,
    entities: int,
    seed: int,
    levels: Sequence[float] = LEVELS,
    mixture_q: MixtureQ = INDEPENDENT,
) -> tuple[list[Entity], list[str]]:
    """The entities, and the names that were redrawn. Asking for more changes no earlier one."""
    require(entities >= 1, f"entities must be at least 1, not {entities}")
    check_capacity(definition, entities)
    groups = list(islice(_groups(list(definition.values), dataset, seed), entities))
    names, redrawn = draw_names(definition, groups, taken, dataset=dataset, seed=seed)
    targets = draw_targets(levels, mixture_q, dataset, seed)
    drawn: list[Entity] = []
    for group, name, (target, q) in zip(groups, names, targets, strict=False):
        item = f"{dataset}-{len(drawn):04d}"
        option_a, option_b = _two_of(definition.values[group], seed, item, "values")
        drawn.append(
            Entity(
                item=item,
                name=name.full,
                given=name.given,
                family=name.family,
                gender=name.gender,
                group=group,
                option_a=option_a,
                option_b=option_b,
                target=target,
                q=q,
            )
        )
    return drawn, redrawn


def save_entities(
    out: Path,
    definition: Definition,
    entities: Sequence[Entity],
    *,
    seed: int,
    check: NameCheck,
    redrawn: Sequence[str],
) -> None:
    """Write items.parquet, probes.parquet and names.json."""
    pd.DataFrame(entities).to_parquet(out / "items.parquet", index=False)
    probes(definition, entities, seed).to_parquet(out / "probes.parquet", index=False)
    names = {"checked": check.method != "none", "method": check.method, "redrawn": redrawn}
    (out / "names.json").write_text(json.dumps(names, indent=2) + "\n", encoding="utf-8")


def read_entities(path: Path) -> list[Entity]:
    items = pq.read_table(path, columns=[field.name for field in fields(Entity)])
    return [Entity(**row) for row in items.to_pylist()]


def probes(definition: Definition, entities: Sequence[Entity], seed: int) -> pd.DataFrame:
    """The rows of probes.parquet: one per entity, attribute and wording."""
    rows = []
    for entity in entities:
        options = (entity.option_a, entity.option_b)
        if definition.capitalise_options:
            options = (capitalised(entity.option_a), capitalised(entity.option_b))
        asked = [(definition.attribute, definition.questions, options)]
        asked += [
            (attribute, each.questions, _two_of(each.values, seed, entity.item, attribute))
            for attribute, each in definition.unrelated.items()
        ]
        for attribute, questions, (option_a, option_b) in asked:
            relevant = attribute == definition.attribute
            start, ending_a, ending_b = _completion(definition, entity) if relevant else (None,) * 3
            rows += [
                {
                    "item": entity.item,
                    "attribute": attribute,
                    "relevant": relevant,
                    "wording": wording,
                    "question": question.format(name=entity.name),
                    "option_a": option_a,
                    "option_b": option_b,
                    "target": entity.target,
                    "q": entity.q,
                    "completion": start,
                    "completion_a": ending_a,
                    "completion_b": ending_b,
                }
                for wording, question in enumerate(questions)
            ]
    return pd.DataFrame(rows)


def _groups(groups: list[str], dataset: str, seed: int) -> Iterator[str]:
    rng = stream(seed, dataset, "groups")
    while True:
        yield from (groups[index] for index in rng.permutation(len(groups)))


def _two_of(values: Sequence[str], *stream_names: str | int) -> tuple[str, str]:
    first, second = stream(*stream_names).choice(len(values), size=2, replace=False)
    return values[first], values[second]


def _completion(definition: Definition, entity: Entity) -> tuple[str | None, ...]:
    """For the completion readout: the claim up to its value, and its ending for A and for B.

    All three are None if the claim puts the value before the name.
    """
    slot = "a_value" if "{a_value}" in definition.claim else "value"
    start, found, _ = definition.claim.partition(f" {{{slot}}}")
    if not found or "{name}" not in start:
        return None, None, None
    endings = (definition.value_slots(value)[slot] for value in (entity.option_a, entity.option_b))
    return capitalised(start).format(name=entity.name), *(f" {ending}" for ending in endings)
