"""The steps that turn readouts into tables, figures and the report."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from probcoupling.analysis.runs import Run
from probcoupling.analysis.settings import Analysis, Rule
from probcoupling.steps.task import Task

if TYPE_CHECKING:
    from probcoupling.analysis.nudge import Nudged
    from probcoupling.analysis.readouts import Items
    from probcoupling.analysis.tables import RunSet


def _run_set(task: Task, runs: list[Run], analysis: Analysis, both_rules: bool) -> "RunSet":
    from probcoupling.analysis.members import from_prompts
    from probcoupling.analysis.prompt_rows import read_rows
    from probcoupling.analysis.tables import RunSet

    def read(run: Run, rules: Sequence[Rule]) -> "dict[Rule, Items]":
        path = task.inputs[f"readouts:{run.key}"]
        return from_prompts(lambda _: read_rows(path, rules), analysis)(run, rules)

    return RunSet(runs, read, analysis, both_rules)


def _nudged(task: Task, runs: list[Run]) -> "Nudged":
    import pandas as pd

    paths = {run: task.inputs.get(f"nudge:{run.key}") for run in runs}
    return {run: pd.read_parquet(path) for run, path in paths.items() if path}


def nudge_table(task: Task, *, runs: list[Run], analysis: Analysis) -> None:
    """nudge.csv, from the nudges of its runs."""
    from probcoupling.analysis.csv_file import write_csv
    from probcoupling.analysis.nudge import by_span_and_layer

    write_csv(by_span_and_layer(_nudged(task, runs), analysis), task.out / "nudge.csv")


def table(
    task: Task, *, name: str, runs: list[Run], analysis: Analysis, both_rules: bool = False
) -> None:
    """One table from the readouts of its runs, under one confidence rule or both."""
    from probcoupling.analysis.csv_file import write_csv
    from probcoupling.experiments.registry import table_maker

    run_set = _run_set(task, runs, analysis, both_rules)
    for version, made in run_set.versions(name, table_maker(name)(run_set)).items():
        write_csv(made, task.out / f"{version}.csv")


def summary(task: Task, *, runs: list[Run], analysis: Analysis, both_rules: bool = False) -> None:
    """The tables over all runs: items.parquet, alignment, sensitivity, findings and wordings."""
    import pyarrow.parquet as pq

    from probcoupling.analysis.csv_file import write_csv
    from probcoupling.analysis.nudge import with_nudge_findings
    from probcoupling.analysis.prompt_rows import read_rows
    from probcoupling.analysis.summary import items_schema, summarise
    from probcoupling.analysis.wordings import wordings_table

    with pq.ParquetWriter(task.out / "items.parquet", items_schema(runs, analysis)) as items:
        tables = summarise(_run_set(task, runs, analysis, both_rules), on_items=items.write_table)
    tables["findings"] = with_nudge_findings(tables["findings"], _nudged(task, runs), analysis)
    tables["wordings"] = wordings_table(
        runs,
        lambda run: read_rows(task.inputs[f"readouts:{run.key}"], [analysis.confidence_rule]),
        analysis,
    )
    for name, made in tables.items():
        write_csv(made, task.out / f"{name}.csv")


def figure(task: Task, *, name: str, note: str = "", suffix: str = "") -> None:
    """Draw one figure from its table, with the user's own file if there is one."""
    from probcoupling.figures.catalogue import own_plot, shipped_plot, write_figure
    from probcoupling.figures.tables import read_table

    shown = read_table(task.inputs["table"])
    if shown.empty:
        print(f"{name} has no runs to show. {note}")
    plot = own_plot(task.inputs["draw"]) if "draw" in task.inputs else shipped_plot(name)
    write_figure(name + suffix, shown, note, task.out, plot)


def report(
    task: Task,
    *,
    study: str,
    note: str,
    settings: dict[str, Any],
    runs: list[Run],
    missing: list[str],
    runs_folder: str = "runs",
    other_suffix: str = "",
    captions: dict[str, str] | None = None,
    why_empty: dict[str, str] | None = None,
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
        other_suffix=other_suffix,
        own_captions=captions or {},
        why_empty=why_empty,
    )
    (task.out / "report.html").write_text(page, encoding="utf-8", newline="\n")
