"""The tables over all runs: items.parquet, alignment.csv, sensitivity.csv and findings.csv."""

import pyarrow.parquet as pq

from probcoupling.analysis.csv_file import write_csv
from probcoupling.analysis.prompt_rows import read_rows
from probcoupling.analysis.runs import Run
from probcoupling.analysis.settings import RULES, Analysis
from probcoupling.analysis.summary import ITEMS, summarise
from probcoupling.steps.task import Task


def run(task: Task, *, runs: list[Run], analysis: Analysis) -> None:
    with pq.ParquetWriter(task.out / "items.parquet", ITEMS) as items:
        tables = summarise(
            runs,
            lambda run: read_rows(task.inputs[f"readouts:{run.key}"], RULES),
            analysis,
            on_items=items.write_table,
        )
    for name, table in tables.items():
        write_csv(table, task.out / f"{name}.csv")
