"""The entities of a fictional dataset (B.3.1), and the questions asked about them (B.4)."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from itertools import islice
from pathlib import Path
from typing import Literal

import pandas as pd
import pyarrow.parquet as pq

from probcoupling.data.entities.definition import Attribute, Definition, check_capacity
from probcoupling.data.entities.names import NameChecker, draw_names
from probcoupling.data.entities.targets import INDEPENDENT, LEVELS, MixtureQ, draw_targets
from probcoupling.data.grammar import capitalised
from probcoupling.errors import require
from probcoupling.streams import stream

Side = Literal["a", "b"]
SIDES: tuple[Side, Side] = ("a", "b")
NO_COMPLETION: tuple[str | None, ...] = (None, None, None)


@dataclass(frozen=True, kw_only=True)
class Entity:
    """One fictional person, or one of the user's own entities, as a row of items.parquet."""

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
    entities: Sequence[Entity],
    probes: pd.DataFrame,
    *,
    name_check: str = "none",
    redrawn: Sequence[str] = (),
) -> None:
    """Write items.parquet, probes.parquet and names.json."""
    pd.DataFrame(entities).to_parquet(out / "items.parquet", index=False)
    probes.to_parquet(out / "probes.parquet", index=False)
    names = {"checked": name_check != "none", "method": name_check, "redrawn": redrawn}
    (out / "names.json").write_text(json.dumps(names, indent=2) + "\n", encoding="utf-8")


def read_entities(path: Path) -> list[Entity]:
    items = pq.read_table(path, columns=[field.name for field in fields(Entity)])
    return [Entity(**row) for row in items.to_pylist()]


def probes(definition: Definition, entities: Sequence[Entity], seed: int) -> pd.DataFrame:
    """The rows of probes.parquet: one per entity, attribute and wording."""
    rows: list[dict[str, object]] = []
    for entity in entities:
        shown = entity
        if definition.capitalise_options:
            option_a, option_b = capitalised(entity.option_a), capitalised(entity.option_b)
            shown = replace(entity, option_a=option_a, option_b=option_b)
        questions = [question.format(name=entity.name) for question in definition.questions]
        completion = _completion(definition, entity)
        rows += probe_rows(
            shown, definition.attribute, questions, definition.unrelated, seed, completion
        )
    return pd.DataFrame(rows)


def probe_rows(
    entity: Entity,
    attribute: str,
    questions: Sequence[str],
    unrelated: Mapping[str, Attribute],
    seed: int,
    completion: tuple[str | None, ...] = NO_COMPLETION,
) -> Iterator[dict[str, object]]:
    """One entity's probes: the wordings of its own question, and then the unrelated ones."""
    asked = [(attribute, questions, (entity.option_a, entity.option_b), completion)]
    for name, each in unrelated.items():
        wordings = [question.format(name=entity.name) for question in each.questions]
        asked.append((name, wordings, _two_of(each.values, seed, entity.item, name), NO_COMPLETION))
    for name, texts, (option_a, option_b), (start, ending_a, ending_b) in asked:
        for wording, question in enumerate(texts):
            yield {
                "item": entity.item,
                "attribute": name,
                "relevant": name == attribute,
                "wording": wording,
                "question": question,
                "option_a": option_a,
                "option_b": option_b,
                "target": entity.target,
                "q": entity.q,
                "completion": start,
                "completion_a": ending_a,
                "completion_b": ending_b,
            }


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
        return NO_COMPLETION
    endings = (definition.value_slots(value)[slot] for value in (entity.option_a, entity.option_b))
    return capitalised(start).format(name=entity.name), *(f" {ending}" for ending in endings)
