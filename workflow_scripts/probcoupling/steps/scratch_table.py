"""Write table2.csv or fig7.csv from the cells of the from-scratch experiment."""

from typing import Literal

from probcoupling.analysis.csv_file import write_csv
from probcoupling.analysis.scratch import fig7, table2
from probcoupling.steps.task import Task
from probcoupling.synthetic.readout_file import read_runs
from probcoupling.synthetic.settings import Cell


def run(task: Task, *, name: Literal["table2", "fig7"]) -> None:
    cells = {}
    for role, path in task.inputs.items():
        size, events, condition = role.removeprefix("cell:").split("/")
        cells[Cell(size=size, events=int(events), condition=condition)] = read_runs(path)
    by_seed = fig7(cells)
    write_csv(table2(by_seed) if name == "table2" else by_seed, task.out / f"{name}.csv")
