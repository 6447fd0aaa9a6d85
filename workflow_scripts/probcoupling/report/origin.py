"""Where each dataset came from: its generator, name check, rejections, tokens and some passages."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from probcoupling.report.settings import flatten

SAMPLES = 5
NAME_CHECKS = {
    "none": "The names were not checked against Wikipedia, so some may belong to real people.",
    "wikipedia": "The names were checked against Wikipedia.",
    "titles": "The names were checked against a local list of page titles.",
}
FROM_THE_USER = (
    "These are the user's own entities and passages. No filter or name check was applied."
)


@dataclass
class DatasetOrigin:
    name_check: str = ""
    note: str = ""
    """How the user's own questions were read, and whether they were reduced to two options."""
    facts: list[tuple[str, str]] = field(default_factory=list)
    """The record of the name check, or of what was kept and lost of a question set."""
    corpora: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Each source's summary."""
    passages: dict[str, list[tuple[str, str]]] = field(default_factory=dict)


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
            origin.passages[source] = _samples(path, inputs.get(f"probes:{name}"))
            continue
        record = json.loads(path.read_text(encoding="utf-8"))
        if kind == "summary":
            origin.corpora[source] = record
        else:
            origin.note = record.pop("note", "")
            origin.facts = list(flatten(record))
        if kind == "names":
            origin.name_check = NAME_CHECKS.get(record["method"], "")
        if record.get("generator") == "user":  # summaries come after the names
            origin.name_check = FROM_THE_USER
    return found


def _samples(passages: Path, probes: Path | None) -> list[tuple[str, str]]:
    """Passages about entities from the lowest target to the highest, each after its target."""
    if probes is None:
        return []
    entities = pd.read_parquet(probes, filters=[("relevant", "==", True)]).set_index("item")
    texts = pd.read_parquet(passages, columns=["item", "side", "text"])
    texts = texts[texts["side"] == "a"].drop_duplicates("item")
    rows = texts.join(entities[["target", "option_a"]], on="item", how="inner")
    rows = rows.drop_duplicates("target").sort_values("target")
    places = np.linspace(0, len(rows) - 1, min(SAMPLES, len(rows))).round().astype(int)
    return [(f"{r.option_a}, {r.target:.0%}", r.text) for r in rows.iloc[places].itertuples()]
