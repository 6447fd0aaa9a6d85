"""Section B.4's two readouts from sampled replies instead of logits."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import pandas as pd

from probcoupling.readouts.prompts import LETTERS, ORDERS, Prompt, confidence_prompt, letter_prompt
from probcoupling.readouts.sampled.parsing import match_answer, parse_confidence
from probcoupling.readouts.sampled.samples import Sample, Sampler
from probcoupling.readouts.settings import Sampling

_CARRIED = ("item", "attribute", "wording", "relevant", "target", "q", "realised", "pi")

_Row = dict[Any, Any]


def sample_readouts(
    probes: pd.DataFrame, sampler: Sampler, sampling: Sampling, *, wordings: int, seed: int
) -> pd.DataFrame:
    """Rows of `readouts.parquet`, for probes with a `context` and perhaps a `redrawn` one."""
    asked = [{**probe, "order": order} for probe in probes.to_dict("records") for order in ORDERS]
    rows = _letters(asked, "sampled-letter", sampler, sampling.samples, seed)
    requests = [
        {**probe, "answer": answer, "wording": wording}
        for probe, answers in _answers_to_insert(asked, pd.DataFrame(rows))
        for answer in answers
        for wording in range(wordings)
    ]
    rows += _confidences(requests, sampler, sampling.confidence_samples, seed)
    if "redrawn" in probes:
        again = [{**probe, "context": probe["redrawn"]} for probe in asked if probe["relevant"]]
        rows += _letters(again, "sampled-letter-redrawn", sampler, sampling.samples, seed)
    return pd.DataFrame(rows)


def _choice(probe: _Row) -> Prompt:
    return letter_prompt(
        probe["question"], probe["option_a"], probe["option_b"], probe["order"], probe["context"]
    )


def _letters(
    probes: Sequence[_Row], kind: str, sampler: Sampler, count: int, seed: int
) -> list[_Row]:
    """Shares are of all replies, so the unparsed ones show as missing mass, as with logits."""
    prompts = [_choice(probe) for probe in probes]
    replies = sampler.sample(prompts, count, f"{seed}/{kind}")
    rows = []
    for probe, prompt, samples in zip(probes, sampler.show(prompts), replies, strict=True):
        a, b = probe["option_a"], probe["option_b"]
        first, second = (b, a) if probe["order"] else (a, b)
        letters = [match_answer(s.text, first, second, cut=s.cut) for s in samples]
        shares = {"p_a": letters.count("A") / count, "p_b": letters.count("B") / count}
        rows.append(_row(probe, kind, prompt, samples, letters.count(None)) | shares)
    return rows


def _answers_to_insert(
    probes: Sequence[_Row], letters: pd.DataFrame
) -> list[tuple[_Row, tuple[str, ...]]]:
    """Both letters on the relevant attribute; elsewhere the more frequent in that order."""
    share_a = letters.p_a / (letters.p_a + letters.p_b)
    share_a = share_a.groupby([letters.item, letters.attribute, letters.order]).transform("mean")
    return [
        (probe, LETTERS if probe["relevant"] else ("B",) if share < 0.5 else ("A",))
        for probe, share in zip(probes, share_a, strict=True)
        if probe["wording"] == 0
    ]


def _confidences(requests: Sequence[_Row], sampler: Sampler, count: int, seed: int) -> list[_Row]:
    kind = "sampled-confidence"
    prompts = [confidence_prompt(_choice(r), r["answer"], r["wording"]) for r in requests]
    replies = sampler.sample(prompts, count, f"{seed}/{kind}")
    rows = []
    for request, prompt, samples in zip(requests, sampler.show(prompts), replies, strict=True):
        parsed = [c for s in samples if (c := parse_confidence(s.text, cut=s.cut)) is not None]
        said = {"answer": request["answer"], "stated": fmean(parsed) if parsed else math.nan}
        rows.append(_row(request, kind, prompt, samples, count - len(parsed)) | said)
    return rows


def _row(probe: _Row, kind: str, prompt: str, samples: Sequence[Sample], unparsed: int) -> _Row:
    return {
        **{column: probe[column] for column in (*_CARRIED, "order")},
        "kind": kind,
        "prompt": prompt,
        "samples": len(samples),
        "unparsed": unparsed,
        "cut_off": sum(sample.cut for sample in samples),
        "replies": [sample.text for sample in samples],
    }


def describe_unparsed(frames: Sequence[pd.DataFrame]) -> str:
    """A line per kind of prompt, for the job's log."""
    columns = ["kind", "samples", "unparsed", "cut_off"]
    totals = pd.concat(frame[columns] for frame in frames).groupby("kind", sort=False).sum()
    return "\n".join(
        f"{kind}: {unparsed:,} of {samples:,} replies unparsed; {cut:,} reached the token limit"
        for kind, samples, unparsed, cut in totals.itertuples()
    )
