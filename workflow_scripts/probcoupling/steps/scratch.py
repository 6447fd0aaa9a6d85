"""Train one cell of the from-scratch experiment: every seed at every rate."""

import torch

from probcoupling.errors import require
from probcoupling.steps.task import Task
from probcoupling.synthetic.readout_file import write_runs
from probcoupling.synthetic.settings import Cell, Run, Schedule
from probcoupling.synthetic.training import train_cell


def run(
    task: Task, *, size: str, events: int, condition: str, seeds: list[int], schedule: Schedule
) -> None:
    cell = Cell(size=size, events=events, condition=condition)
    require(
        seeds and len(set(seeds)) == len(seeds),
        f"seeds must be one or more different numbers, not {seeds}",
    )
    torch.set_num_threads(task.threads)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    runs = [Run(seed=seed, rate=rate) for seed in seeds for rate in schedule.rates]
    provenance = {
        "spec": dict(task.spec),
        "spec_hash": task.spec_hash,
        "versions": {"torch": torch.__version__},
        "device": torch.cuda.get_device_name() if device.type == "cuda" else "cpu",
        "dtype": "float32, trained with TF32 products" if device.type == "cuda" else "float32",
    }
    trained = train_cell(cell, runs, schedule, device, task.checkpoints)
    write_runs(task.out / "readouts.parquet", cell, schedule, trained, provenance)
