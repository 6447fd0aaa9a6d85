"""The way from any run to its prompts: the first of each kind, and a link to all of them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from markupsafe import escape
from tqdm import tqdm

from probcoupling.analysis.runs import KEYS, Run
from probcoupling.report.tables import estimate

FIRST_ROWS = 128
"""More than all the prompts of one entity."""
PROMPT_BYTES = 6_000_000
"""What the prompts of all runs may add to the page."""
SHORTEST = 200
"""Characters of a prompt that are shown however many runs there are."""
HEADLINES = {"ccc_internal_target": "internal", "ccc_verbalized_target": "verbalized"}


@dataclass(frozen=True)
class ShownPrompt:
    kind: str
    start: str
    left_out: int = 0
    """Characters missing from the middle, where the passages are."""
    end: str = ""


@dataclass(frozen=True)
class ListedRun:
    key: str
    headline: str
    prompts: list[ShownPrompt]


def entries(
    runs: Sequence[Run], inputs: Mapping[str, Path], alignment: pd.DataFrame | None
) -> dict[str, list[ListedRun]]:
    """The runs by model, smallest model first."""
    prompts = {
        run.key: _first_prompts(inputs.get(f"readouts:{run.key}"))
        for run in tqdm(runs, "prompts", delay=5)
    }
    longest = _longest_that_fits(text for own in prompts.values() for text in own.values())
    headlines = {} if alignment is None else _headlines(alignment)
    by_model: dict[str, list[ListedRun]] = {}
    for run in sorted(runs, key=lambda run: (run.size <= 0, run.size, run.model, run.key)):
        shown = [_cut(kind, text, longest) for kind, text in prompts[run.key].items()]
        by_model.setdefault(run.model, []).append(
            ListedRun(run.key, headlines.get(run.key, ""), shown)
        )
    return by_model


def first_rows(path: Path, columns: Sequence[str]) -> list[dict[str, Any]]:
    """The start of a parquet file. A paper-sized study has too many to read whole."""
    # Without a buffer size, pyarrow reads a whole row group to return its first rows.
    with pq.ParquetFile(path, buffer_size=2**16, pre_buffer=False) as file:
        batch = next(file.iter_batches(FIRST_ROWS, columns=columns, use_threads=False), None)
        return [] if batch is None else batch.to_pylist()


def _first_prompts(path: Path | None) -> dict[str, str]:
    first: dict[str, str] = {}
    for row in first_rows(path, ["kind", "prompt"]) if path else []:
        first.setdefault(row["kind"], row["prompt"])
    return first


def _longest_that_fits(prompts: Iterable[str]) -> int:
    """The length to cut prompts to. Short ones stay whole, and so do all in a small study."""
    sizes = [(len(text), len(escape(text).encode())) for text in prompts if text]
    lengths, written = np.array(sizes, dtype=int).reshape(-1, 2).T
    longest = int(lengths.max(initial=SHORTEST))
    while longest > SHORTEST and written @ np.minimum(1, longest / lengths) > PROMPT_BYTES:
        longest = max(SHORTEST, longest * 9 // 10)
    return longest


def _cut(kind: str, text: str, longest: int) -> ShownPrompt:
    """The question and the prefilled answer are at the end, so most of what stays is the end."""
    if len(text) <= longest:
        return ShownPrompt(kind, text)
    start = longest // 3
    return ShownPrompt(kind, text[:start], len(text) - longest, text[start - longest :])


def _headlines(alignment: pd.DataFrame) -> dict[str, str]:
    return {
        "/".join(str(row[key]) for key in KEYS): f"n = {row['n']}; CCC with the target: "
        + ", ".join(f"{name} {estimate(row[column])}" for column, name in HEADLINES.items())
        + "; low mass" * bool(row["low_mass"])
        for row in alignment.to_dict("records")
    }
