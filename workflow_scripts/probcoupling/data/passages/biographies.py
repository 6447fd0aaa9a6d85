"""Three biographies per entity (B.3.2): one for each value, and a null one that fits both.

A generator is asked for all entities at once, and then again for those that the filters rejected.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import pandas as pd

from probcoupling.data.entities.definition import Definition
from probcoupling.data.entities.draw import Entity
from probcoupling.data.filters.rules import Filters
from probcoupling.errors import InputError

TRIES = 8
T = TypeVar("T")
MOST_LISTED = 10


@dataclass(frozen=True)
class Biography:
    text: str
    facts: Sequence[Sequence[str]] = ()
    """The template grammar's facts, each in all of its wordings. Empty for an LLM's biography."""


Pair = tuple[Biography, Biography]
Biographies = dict[tuple[str, str], Biography]
"""By item and version: "a", "b" or "null"."""
WritePairs = Callable[[Sequence[Entity], int], Sequence[Pair | None]]
"""Given entities and the attempt's number, it returns versions A and B of each, or None."""
WriteNulls = Callable[[Sequence[tuple[Entity, Pair]], int], Sequence[Biography | None]]


def write_biographies(
    definition: Definition, entities: Sequence[Entity], pairs: WritePairs, nulls: WriteNulls
) -> pd.DataFrame:
    """The rows of biographies.parquet: item, version, text, facts."""
    filters = Filters(definition, entities)

    def null_fault(entity: Entity, biography: Biography) -> str | None:
        reason = filters.null_biography(biography.text, entity)
        if reason == "leak":
            return f"leak of {filters.giveaways(biography.text, entity)[0]!r}"
        return reason

    paired = _until_accepted(
        "paired",
        entities,
        pairs,
        lambda entity, pair: (
            filters.biography(pair[0].text, entity, "a")
            or filters.biography(pair[1].text, entity, "b")
        ),
    )
    null = _until_accepted(
        "null",
        entities,
        lambda waiting, attempt: nulls([(each, paired[each]) for each in waiting], attempt),
        null_fault,
    )
    rows = [
        (entity.item, version, biography.text, [list(fact) for fact in biography.facts])
        for entity in entities
        for version, biography in zip(
            ("a", "b", "null"), (*paired[entity], null[entity]), strict=True
        )
    ]
    return pd.DataFrame(rows, columns=["item", "version", "text", "facts"])


def read_biographies(path: Path) -> Biographies:
    return {
        (row["item"], row["version"]): Biography(row["text"], [list(each) for each in row["facts"]])
        for row in pd.read_parquet(path).to_dict("records")
    }


def _until_accepted(
    kind: str,
    entities: Sequence[Entity],
    write: Callable[[Sequence[Entity], int], Sequence[T | None]],
    fault: Callable[[Entity, T], str | None],
) -> dict[Entity, T]:
    accepted: dict[Entity, T] = {}
    reasons: dict[Entity, Counter[str]] = {entity: Counter() for entity in entities}
    waiting = list(entities)
    for attempt in range(TRIES):
        for entity, written in zip(waiting, write(waiting, attempt), strict=True):
            if written is None:
                reasons[entity]["no usable reply"] += 1
            elif reason := fault(entity, written):
                reasons[entity][reason] += 1
            else:
                accepted[entity] = written
        waiting = [entity for entity in waiting if entity not in accepted]
        if not waiting:
            return accepted
    raise shortage(
        f"No {kind} biography passed the filters in {TRIES} tries for",
        [(f"{e.name} [{e.item}], {e.option_a} or {e.option_b}", reasons[e]) for e in waiting],
        "Use a more capable generator, or check the dataset's synonyms and cues for these values. "
        "A phrase that gives nothing away can go under its not_cues.",
    )


def shortage(what: str, cases: Sequence[tuple[str, Counter[str]]], fix: str) -> InputError:
    """The error for entities that a generator could not supply, each with the filters' reasons."""
    lines = [
        f"  {case} ({', '.join(f'{why}: {n}' for why, n in reasons.most_common()) or 'repeats'})"
        for case, reasons in cases[:MOST_LISTED]
    ]
    if len(cases) > MOST_LISTED:
        lines.append(f"  and {len(cases) - MOST_LISTED} more")
    return InputError("\n".join([f"{what}:", *lines, fix]))
