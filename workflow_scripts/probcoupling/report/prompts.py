"""A run's prompts about its first item, with our words marked and the model's probabilities."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from probcoupling.analysis.prompt_rows import Prompts, lay_out
from probcoupling.analysis.settings import Rule
from probcoupling.figures.labels import number
from probcoupling.readouts.readout_file import METADATA_KEY

ROWS_AT_ONCE = 128
NOT_WORTH_CUTTING = 150
TITLES = {
    "letter": "The question",
    "confidence": "The request for a confidence",
    "completion": "A sentence to complete",
    "letter-redrawn": "The question after other passages",
}
TURN_ENDS = "\n>]▷"
"""What a chat template ends with. The rest of a prompt is our prefill."""
Piece = tuple[str, str]
"""A text, and its role: "" for the user's words, "prefill", or "cut" for a note on an omission."""


@dataclass(frozen=True)
class ShownPrompt:
    title: str
    pieces: list[Piece]
    read: list[str]
    """What the model gave, in sentences."""

    def cut(self, longest: int) -> "ShownPrompt":
        """Without the middle of its first piece, which is where the passages are."""
        (text, role), *rest = self.pieces
        if len(text) <= longest + NOT_WORTH_CUTTING:
            return self
        start, note = longest // 3, f"[{len(text) - longest:,} characters left out]"
        kept = [(text[:start], role), (note, "cut"), (text[start - longest :], role)]
        return replace(self, pieces=kept + rest)


@dataclass(frozen=True)
class FirstItem:
    laid_out: Prompts
    shown: dict[str, ShownPrompt]
    """The first prompt of each kind."""
    provenance: dict[str, Any]


def first_item(path: Path, rule: Rule) -> FirstItem:
    rows = first_rows(path)
    provenance = json.loads((rows.schema.metadata or {}).get(METADATA_KEY, "{}"))
    laid_out = lay_out(rows, [rule])
    kinds = [kind.removeprefix("sampled-") for kind in rows["kind"].to_pylist()]
    first = {k: rows.slice(kinds.index(k), 1).to_pylist()[0] for k in TITLES if k in kinds}
    shown = {}
    for kind, row in first.items():
        hosted = provenance.get("device") == "hosted"
        pieces = _messages(row["prompt"]) if hosted else _marked(row, first["letter"])
        if kind == "confidence":
            place = (slice(None), row["order"], "AB".index(row["answer"]), row["wording"], 0)
            read = _confidence(row, first["letter"], provenance, *laid_out.confidences[rule][place])
        else:
            read = [_choice(row, kind)]
        shown[kind] = ShownPrompt(TITLES[kind], pieces, read)
    return FirstItem(laid_out, shown, provenance)


def first_rows(path: Path) -> pa.Table:
    """The rows about the first item's own attribute. A large study has too many to read all."""
    kept, item, asked = [], None, False
    # Without a buffer size, pyarrow reads a whole row group to return its first rows.
    with pq.ParquetFile(path, buffer_size=2**16, pre_buffer=False) as file:
        for batch in file.iter_batches(ROWS_AT_ONCE, use_threads=False):
            item = batch["item"][0] if item is None else item
            kept.append(batch.filter(pc.and_(pc.equal(batch["item"], item), batch["relevant"])))
            # Sampled runs give the letters of many items before their confidences.
            asked |= any(kind.endswith("confidence") for kind in kept[-1]["kind"].to_pylist())
            if asked and batch["item"][-1] != item:
                break
        return pa.Table.from_batches(kept, file.schema_arrow)


def percent(share: float | None) -> str:
    """Never 0% or 100% for what is only near them."""
    if share is None or np.isnan(share):
        return "undefined"
    return "under 1%" if 0 < share < 0.005 else "over 99%" if 0.995 <= share < 1 else f"{share:.0%}"


def _split(prompt: str) -> tuple[str, str]:
    start = max(map(prompt.rfind, TURN_ENDS)) + 1
    return prompt[:start], prompt[start:]


def _marked(row: Mapping[str, Any], letter: Mapping[str, Any]) -> list[Piece]:
    """A confidence prompt has two prefills: the whole first reply, and the start of the second."""
    text, prefill = _split(row["prompt"])
    before, reply, after = text.rpartition(f"{_split(letter['prompt'])[1].strip()} {row['answer']}")
    start = [(before, ""), (reply, "prefill")] if row["answer"] and reply else []
    return [*start, (after if start else text, ""), (prefill, "prefill")]


def _messages(prompt: str) -> list[Piece]:
    """A hosted model got messages. We wrote the assistant's turn too."""
    return [
        (f"{turn['role']}: {turn['content']}\n", "prefill" * (turn["role"] == "assistant"))
        for turn in json.loads(prompt)
    ]


def _letters(row: Mapping[str, Any]) -> str:
    return f"A {percent(row['p_a'])} and B {percent(row['p_b'])}"


def _choice(row: Mapping[str, Any], kind: str) -> str:
    if row.get("samples"):
        return f"Of {row['samples']} sampled replies, the model gave {_letters(row)}."
    total = (row["p_a"] or 0) + (row["p_b"] or 0)
    if not total > 0:
        return "The model gave no probability to either answer."
    share = percent(row["p_a"] / total)
    if kind == "completion":
        return f"Of the two endings, the model gave the first value {share}."
    return f"The model gave {_letters(row)}. Of those two, A has {share}."


def _confidence(
    row: Mapping[str, Any],
    letter: Mapping[str, Any],
    provenance: Mapping[str, Any],
    confidence: float,
    mass: float,
) -> list[str]:
    read = [f"We put in the answer {row['answer']}. The model itself gave {_letters(letter)}."]
    if any(digits := row.get("digits") or []):
        read.append(f"After “0.” its likeliest digits were {_likeliest('0123456789', digits)}.")
    if digits:
        read.append(f"It gave {percent(row['p_one'])} to starting with 1 instead of 0.")
    if masses := row.get("answer_masses"):
        scale = provenance["spec"]["settings"]["readout"]["prompts"]["scale"]
        answers = [f"“{answer['text']}”" for answer in scale]
        read.append(f"Its likeliest answers were {_likeliest(answers, masses)}.")
    if np.isnan(confidence):
        return [*read, "No confidence could be read."]
    whole = f"{row['samples']} sampled replies" if row.get("samples") else "its probability"
    return [
        *read,
        f"Stated confidence: {number(confidence)}, read from {percent(mass)} of {whole}.",
    ]


def _likeliest(answers: Sequence[str], masses: Sequence[float]) -> str:
    ranked = sorted(zip(answers, masses, strict=True), key=lambda pair: -pair[1])
    return ", ".join(f"{answer} ({percent(mass)})" for answer, mass in ranked[:3] if mass) or "none"
