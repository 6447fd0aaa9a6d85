"""Where each dataset came from: its generator, name check, rejections, tokens and some passages."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from probcoupling.report.tables import flatten

SAMPLES = 3
NAME_CHECKS = {
    "none": "The names were not checked against Wikipedia, so some may belong to real people.",
    "wikipedia": "The names were checked against Wikipedia.",
    "titles": "The names were checked against a local list of page titles.",
}


@dataclass
class DatasetOrigin:
    name_check: str = ""
    facts: list[tuple[str, str]] = field(default_factory=list)
    """The record of the name check, or of what was kept and lost of a question set."""
    corpora: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Each source's summary."""
    passages: dict[str, list[str]] = field(default_factory=dict)


def origins(inputs: Mapping[str, Path]) -> dict[str, DatasetOrigin]:
    """By dataset, from whichever of the report's inputs describe data."""
    found: dict[str, DatasetOrigin] = {}
    for role, path in sorted(inputs.items()):
        kind, _, name = role.partition(":")
        if kind not in ("names", "questions", "summary", "passages"):
            continue
        dataset, _, source = name.partition("/")
        origin = found.setdefault(dataset, DatasetOrigin())
        if kind == "passages":
            origin.passages[source] = _samples(path)
            continue
        record = json.loads(path.read_text(encoding="utf-8"))
        if kind == "summary":
            origin.corpora[source] = record
        else:
            origin.facts = list(flatten(record))
        if kind == "names":
            origin.name_check = NAME_CHECKS.get(record["method"], "")
    return found


def _samples(path: Path) -> list[str]:
    """Spread out, since neighbours are about the same entity and value."""
    texts = pq.read_table(path, columns=["text"])["text"].unique()
    return texts[:: max(1, len(texts) // SAMPLES)][:SAMPLES].to_pylist()
