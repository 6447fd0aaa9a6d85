"""The table behind one figure, from the readouts of its runs."""

from probcoupling.analysis.csv_file import write_csv
from probcoupling.analysis.prompt_rows import read_rows
from probcoupling.analysis.runs import Run
from probcoupling.analysis.settings import Analysis
from probcoupling.analysis.tables import figure_table
from probcoupling.steps.task import Task


def run(task: Task, *, name: str, runs: list[Run], analysis: Analysis) -> None:
    rules = [analysis.confidence_rule]
    table = figure_table(
        name, runs, lambda run: read_rows(task.inputs[f"readouts:{run.key}"], rules), analysis
    )
    write_csv(table, task.out / f"{name}.csv")
