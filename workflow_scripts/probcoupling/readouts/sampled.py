"""The scorer that lets a model write: it counts the letters and parses the numbers in its replies.

The replies come from `local_sampler.py` or from `hosted.py`.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean
from typing import Protocol

import pandas as pd

from probcoupling.readouts import protocol
from probcoupling.readouts.prompts import Prompt, shown_options
from probcoupling.readouts.protocol import Probe, Query, Row
from probcoupling.readouts.scale import Scale
from probcoupling.readouts.settings import Readout, Sampling

ITEMS_AT_ONCE = 100
"""Bounds the requests held in memory, and the work that a killed local job loses."""


class Sample(Protocol):
    """One reply, which knows how it is to be read."""

    @property
    def text(self) -> str: ...

    @property
    def cut(self) -> bool:
        """Whether it was ended early, as by the token limit."""

    def letter(self, shown_a: str, shown_b: str) -> str | None: ...

    def confidence(self, scale: Scale) -> float | None: ...


class Sampler(Protocol):
    def show(self, prompts: Sequence[Prompt]) -> list[str]:
        """Exactly what the model is given for each prompt."""

    def sample(
        self, prompts: Sequence[Prompt], count: int, stream: str
    ) -> Sequence[Sequence[Sample]]:
        """`count` independent replies to each prompt. Another `stream` gives other replies."""


def in_chunks(items: Sequence[list[Probe]]) -> list[list[Probe]]:
    return [
        [probe for item in items[start : start + ITEMS_AT_ONCE] for probe in item]
        for start in range(0, len(items), ITEMS_AT_ONCE)
    ]


def stream_name(seed: int, kind: str) -> str:
    """What the replies to one kind of query are drawn from, and stored under."""
    return f"{seed}/sampled-{kind}"


@dataclass(frozen=True)
class SampledScorer:
    sampler: Sampler
    sampling: Sampling
    seed: int

    def ask(self, chunk: Sequence[Probe], readout: Readout) -> pd.DataFrame:
        """The letters of `chunk`, its confidences, then the rest. No completion is sampled."""
        score = partial(self.score, scale=readout.texts.scale)
        rows = protocol.ask(chunk, score, replace(readout, completion=False))
        places = rows["kind"].map({"letter": 0, "confidence": 1}).fillna(2).to_numpy()
        rows["kind"] = "sampled-" + rows["kind"]
        return rows.iloc[places.argsort(kind="stable")].reset_index(drop=True)

    def score(self, queries: Sequence[Query], scale: Scale = ()) -> list[Row]:
        rows: list[Row] = [{}] * len(queries)
        for kind in dict.fromkeys(query.kind for query in queries):
            places = [place for place, query in enumerate(queries) if query.kind == kind]
            prompts = [queries[place].prompt for place in places]
            sampling = self.sampling
            count = sampling.confidence_samples if kind == "confidence" else sampling.samples
            replies = self.sampler.sample(prompts, count, stream_name(self.seed, kind))
            for place, text, own in zip(places, self.sampler.show(prompts), replies, strict=True):
                rows[place] = _row(queries[place], text, own, scale)
        return rows


def _row(query: Query, prompt: str, samples: Sequence[Sample], scale: Scale) -> Row:
    """Shares are of all replies, so the unparsed ones show as missing mass, as with logits."""
    if query.kind == "confidence":
        numbers = [number for sample in samples if (number := sample.confidence(scale)) is not None]
        unparsed = len(samples) - len(numbers)
        read = {"stated": fmean(numbers) if numbers else math.nan}
    else:
        options = shown_options(query.probe.option_a, query.probe.option_b, query.order)
        letters = [sample.letter(*options) for sample in samples]
        unparsed = letters.count(None)
        read = {"p_a": letters.count("A") / len(samples), "p_b": letters.count("B") / len(samples)}
    return {
        "prompt": prompt,
        "samples": len(samples),
        "unparsed": unparsed,
        "cut_off": sum(sample.cut for sample in samples),
        "replies": [sample.text for sample in samples],
        **read,
    }


def describe_unparsed(frames: Sequence[pd.DataFrame]) -> str:
    """A line per kind of prompt, for the job's log."""
    columns = ["kind", "samples", "unparsed", "cut_off"]
    totals = pd.concat(frame[columns] for frame in frames).groupby("kind", sort=False).sum()
    return "\n".join(
        f"{kind}: {unparsed:,} of {samples:,} replies unparsed; {cut:,} were ended early"
        for kind, samples, unparsed, cut in totals.itertuples()
    )
