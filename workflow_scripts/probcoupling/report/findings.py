"""The findings at the top of the report: a row per model and a column per research question."""

from dataclasses import dataclass

import pandas as pd

from probcoupling.figures.labels import METHODS, models_by_size, present, provenance
from probcoupling.report.grid import estimate


@dataclass(frozen=True)
class Finding:
    method: str
    verdict: str
    estimate: str
    floors: str
    reason: str


@dataclass(frozen=True)
class Findings:
    questions: list[dict[str, str]]
    """Each with its `question`, `claim` and `statistic`."""
    by_model: dict[str, list[list[Finding]]]
    """For each model and question, a finding per method."""
    provenance: str


def findings(table: pd.DataFrame) -> Findings:
    questions = table.drop_duplicates("question")[["question", "claim", "statistic"]]
    order = list(present(table["method"], METHODS))
    rows = sorted(table.to_dict("records"), key=lambda row: order.index(row["method"]))
    by_model = {
        model: [
            [_finding(row) for row in rows if (row["model"], row["question"]) == (model, question)]
            for question in questions["question"]
        ]
        for model in models_by_size(table)
    }
    return Findings(questions.to_dict("records"), by_model, provenance(table))


def _finding(row: dict) -> Finding:
    if not row["runs"]:
        return Finding("", row["verdict"], "", "", row["reason"])
    floors = f"floor {estimate(row['floor'])}"
    if pd.notna(row["constant_floor"]):
        floors += f", constant confidence {estimate(row['constant_floor'])}"
    return Finding(
        METHODS.get(row["method"], row["method"]),
        row["verdict"],
        estimate(row["estimate"], row["estimate_lo"], row["estimate_hi"]),
        floors,
        row["reason"],
    )
