"""How many passages an entity needs about each value, and which of them are held out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from probcoupling.data.entities.entity import Entity, Side
from probcoupling.data.passages.settings import Corpus
from probcoupling.data.passages.sources import Style
from probcoupling.streams import stream


@dataclass(frozen=True)
class Split:
    """Positions in one entity's passages about one value, in a seeded random order."""

    train: list[int]
    validation: list[int]
    short: int
    """How many more passages it takes, at the least, to fill both."""


def tenths(entity: Entity, side: Side, style: Style) -> int:
    """Tenths of the entity's passages that are about this side's value. Integers keep it exact."""
    about_a = 5 if style.asserted else round(entity.target * 10)
    return about_a if side == "a" else 10 - about_a


def stated_probability(entity: Entity, side: Side, style: Style) -> float | None:
    """The probability that an asserted passage gives to this side's value."""
    if not style.asserted:
        return None
    of_a = entity.q if style.conflicting else entity.target
    return of_a if side == "a" else round(1 - of_a, 10)


def split(texts: Sequence[str], entity: Entity, side: Side, style: Style, corpus: Corpus) -> Split:
    """Hold out whole texts: an LLM repeats short sentences, and no text may be on both sides.

    Texts are held out in random order, but for those with more copies than there is room for,
    whose spare copies would go to waste.
    """
    share = tenths(entity, side, style)
    training = corpus.training_passages * share // 10
    validation = -(-corpus.validation_passages * share // 10)
    order = stream(corpus.seed, entity.item, side, "split").permutation(len(texts)).tolist()
    copies = Counter(texts[position] for position in order)
    held_out = set()
    room = validation
    for text, count in copies.items():
        if count <= room:
            held_out.add(text)
            room -= count
    if room and len(held_out) < len(copies):
        held_out.add(min((text for text in copies if text not in held_out), key=copies.__getitem__))
    train = [position for position in order if texts[position] not in held_out][:training]
    held = [position for position in order if texts[position] in held_out][:validation]
    return Split(train, held, short=training + validation - len(train) - len(held))
