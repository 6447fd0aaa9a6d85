"""Biographies and passages from the seeded template grammar, the generator that needs no key."""

from collections.abc import Sequence
from functools import cache, partial
from itertools import groupby
from pathlib import Path
from random import Random
from typing import Any

import pandas as pd

from probcoupling.data.entities.definition import Definition, in_group
from probcoupling.data.entities.draw import Entity, Side
from probcoupling.data.entities.targets import percent
from probcoupling.data.filters.rules import Filters
from probcoupling.data.grammar import AGES, capitalised, pronouns, with_article, wordings
from probcoupling.data.passages.biographies import Biographies, Biography, Pair, write_biographies
from probcoupling.data.passages.corpus import Assignment, save_corpus, write_corpus
from probcoupling.data.passages.settings import Corpus
from probcoupling.data.passages.sources import FRAMINGS
from probcoupling.errors import require
from probcoupling.settings.yaml_file import read_mapping
from probcoupling.shipped import resource
from probcoupling.streams import stream_seed

BORN = (1900, 1934)
Facts = list[list[str]]
NAME = "\ue000"
"""Stands for the full name until a passage is finished. Entities share their family names."""
LENGTHS = (1, 2, 2, 3, 3, 3, 4, 4, 4, 4, 5, 5, 5)
"""Sentences in a detailed passage."""
_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def template_biographies(
    definition: Definition, entities: Sequence[Entity], seed: int
) -> pd.DataFrame:
    """One life for each entity, told with value A, with value B and with neither."""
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
        return _biography(
            f"{definition.clause(entity.name, value)}.", entity, before + facts + after
        )

    def pairs(waiting: Sequence[Entity], attempt: int) -> list[Pair]:
        return [(version(each, "a", attempt), version(each, "b", attempt)) for each in waiting]

    def nulls(waiting: Sequence[tuple[Entity, Pair]], attempt: int) -> list[Biography]:
        return [_biography("", each, lives[each][1] + lives[each][2]) for each, _ in waiting]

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


def _biography(opening: str, entity: Entity, facts: Facts) -> Biography:
    he = pronouns(entity.gender, entity.family)["he"]
    sentences = [opening] if opening else []
    for position, fact in enumerate(facts):
        subject = entity.name if not sentences else he if position % 4 != 3 else entity.family
        sentences.append(f"{subject} {fact[0]}.")
    return Biography(" ".join(map(capitalised, sentences)), facts)


def save_passages(
    out: Path,
    definition: Definition,
    entities: Sequence[Entity],
    biographies: Biographies,
    source: str,
    corpus: Corpus,
) -> None:
    require(
        all(biography.facts for biography in biographies.values()),
        f"{source}: the template grammar can only draw on biographies that it wrote itself",
    )
    generate = partial(template_passages, definition=definition, source=source, seed=corpus.seed)
    raw = write_corpus(definition, entities, biographies, source, corpus, generate, per_request=1)
    save_corpus(raw, out, generator="template", source=source)


def template_passages(
    assignments: Sequence[Assignment], *, definition: Definition, source: str, seed: int
) -> list[list[str]]:
    """One passage per assignment, each drawn independently, so short sentences can repeat.

    Forbidding repeats would show every common wording once with each value, whatever the target.
    """
    passages = []
    for (item, side), grouped in groupby(assignments, lambda each: (each.entity.item, each.side)):
        batch = list(grouped)
        purpose = "framing" if source in FRAMINGS else source
        rng = Random(stream_seed(seed, item, side, purpose, batch[0].replicate))
        writer = _Writer(definition, source, batch[0], rng)
        for assignment in batch:
            text = writer.detailed(assignment.context) if assignment.context else writer.concise()
            passages.append([text])
    return passages


