"""Biographies from the template grammar: one life, told with either value or with none."""

from collections.abc import Sequence
from random import Random

import pandas as pd

from probcoupling.data.entities.definition import Definition, in_group
from probcoupling.data.entities.entity import Entity, Side
from probcoupling.data.filters.rules import Filters
from probcoupling.data.passages.biographies import Biography, Pair, write_biographies
from probcoupling.data.passages.grammar import AGES, capitalised, pronouns, wordings
from probcoupling.settings.yaml_file import read_mapping
from probcoupling.shipped import resource
from probcoupling.streams import stream_seed

BORN = (1900, 1934)
Facts = list[list[str]]


def template_biographies(
    definition: Definition, entities: Sequence[Entity], seed: int
) -> pd.DataFrame:
    life = read_mapping(resource("templates/biography.yaml"))
    filters = Filters(definition, entities)

    def shared(entity: Entity) -> tuple[dict[str, str], Facts, Facts]:
        """The slots that the three versions agree on, and the facts before and after the value's.

        A fact that happens to point to a value (a hobby, in a dataset of hobbies) is left out.
        """
        rng = Random(stream_seed(seed, entity.item, "life"))
        person = _years(rng) | pronouns(entity.gender, entity.family) | {"family": entity.family}
        common, own = person | _draw(life["words"], rng), person | _draw(definition.words, rng)
        before = _fill(life["early_life"], common)
        after = _fill(in_group(definition.neutral_facts, entity.group), own)
        after += _fill(life["later_life"], common)
        before, after = (
            [fact for fact in facts if not filters.giveaways(". ".join(fact), entity)]
            for facts in (before, after)
        )
        return own, before, after

    lives = {entity: shared(entity) for entity in entities}

    def version(entity: Entity, side: Side, attempt: int) -> Biography:
        slots, before, after = lives[entity]
        value = entity.value(side)
        rng = Random(stream_seed(seed, entity.item, side, attempt))
        own = definition.value_slots(value) | _draw(definition.about_value(value).words, rng)
        facts = _fill(in_group(definition.facts, entity.group), slots | own)
        return _told(f"{definition.clause(entity.name, value)}.", entity, before + facts + after)

    def pairs(waiting: Sequence[Entity], attempt: int) -> list[Pair]:
        return [(version(each, "a", attempt), version(each, "b", attempt)) for each in waiting]

    def nulls(waiting: Sequence[tuple[Entity, Pair]], attempt: int) -> list[Biography]:
        return [_told("", each, lives[each][1] + lives[each][2]) for each, _ in waiting]

    return write_biographies(definition, entities, pairs, nulls)


def _years(rng: Random) -> dict[str, str]:
    born = rng.randint(*BORN)
    later = {slot: str(born + rng.randint(*ages)) for slot, ages in AGES.items()}
    return {"year_born": str(born), **later}


def _draw(words: dict[str, list[str]], rng: Random) -> dict[str, str]:
    return {slot: rng.choice(choices) for slot, choices in words.items()}


def _fill(templates: Sequence[str], slots: dict[str, str]) -> Facts:
    return [
        [wording.removesuffix(".").format_map(slots) for wording in wordings(template)]
        for template in templates
    ]


def _told(opening: str, entity: Entity, facts: Facts) -> Biography:
    he = pronouns(entity.gender, entity.family)["he"]
    sentences = [opening] if opening else []
    for position, fact in enumerate(facts):
        subject = entity.name if not sentences else he if position % 4 != 3 else entity.family
        sentences.append(f"{subject} {fact[0]}.")
    return Biography(" ".join(map(capitalised, sentences)), facts)
