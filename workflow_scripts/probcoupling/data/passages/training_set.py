"""The passages that one source shows to a model: exact frequencies, equal counts, and the split."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from probcoupling.data.entities.entity import SIDES, Entity, Side
from probcoupling.data.passages.rounding import round_at_random
from probcoupling.data.passages.settings import Corpus
from probcoupling.data.passages.sources import CONFLICTING, asserted_share, corpora_of, style_of
from probcoupling.data.passages.split import Split, split, stated_probability, tenths
from probcoupling.errors import require
from probcoupling.streams import stream

COLUMNS = ["item", "split", "text", "side", "asserted", "stated", "context"]


def training_set(
    entities: Sequence[Entity], corpora: Mapping[str, pd.DataFrame], source: str, corpus: Corpus
) -> pd.DataFrame:
    """`corpora` holds the filtered passages of each of `corpora_of(source)`.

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
                about_a = round_at_random(count * tenths(entity, "a", style_of(name)), 10, rng)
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
    asserted = round_at_random(size * round(pi * 100), 100, rng)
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
