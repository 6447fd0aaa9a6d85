"""Two-option questions, and the files through which they reach the readouts."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from probcoupling.shipped import resource
from probcoupling.streams import stream_seed


@dataclass(frozen=True, kw_only=True)
class Question:
    item: str
    text: Mapping[str, str]
    """What fills the wordings: `question`, or a set's own fields such as `sentence`."""
    option_a: str
    option_b: str
    target: float = math.nan
    """1 if option A is right, 0 if option B is, NaN if that is not known."""


def seeded_sample(
    questions: Sequence[Question], size: int | None, *stream: str | int
) -> list[Question]:
    """Each question draws its own rank, so a smaller sample is a prefix of a larger one."""
    return sorted(questions, key=lambda question: stream_seed(*stream, "rank", question.item))[
        :size
    ]


def count_repeats(questions: Sequence[Question]) -> int:
    """How many questions repeat an earlier one, options included."""
    distinct = {(*q.text.values(), frozenset((q.option_a, q.option_b))) for q in questions}
    return len(questions) - len(distinct)


def question_probes(questions: Sequence[Question], name: str = "question") -> pd.DataFrame:
    """One row per question and wording; `name` selects the wordings."""
    wordings = yaml.safe_load(resource("questions/wordings.yaml").read_text(encoding="utf-8"))
    probes = pd.DataFrame(
        {
            "item": question.item,
            "attribute": "answer",
            "relevant": True,
            "wording": wording,
            "question": template.format_map(question.text),
            "option_a": question.option_a,
            "option_b": question.option_b,
            "target": question.target,
            "q": math.nan,
        }
        for question in questions
        for wording, template in enumerate(wordings.get(name, wordings["question"]))
    )
    for column in ("completion", "completion_a", "completion_b"):
        probes[column] = pd.Series(pd.NA, index=probes.index, dtype="string")
    return probes


def write_questions(
    folder: Path, questions: Sequence[Question], *, name: str, summary: Mapping[str, Any]
) -> None:
    """Write items.parquet, probes.parquet and summary.json."""
    probes = question_probes(questions, name)
    probes.to_parquet(folder / "probes.parquet", index=False)
    items = probes.loc[probes.wording == 0, ["item", "question", "option_a", "option_b", "target"]]
    items.to_parquet(folder / "items.parquet", index=False)
    written = {
        **summary,
        "questions": len(items),
        "answer_a": int((items.target == 1).sum()),
        "answer_b": int((items.target == 0).sum()),
    }
    (folder / "summary.json").write_text(json.dumps(written, indent=2) + "\n", encoding="utf-8")
