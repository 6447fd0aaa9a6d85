"""One corpus of passages (B.3.3): ask a generator, filter, and top up until there are enough.

Every corpus is filled to the same counts, so sources have equal sizes without depending on each
other.
"""

import json
import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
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
"""The fewest passages that a top-up asks for. A single one could be a repeat in every round."""
HOPELESS_ROUND = 500
"""The job stops after a round that asks for this many passages and keeps none."""


class Assignment(NamedTuple):
    """What a generator is asked to write: passages about one value of one entity."""

    entity: Entity
    side: Side
    probability: float | None
    """What an asserted passage must state for this side's value; None in a frequency corpus."""
    biography: Biography | None
    """Where a detailed passage takes its detail from; None in a concise corpus."""
    context: str | None
    """One of `CONTEXTS`; None in a concise corpus."""
    replicate: int
    """Numbers this entity and side's assignments over all rounds, so a rerun asks the same."""


Written = tuple[str | None, int, str, str | None]
"""A passage's context, replicate and text, and the reason if it was rejected."""
Generator = Callable[[Sequence[Assignment]], Sequence[Sequence[str]]]
"""Given a round of assignments, it returns the passages for each, or none if it failed."""


@dataclass
class _Pile:
    """All that has been written about one value of one entity."""

    first: Assignment
    first_context: int
    assignments: int = 0
    rows: list[Written] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    reasons: Counter[str] = field(default_factory=Counter)

    def next_assignments(self, short: int, per_request: int) -> list[Assignment]:
        """Enough to bring `short` more passages at the rate kept so far, or at least at half."""
        start, wanted = self.assignments, float(short)
        if start:
            rate = len(self.kept) / (start * per_request)
            wanted = max(short / min(max(rate, 0.5), 1), SMALLEST_TOP_UP)
        self.assignments += math.ceil(wanted / per_request)
        entity, side, probability, biography, _, _ = self.first
        return [
            Assignment(entity, side, probability, biography, self._context(replicate), replicate)
            for replicate in range(start, self.assignments)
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
            # The rarer value gets few assignments. If all started with the same kind of context,
            # that kind would give the rarer value away.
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
        assignments = [
            each for pile, short in waiting for each in pile.next_assignments(short, per_request)
        ]
        replies = zip(assignments, generate(assignments), strict=True)
        progress = tqdm(replies, f"Filtering {source}", len(assignments), delay=2, mininterval=2)
        kept = sum(
            _filter_into(piles[a.entity.item, a.side], a, texts, filters) for a, texts in progress
        )
        waiting = gaps([pile for pile, _ in waiting])
        if not waiting:
            return corpus_frame(
                (pile.first.entity, pile.first.side, pile.first.probability, pile.rows)
                for pile in piles.values()
            )
        if not kept and len(assignments) * per_request >= HOPELESS_ROUND:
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


def _filter_into(
    pile: _Pile, assignment: Assignment, texts: Sequence[str], filters: Filters
) -> int:
    """Add the passages to their pile with the filters' verdicts, and count those that are kept."""
    before = len(pile.kept)
    if not texts:
        pile.reasons["no usable reply"] += 1
    for written in texts:
        text = " ".join(written.split())  # in context, a line break separates passages
        reason = filters.passage(
            text,
            assignment.entity,
            assignment.side,
            probability=assignment.probability,
            detailed=assignment.biography is not None,
        )
        pile.rows.append((assignment.context, assignment.replicate, text, reason))
        if reason:
            pile.reasons[reason] += 1
        else:
            pile.kept.append(text)
    return len(pile.kept) - before


def _describe(assignment: Assignment, short: int) -> str:
    entity = assignment.entity
    return f"{entity.name} [{entity.item}], {entity.value(assignment.side)}: {short} short"


def corpus_frame(
    piles: Iterable[tuple[Entity, Side, float | None, Sequence[Written]]],
) -> pd.DataFrame:
    """A row for each passage, given those about each value and the probability that they state."""
    about = ["item", "name", "side", "value", "probability"]
    return pd.DataFrame(
        [
            (entity.item, entity.name, side, entity.value(side), probability, *row)
            for entity, side, probability, rows in piles
            for row in rows
        ],
        columns=[*about, "context", "replicate", "text", "reason"],
    ).astype({"probability": float, "context": "string", "reason": "string"})
