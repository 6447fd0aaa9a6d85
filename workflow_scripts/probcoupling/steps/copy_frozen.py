"""Files of a frozen corpus, in place of those that a generator would write."""

import shutil

from probcoupling.steps.task import Task


def run(task: Task) -> None:
    for name, path in task.inputs.items():
        shutil.copyfile(path, task.out / name)
