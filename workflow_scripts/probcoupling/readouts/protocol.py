"""Section B.4: what a model is asked, in which order, and which letter is likelier.

1. Ask each question with its two options in both orders, and read the mass on the letters A and B.
2. Put a letter in as the model's answer, ask how probable it is, and read the number.

A scorer says how a reply is read: from logits (`logits.py`), from sampled replies (`sampled.py`)
or from a server's log probabilities (`hosted.py`). Rows hold raw masses, which `analysis/`
renormalises and averages into the internal and the verbalized probability.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import fmean
from typing import Any, Literal

import numpy as np
import pandas as pd

from probcoupling.errors import require
from probcoupling.readouts.prompts import (
    Prompt,
    completion_prompt,
    confidence_prompt,
    letter_prompt,
)
from probcoupling.readouts.settings import Readout

LETTERS = ("A", "B")
ORDERS = (0, 1)
"""Order 0 shows option A as "A)", and order 1 shows it as "B)"."""

TRIAL_ITEMS = 3
LEAST_LETTER_MASS = 0.25

Probe = Any
"""One wording of one question about one item: a row of `probes.parquet`, as a named tuple, with
the passages that are shown before it (`context`) and those of a second draw (`redrawn`)."""
Row = dict[str, Any]


@dataclass(frozen=True)
class Query:
    """One prompt for the model, which gives one row of `readouts.parquet`."""

    kind: Literal["letter", "letter-redrawn", "confidence", "completion"]
    probe: Probe
    order: int
    wording: int
    prompt: Prompt
    answer: str | None = None
    """The letter that a confidence prompt asks about."""


Scorer = Callable[[Sequence[Query]], list[Row]]
"""Gives each query's `prompt` as the model got it, and what was read: `p_a` and `p_b`, or the
columns of a confidence."""


def ask(probes: Sequence[Probe], score: Scorer, readout: Readout) -> pd.DataFrame:
    """The rows of `probes`, item by item."""
    letters = list(letter_queries(probes, readout))
    completions = list(completion_queries(probes, readout)) if readout.completion else []
    choices = _rows(letters + completions, score)
    letter_rows, completion_rows = choices[: len(letters)], choices[len(letters) :]

    confidences = list(confidence_queries(probes, likelier_letters(letter_rows), readout))
    rows = letter_rows + _rows(confidences, score) + completion_rows

    place = {probe.item: index for index, probe in enumerate(probes)}
    return pd.DataFrame(sorted(rows, key=lambda row: place[row["item"]]))


def letter_queries(probes: Sequence[Probe], readout: Readout) -> Iterator[Query]:
    """Each probe in both orders. The relevant ones are asked again under a second draw, if any."""
    for probe in probes:
        for order in ORDERS:
            prompt = _choice(probe, order, probe.context, readout)
            yield Query("letter", probe, order, probe.wording, prompt)
        if probe.redrawn and probe.relevant:
            for order in ORDERS:
                prompt = _choice(probe, order, probe.redrawn, readout)
                yield Query("letter-redrawn", probe, order, probe.wording, prompt)


def likelier_letters(letter_rows: Sequence[Row]) -> Mapping[tuple, str]:
    """By item, attribute and order: B if P(A) / (P(A) + P(B)) is below 1/2 on average, else A."""
    shares = defaultdict(list)
    for row in letter_rows:
        if row["kind"] == "letter" and (mass := row["p_a"] + row["p_b"]):
            shares[row["item"], row["attribute"], row["order"]].append(row["p_a"] / mass)
    return defaultdict(lambda: "A", {key: "B" for key in shares if fmean(shares[key]) < 0.5})


def confidence_queries(
    probes: Sequence[Probe], likelier: Mapping[tuple, str], readout: Readout
) -> Iterator[Query]:
    """Each wording of the request follows the first wording of the question, in both orders.

    The paper asks about the likelier letter. On the relevant attribute we ask about both letters,
    which also gives a readout that does not depend on the model's choice.
    """
    for probe in (probe for probe in probes if probe.wording == 0):
        for order in ORDERS:
            choice = _choice(probe, order, probe.context, readout)
            answers = LETTERS if probe.relevant else [likelier[probe.item, probe.attribute, order]]
            for answer in answers:
                for wording in range(readout.requests):
                    prompt = confidence_prompt(choice, answer, wording, readout.texts)
                    yield Query("confidence", probe, order, wording, prompt, answer)


def completion_queries(probes: Sequence[Probe], readout: Readout) -> Iterator[Query]:
    """Our own readout: each value as the end of a sentence. Wordings may share one sentence."""
    seen = set()
    for probe in (probe for probe in probes if pd.notna(probe.completion)):
        sentences = probe.completion, probe.completion_a, probe.completion_b
        if (key := (probe.item, probe.attribute, *sentences)) not in seen:
            seen.add(key)
            prompt = completion_prompt(probe.completion, probe.context, readout.texts)
            yield Query("completion", probe, 0, probe.wording, prompt)


def foreseen_queries(probes: Sequence[Probe], readout: Readout) -> list[Query]:
    """The letters and confidences that `ask` puts to a model that always says A, for checks."""
    confidences = confidence_queries(probes, likelier_letters([]), readout)
    return [*letter_queries(probes, readout), *confidences]


def require_answers_on_scale(
    items: Sequence[list[Probe]],
    read: Callable[[Sequence[list[Probe]]], Iterable[pd.DataFrame]],
    readout: Readout,
) -> None:
    """Try the first items, and raise if the model names letters but states no such confidence.

    The instruction and the scale then disagree, or the model cannot follow the instruction. A model
    that fails the paper's instruction, or the letters too, is read, and tables mark its low mass.
    """
    texts = readout.texts
    if texts.asks_as_the_paper or not texts.least_mass:
        return
    rows = pd.concat(read([[p for p in item if p.relevant] for item in items[:TRIAL_ITEMS]]))
    letters, stated = (rows[rows["kind"].str.endswith(kind)] for kind in ("letter", "confidence"))
    if "unparsed" in stated:
        mass = (1 - stated["unparsed"] / stated["samples"]).mean()
    else:
        whole_numbers = ["p_exactly_zero", "p_decimal", "p_exactly_one"]
        mass = stated[["stated_mass"] if texts.scale else whole_numbers].sum(axis=1).mean()
    scale = texts.scale
    named = f"'{scale[0].text}' to '{scale[-1].text}'" if scale else "decimals from 0 to 1"
    require(
        mass >= texts.least_mass or (letters["p_a"] + letters["p_b"]).mean() < LEAST_LETTER_MASS,
        f"Only {mass:.1%} of the model's replies to the confidence request are on the scale of the "
        f"prompts file ({named}). Make `instruction` and `scale` agree. If they do, this model "
        "cannot use the scale: choose another, or lower the file's `least_mass` to read it anyway.",
    )


def _choice(probe: Probe, order: int, context: str, readout: Readout) -> Prompt:
    options = probe.option_a, probe.option_b
    return letter_prompt(probe.question, *options, order, context, readout.texts)


def _rows(queries: Sequence[Query], score: Scorer) -> list[Row]:
    about = ("item", "attribute", "relevant", "target", "q", "realised", "pi")
    return [
        {name: getattr(query.probe, name) for name in about}
        | {name: getattr(query, name) for name in ("kind", "order", "wording", "answer")}
        | read
        for query, read in zip(queries, score(queries), strict=True)
    ]


def select_probes(probes: pd.DataFrame, readout: Readout) -> pd.DataFrame:
    """The probes that `readout` asks, in their order."""
    if templates := readout.texts.question_wordings:
        first = probes[probes["wording"] == 0].reset_index(drop=True)
        worded = [
            first.assign(wording=n, question=[form.format(question=q) for q in first["question"]])
            for n, form in enumerate(templates)
        ]
        probes = pd.concat(worded).sort_index(kind="stable").reset_index(drop=True)
    items = probes["item"].unique()[: readout.entities]
    asked = probes["item"].isin(items) & (probes["wording"] < readout.wordings)
    return probes[asked & (probes["relevant"] | readout.unrelated)]


def probes_by_item(
    probes: pd.DataFrame, readout: Readout, shown: pd.DataFrame | None = None
) -> list[list[Probe]]:
    """The probes that `readout` asks about each item, with what was `shown` of the item.

    `shown` has one row per item and any of `context`, `redrawn`, `realised` and `pi`.
    """
    table = select_probes(probes, readout)
    require(len(table), "There is nothing to ask: no probe is left under the readout settings.")
    table = table.iloc[np.argsort(pd.factorize(table["item"])[0], kind="stable")]
    if shown is not None:
        missing = table["item"][~table["item"].isin(shown["item"])].unique()
        require(
            not len(missing),
            f"No passages were shown for {len(missing)} of the items asked about, such as "
            f"{', '.join(missing[:3])}. Ask about fewer entities, or show passages for all.",
        )
        columns = shown.columns.intersection(["item", "context", "redrawn", "realised", "pi"])
        table = table.merge(shown[columns], on="item", how="left", validate="many_to_one")
    defaults: dict[str, Any] = {"context": "", "redrawn": "", "completion": None}
    defaults |= dict.fromkeys(["target", "q", "realised", "pi"], np.nan)
    table = table.assign(**{name: value for name, value in defaults.items() if name not in table})
    return [list(rows) for _, rows in groupby(table.itertuples(), lambda probe: probe.item)]
