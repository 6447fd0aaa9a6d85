"""Write report.html from a study's figures, tables, data and readouts."""

from typing import Any

from probcoupling.analysis.runs import Run
from probcoupling.report.page import render
from probcoupling.steps.task import Task


def run(
    task: Task,
    *,
    study: str,
    note: str,
    settings: dict[str, Any],
    runs: list[Run],
    missing: list[str],
    runs_folder: str = "runs",
) -> None:
    page = render(
        task.inputs,
        study=study,
        note=note,
        settings=settings,
        runs=runs,
        missing=missing,
        runs_folder=runs_folder,
    )
    (task.out / "report.html").write_text(page, encoding="utf-8", newline="\n")
