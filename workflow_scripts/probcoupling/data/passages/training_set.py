"""The passages that one source shows to a model: exact frequencies, equal counts, and the split.

This is where an entity's target becomes data (B.3.3): `percent_about` gives the share of passages
about each value, and `stated_probability` the number that an asserted passage must state.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from probcoupling.data.entities.draw import SIDES, Entity, Side
from probcoupling.data.entities.targets import percent
from probcoupling.data.passages.contexts import round_at_random
from probcoupling.data.passages.settings import Corpus
from probcoupling.data.passages.sources import (
    CONFLICTING,
    Style,
    asserted_share,
    corpora_of,
    style_of,
)
from probcoupling.errors import require
from probcoupling.streams import stream

COLUMNS = ["item", "split", "text", "side", "asserted", "stated", "context"]


@dataclass(frozen=True)
class Split:
    """Positions in one entity's passages about one value, in a seeded random order."""

    train: list[int]
    validation: list[int]
    short: int
    """How many more passages it takes, at the least, to fill both."""


def percent_about(entity: Entity, side: Side, style: Style) -> int:
    """The percentage of the entity's passages that are about this side's value."""
    about_a = 50 if style.asserted else percent(entity.target)
    return about_a if side == "a" else 100 - about_a


def stated_probability(entity: Entity, side: Side, style: Style) -> float | None:
    """The probability that an asserted passage gives to this side's value."""
    if not style.asserted:
        return None
    of_a = entity.q if style.conflicting else entity.target
    return of_a if side == "a" else round(1 - of_a, 10)


def split(texts: Sequence[str], entity: Entity, side: Side, style: Style, corpus: Corpus) -> Split:
    """Divide the passages about one value between training and validation.

    Generators repeat short sentences, so all copies of a text go to the same part. Texts are held
    out in random order. One with more copies than there is room for is skipped if possible,
    because its spare copies could be used in neither part.
    """
    training, validation = corpus.needed(percent_about(entity, side, style))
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


def training_set(
    entities: Sequence[Entity], corpora: Mapping[str, pd.DataFrame], source: str, corpus: Corpus
) -> pd.DataFrame:
    """The rows of training_set.parquet, from the filtered passages of `corpora_of(source)`.

    `side` is the option that a passage is about. `stated` is the probability that it implies for
    option A, and NaN in a frequency passage.
    """
    names = corpora_of(source)
    passages = pd.concat([corpora[name].assign(corpus=name) for name in names], ignore_index=True)
    pools = _pools(entities, passages, names, corpus)
    rows: list[int] = []
    splits: list[str] = []
    for entity in entities:
        rng = stream(corpus.seed, entity.item, "training set")
        for part, size in (
            ("train", corpus.training_passages),
            ("validation", corpus.validation_passages),
        ):
            chosen = []
            for name, count in _counts(source, size, rng).items():
                share = percent_about(entity, "a", style_of(name))
                about_a = round_at_random(count * share, 100, rng)
                for side, wanted in zip(SIDES, (about_a, count - about_a), strict=True):
                    chosen += getattr(pools[name, entity.item, side], part)[:wanted]
            rows += rng.permutation(chosen).tolist()
            splits += [part] * len(chosen)
    shown = passages.iloc[rows].reset_index(drop=True)
    of_a = shown["probability"].where(shown["side"] == "a", (1 - shown["probability"]).round(10))
    return shown.assign(split=splits, asserted=of_a.notna(), stated=of_a)[COLUMNS]


def _counts(source: str, size: int, rng: np.random.Generator) -> dict[str, int]:
    """How many of `size` passages come from each corpus."""
    pi = asserted_share(source)
    if not pi:
        return {source: size}
    asserted = round_at_random(size * percent(pi), 100, rng)
    return {"frequency-detailed": size - asserted, CONFLICTING: asserted}


def _pools(
    entities: Sequence[Entity], passages: pd.DataFrame, names: Sequence[str], corpus: Corpus
) -> dict[tuple[str, str, Side], Split]:
    """The rows of `passages` that may train and that may validate, by corpus, item and side.

    Passages are looked up by all that they were written for, so that a corpus kept from another
    run cannot be paired with entities that it is not about.
    """
    keys = passages[["corpus", "item", "name", "side", "value", "probability"]]
    keys = keys.fillna({"probability": 0})
    found = keys.groupby(list(keys.columns), sort=False).indices
    texts = passages["text"].to_numpy()
    pools = {}
    for name in names:
        style = style_of(name)
        for entity in entities:
            for side in SIDES:
                value, stated = entity.value(side), stated_probability(entity, side, style)
                rows = found.get((name, entity.item, entity.name, side, value, stated or 0), [])
                pool = split([texts[row] for row in rows], entity, side, style, corpus)
                require(
                    not pool.short,
                    f"The {name} corpus has {len(rows)} passages about {entity.name} "
                    f"[{entity.item}] and {value!r}, {pool.short} too few for passages="
                    f"{corpus.passages}. It was written for other entities or settings: use those, "
                    "or write it again.",
                )
                pools[name, entity.item, side] = Split(
                    [rows[n] for n in pool.train], [rows[n] for n in pool.validation], short=0
                )
    return pools
