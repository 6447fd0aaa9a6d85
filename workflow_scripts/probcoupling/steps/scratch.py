"""The steps of the from-scratch experiment (section 5)."""

from typing import Literal

from probcoupling.errors import require
from probcoupling.steps.task import Task
from probcoupling.synthetic.readout_file import read_runs, write_runs
from probcoupling.synthetic.settings import Cell, Schedule, Trial


def scratch(
    task: Task, *, size: str, events: int, condition: str, seeds: list[int], schedule: Schedule
) -> None:
    """Train one cell of the from-scratch experiment: every seed at every rate."""
    import torch

    from probcoupling.synthetic.training import train_cell

    cell = Cell(size=size, events=events, condition=condition)
    require(
        seeds and len(set(seeds)) == len(seeds),
        f"seeds must be one or more different numbers, not {seeds}",
    )
    torch.set_num_threads(task.threads)
    device = task.hardware.place()
    runs = [Trial(seed=seed, rate=rate) for seed in seeds for rate in schedule.rates]
    provenance = {
        "spec": dict(task.spec),
        "spec_hash": task.spec_hash,
        "versions": {"torch": torch.__version__},
        "device": torch.cuda.get_device_name() if device.type == "cuda" else "cpu",
        "dtype": "float32, trained with TF32 products" if device.type == "cuda" else "float32",
    }
    trained = train_cell(cell, runs, schedule, device, task.checkpoints)
    write_runs(task.out / "readouts.parquet", cell, schedule, trained, provenance)


def scratch_table(task: Task, *, name: Literal["table2", "fig7"]) -> None:
    """Write table2.csv or fig7.csv from the cells of the from-scratch experiment."""
    from probcoupling.analysis.csv_file import write_csv
    from probcoupling.analysis.scratch import fig7, table2

    cells = {}
    for role, path in task.inputs.items():
        size, events, condition = role.removeprefix("cell:").split("/")
        cells[Cell(size=size, events=int(events), condition=condition)] = read_runs(path)
    by_seed = fig7(cells)
    write_csv(table2(by_seed) if name == "table2" else by_seed, task.out / f"{name}.csv")