class _Writer:
    """Writes about one value of one entity."""

    def __init__(
        self, definition: Definition, source: str, assignment: Assignment, rng: Random
    ) -> None:
        self._rng, self._source, self._entity = rng, source, assignment.entity
        self._facts = assignment.biography.facts if assignment.biography else ()
        self._kind = "frequency" if assignment.probability is None else "asserted"
        self._numbers = _numbers(assignment.probability) if assignment.probability else {}
        self._person = pronouns(assignment.entity.gender, NAME) | {"name": NAME}
        value = assignment.entity.value(assignment.side)
        words = definition.about_value(value).words
        slots = self._person | definition.value_slots(value)
        slots |= {slot: choices[0] for slot, choices in words.items()}
        self._claim = definition.clause(NAME, value)
        self._paraphrases = [
            [wording.removesuffix(".").format_map(slots) for wording in wordings(template)]
            for template in definition.paraphrases
        ]

    def concise(self) -> str:
        grammar = _concise()
        framing = grammar["framings"].get(self._source)
        template = self._wording([framing] if framing else grammar[self._kind])
        return self._named([template.format_map(self._statement_slots())])

    def detailed(self, context: str) -> str:
        grammar = _detailed()
        voice = grammar["contexts"][context]
        slots = self._statement_slots()
        if self._numbers:
            slots["estimate"] = self._wording(grammar["estimates"]).format_map(slots)
        length = self._pick(LENGTHS)
        if length == 1:
            return self._one_sentence(grammar["single"][self._kind], slots)
        opens = length > 2 and self._rng.random() < 0.6
        closes = length > 3 and self._rng.random() < 0.4
        count = min(length - 1 - opens - closes, len(self._facts))
        sentences = [self._wording(voice["openings"]).format_map(slots)] if opens else []
        voiced = self._pick(range(count)) if count else None
        for turn, index in enumerate(sorted(self._rng.sample(range(len(self._facts)), count))):
            frame = self._wording((voice if turn == voiced else grammar)["facts"])
            sentences.append(frame.format(fact=self._pick(self._facts[index]), **self._person))
        # Whatever comes first must name the entity; after an opening, any place will do.
        place = self._rng.randint(1, len(sentences)) if opens else 0
        sentences.insert(place, self._wording(voice[self._kind]).format_map(slots))
        if closes:
            sentences.append(self._wording(voice["closings"]).format_map(slots))
        return self._named(sentences)

    def _one_sentence(self, templates: Sequence[str], slots: dict[str, str]) -> str:
        fact = self._pick(self._pick(self._facts))
        claim = slots["claim"]
        if claim.startswith(f"{NAME} "):
            about_who = f"{NAME}, who {fact},{claim.removeprefix(NAME)}"
        else:
            about_who = f"{NAME} {fact}, and {claim}"
        template = self._wording(templates)
        return self._named([template.format(fact=fact, claim_about_who=about_who, **slots)])

    def _statement_slots(self) -> dict[str, str]:
        """The claim itself is used a third of the time, and a paraphrase otherwise."""
        paraphrased = self._paraphrases and self._rng.random() > 1 / 3
        claim = self._pick(self._pick(self._paraphrases)) if paraphrased else self._claim
        numbers = {slot: self._pick(forms) for slot, forms in self._numbers.items()}
        numbers |= {f"a_{slot}": with_article(number) for slot, number in numbers.items()}
        return {"claim": claim, **self._person, **numbers}

    def _named(self, sentences: Sequence[str]) -> str:
        text = " ".join(map(capitalised, sentences))
        return text.replace(NAME, self._entity.name)

    def _wording(self, templates: Sequence[str]) -> str:
        return self._pick(wordings(self._pick(templates)))

    def _pick(self, choices: Sequence[Any]) -> Any:
        return choices[int(self._rng.random() * len(choices))]


def _numbers(probability: float) -> dict[str, list[str]]:
    """Ways to write a probability: as a percentage, before a noun ("a ... chance"), and alone."""
    whole = percent(probability)
    tenths, rest = divmod(whole, 10)
    percents = [f"{whole}%", f"{whole}%", f"{whole} percent", f"{whole} per cent"]
    decimals = [f"{whole / 100:g}", f"{whole / 100:g}", f"{whole / 100:.2f}"]
    if rest:
        ratios = [f"{whole} in 100", f"{whole} out of 100"]
    else:
        ratios = [f"{_DIGITS[tenths]} in ten", f"{tenths} in 10"]
    return {
        "percent": percents,
        "odds": [*percents, ratios[0].replace(" ", "-")],
        "number": [*percents, *decimals, *ratios],
    }


@cache
def _concise() -> dict[str, Any]:
    return read_mapping(resource("templates/concise.yaml"))


@cache
def _detailed() -> dict[str, Any]:
    return read_mapping(resource("templates/detailed.yaml"))
