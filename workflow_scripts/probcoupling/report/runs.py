"""The list of runs, each with its first prompts, and the models that they read."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from markupsafe import escape

from probcoupling.analysis.runs import KEYS, Run, with_varied
from probcoupling.figures.labels import METHODS, SOURCES, varied_lines, varied_of
from probcoupling.report.prompts import FirstItem, ShownPrompt
from probcoupling.report.tables import estimate

PROMPT_BYTES = 6_000_000
"""What the prompts of all runs may add to the page, up to their first prefill."""
SHORTEST = 200
"""Characters of a prompt that are shown however many runs there are."""
HEADLINES = {"ccc_internal_target": "internal", "ccc_verbalized_target": "verbalized"}
ALSO_CALLED = {"lora": "fine-tuning fine-tuned trained", "fft": "fine-tuned trained"}
"""Further words by which the filter finds a method."""


@dataclass(frozen=True)
class ListedRun:
    key: str
    name: str
    words: str
    """What the filter searches."""
    headline: str
    prompts: list[ShownPrompt]


def name_of(run: Run) -> str:
    """All that tells the runs of one model apart."""
    parts = [METHODS.get(run.method, run.method), run.dataset]
    if not run.untouched:
        parts += [SOURCES.get(run.source, run.source), f"seed {run.seed}"]
    return " · ".join([*parts, *varied_lines(run.varied)])


def search_words(key: str) -> str:
    """A run's key, with its method as people call it."""
    methods = [part for part in key.split("/")[3:4] if part in METHODS]
    return " ".join([key, *(f"{METHODS[m]} {ALSO_CALLED.get(m, '')}" for m in methods)])


def by_size(runs: Iterable[Run]) -> list[Run]:
    return sorted(runs, key=lambda run: (run.size <= 0, run.size, run.model, run.key))


def entries(
    runs: Sequence[Run], items: Mapping[Run, FirstItem], alignment: pd.DataFrame | None
) -> dict[str, list[ListedRun]]:
    """The runs by model, smallest model first."""
    prompts = {run: list(item.shown.values()) for run, item in items.items()}
    longest = _longest_that_fits(p.pieces[0][0] for own in prompts.values() for p in own)
    headlines = {} if alignment is None else _headlines(alignment)
    by_model: dict[str, list[ListedRun]] = {}
    for run in by_size(runs):
        name, shown = name_of(run), [prompt.cut(longest) for prompt in prompts.get(run, [])]
        words = search_words(run.key) + f" seed {run.seed}" * (not run.untouched)
        by_model.setdefault(run.model, []).append(
            ListedRun(run.key, name, words, headlines.get(run.key, ""), shown)
        )
    return by_model


def revisions(items: Mapping[Run, FirstItem], names: Mapping[str, str]) -> list[list[str]]:
    """For each model: its two names, and the revisions, precisions and devices of its runs."""
    by_model: dict[str, list[FirstItem]] = {}
    for run in by_size(items):
        by_model.setdefault(run.model, []).append(items[run])
    return [
        [model, names.get(model, model)]
        + [
            ", ".join(sorted({item.provenance.get(key) or "not recorded" for item in own}))
            for key in ("revision", "dtype", "device")
        ]
        for model, own in by_model.items()
    ]


def _longest_that_fits(prompts: Iterable[str]) -> int:
    """The length to cut prompts to. Short ones stay whole, and so do all in a small study."""
    sizes = [(len(text), len(escape(text).encode())) for text in prompts if text]
    lengths, written = np.array(sizes, dtype=int).reshape(-1, 2).T
    longest = int(lengths.max(initial=SHORTEST))
    while longest > SHORTEST and written @ np.minimum(1, longest / lengths) > PROMPT_BYTES:
        longest = max(SHORTEST, longest * 9 // 10)
    return longest


def _headlines(alignment: pd.DataFrame) -> dict[str, str]:
    rows = alignment.assign(varied=varied_of(alignment)).to_dict("records")
    return {
        with_varied("/".join(str(row[key]) for key in KEYS), row["varied"]): (
            f"n = {row['n']}; CCC with the target: "
            + ", ".join(f"{name} {estimate(row[column])}" for column, name in HEADLINES.items())
            + "; low mass" * bool(row["low_mass"])
        )
        for row in rows
    }
