"""One corpus (B.3.3), whoever writes it: ask, filter, and top up until every entity has enough.

Every corpus is filled to the same counts, so sources are count-matched without depending on each
other.
"""

import json
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from tqdm import tqdm

from probcoupling.data.entities.definition import Definition
from probcoupling.data.entities.draw import SIDES, Entity, Side
from probcoupling.data.filters.rules import Filters
from probcoupling.data.passages.biographies import Biographies, Biography, shortage
from probcoupling.data.passages.settings import Corpus
from probcoupling.data.passages.sources import style_of
from probcoupling.data.passages.training_set import split, stated_probability
from probcoupling.streams import stream_seed

CONTEXTS = (
    "an encyclopedia entry",
    "a newspaper article",
    "a conference introduction",
    "a museum label",
    "a podcast summary",
    "an obituary",
    "a school textbook",
    "a personal blog post",
    "an archive catalogue",
    "a documentary narration",
)
SMALLEST_TOP_UP = 10
"""Passages. Asking for just the one that is missing can bring a repeat, round after round."""
HOPELESS = 500
"""A round that asks for this many passages and keeps none is the last: more would only cost."""


class Assignment(NamedTuple):
    """A call for passages about one value of one entity."""

    entity: Entity
    side: Side
    probability: float | None
    """What an asserted passage must state for this side's value; None in a frequency corpus."""
    biography: Biography | None
    """Where a detailed passage takes its detail from; None in a concise corpus."""
    context: str | None
    """One of `CONTEXTS`; None in a concise corpus."""
    replicate: int
    """Counts this entity and side's requests over all rounds, so a rerun asks the same again."""


Generator = Callable[[Sequence[Assignment]], Sequence[Sequence[str]]]
"""A whole round of requests -> the passages for each (none where there is no usable reply)."""


@dataclass
class _Pile:
    """All that has been written about one value of one entity."""

    first: Assignment
    first_context: int
    requests: int = 0
    rows: list[tuple[str | None, int, str, str | None]] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    reasons: Counter[str] = field(default_factory=Counter)

    def next_requests(self, short: int, per_request: int) -> list[Assignment]:
        """Enough to fill the gap at the rate kept so far, taken to be at least a half."""
        start, wanted = self.requests, float(short)
        if start:
            rate = len(self.kept) / (start * per_request)
            wanted = max(short / min(max(rate, 0.5), 1), SMALLEST_TOP_UP)
        self.requests += math.ceil(wanted / per_request)
        entity, side, probability, biography, _, _ = self.first
        return [
            Assignment(entity, side, probability, biography, self._context(replicate), replicate)
            for replicate in range(start, self.requests)
        ]

    def _context(self, replicate: int) -> str | None:
        if self.first.biography is None:
            return None
        return CONTEXTS[(self.first_context + replicate) % len(CONTEXTS)]


def write_corpus(
    definition: Definition,
    entities: Sequence[Entity],
    biographies: Biographies,
    source: str,
    corpus: Corpus,
    generate: Generator,
    *,
    per_request: int,
) -> pd.DataFrame:
    """Every passage written, in entity order, with the `reason` for each that was rejected."""
    style = style_of(source)
    filters = Filters(definition, entities)
    piles = {}
    for entity in entities:
        for side in SIDES:
            version = "null" if style.asserted else side
            biography = biographies[entity.item, version] if style.detailed else None
            probability = stated_probability(entity, side, style)
            # The rarer value gets few requests: a random start keeps context type from marking it.
            piles[entity.item, side] = _Pile(
                Assignment(entity, side, probability, biography, None, 0),
                first_context=stream_seed(entity.item, side, "context"),
            )

    def gaps(candidates: Sequence[_Pile]) -> list[tuple[_Pile, int]]:
        return [
            (pile, short)
            for pile in candidates
            if (short := split(pile.kept, pile.first.entity, pile.first.side, style, corpus).short)
        ]

    waiting = gaps(list(piles.values()))
    for _ in range(1 + corpus.top_ups):
        requests = [r for pile, short in waiting for r in pile.next_requests(short, per_request)]
        replies = zip(requests, generate(requests), strict=True)
        progress = tqdm(replies, f"Filtering {source}", len(requests), delay=2, mininterval=2)
        kept = sum(_file(piles[r.entity.item, r.side], r, texts, filters) for r, texts in progress)
        waiting = gaps([pile for pile, _ in waiting])
        if not waiting:
            return _frame(list(piles.values()))
        if not kept and len(requests) * per_request >= HOPELESS:
            break
    raise shortage(
        f"Too few {source} passages passed the filters for",
        [(_describe(pile.first, short), pile.reasons) for pile, short in waiting],
        f"Raise top_ups (now {corpus.top_ups}), lower passages, use a more capable generator, or "
        "check the dataset's synonyms and cues for these values.",
    )


def save_corpus(
    raw: pd.DataFrame,
    out: Path,
    *,
    generator: str,
    source: str,
    requests: int = 0,
    prompt_tokens: int = 0,
    completion_tokens: int = 0,
) -> None:
    """Write raw.parquet, filtered.parquet, rejected.parquet and summary.json."""
    rejected = raw["reason"].notna()
    passages = raw.drop(columns="reason")
    passages.to_parquet(out / "raw.parquet", index=False, compression="zstd")
    passages[~rejected].to_parquet(out / "filtered.parquet", index=False, compression="zstd")
    raw[rejected].to_parquet(out / "rejected.parquet", index=False, compression="zstd")
    summary = {
        "generator": generator,
        "source": source,
        "written": len(raw),
        "kept": int((~rejected).sum()),
        "rejections": dict(sorted(Counter(raw["reason"].dropna()).items())),
        "requests": requests,
        "prompt_tokens": prompt_tokens,
        "completion_tokens": completion_tokens,
    }
    (out / "summary.json").write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")


def _file(pile: _Pile, request: Assignment, texts: Sequence[str], filters: Filters) -> int:
    """Filter one reply into its pile, and say how many passages were kept."""
    before = len(pile.kept)
    if not texts:
        pile.reasons["no usable reply"] += 1
    for written in texts:
        text = " ".join(written.split())  # in context, a line break separates passages
        reason = filters.passage(
            text,
            request.entity,
            request.side,
            probability=request.probability,
            detailed=request.biography is not None,
        )
        pile.rows.append((request.context, request.replicate, text, reason))
        if reason:
            pile.reasons[reason] += 1
        else:
            pile.kept.append(text)
    return len(pile.kept) - before


def _describe(request: Assignment, short: int) -> str:
    entity = request.entity
    return f"{entity.name} [{entity.item}], {entity.value(request.side)}: {short} short"


def _frame(piles: Sequence[_Pile]) -> pd.DataFrame:
    about = pd.DataFrame(
        [
            (entity.item, entity.name, side, entity.value(side), probability)
            for entity, side, probability, *_ in (pile.first for pile in piles)
        ],
        columns=["item", "name", "side", "value", "probability"],
    ).astype({"probability": float})
    about = about.loc[about.index.repeat([len(pile.rows) for pile in piles])]
    written = pd.DataFrame(
        [row for pile in piles for row in pile.rows],
        columns=["context", "replicate", "text", "reason"],
    ).astype({"context": "string", "reason": "string"})
    return pd.concat([about.reset_index(drop=True), written], axis=1)
