"""The steps that turn readouts into tables, figures and the report."""

from typing import Any

from probcoupling.analysis.runs import Run
from probcoupling.analysis.settings import RULES, Analysis
from probcoupling.steps.task import Task


def table(task: Task, *, name: str, runs: list[Run], analysis: Analysis) -> None:
    """The table behind one figure, from the readouts of its runs."""
    from probcoupling.analysis.csv_file import write_csv
    from probcoupling.analysis.prompt_rows import read_rows
    from probcoupling.analysis.tables import figure_table

    rules = [analysis.confidence_rule]
    table = figure_table(
        name, runs, lambda run: read_rows(task.inputs[f"readouts:{run.key}"], rules), analysis
    )
    write_csv(table, task.out / f"{name}.csv")


def summary(task: Task, *, runs: list[Run], analysis: Analysis) -> None:
    """The tables over all runs: items.parquet, alignment.csv, sensitivity.csv and findings.csv."""
    import pyarrow.parquet as pq

    from probcoupling.analysis.csv_file import write_csv
    from probcoupling.analysis.prompt_rows import read_rows
    from probcoupling.analysis.summary import ITEMS, summarise

    with pq.ParquetWriter(task.out / "items.parquet", ITEMS) as items:
        tables = summarise(
            runs,
            lambda run: read_rows(task.inputs[f"readouts:{run.key}"], RULES),
            analysis,
            on_items=items.write_table,
        )
    for name, table in tables.items():
        write_csv(table, task.out / f"{name}.csv")


def figure(task: Task, *, name: str, note: str = "") -> None:
    """Draw one figure from its table."""
    from probcoupling.figures.catalogue import write_figure
    from probcoupling.figures.tables import read_table

    write_figure(name, read_table(task.inputs["table"]), note, task.out)


def report(
    task: Task,
    *,
    study: str,
    note: str,
    settings: dict[str, Any],
    runs: list[Run],
    missing: list[str],
    runs_folder: str = "runs",
) -> None:
    """Write report.html from a study's figures, tables, data and readouts."""
    from probcoupling.report.page import render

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
