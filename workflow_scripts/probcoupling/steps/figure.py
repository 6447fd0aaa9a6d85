"""Draw one figure from its table."""

from probcoupling.figures.catalogue import write_figure
from probcoupling.figures.tables import read_table
from probcoupling.steps.task import Task


def run(task: Task, *, name: str, note: str = "") -> None:
    write_figure(name, read_table(task.inputs["table"]), note, task.out)
