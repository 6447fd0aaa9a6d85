"""Table 2 on a bare GPU node, without Snakemake: `python -m benchmarks.scratch_table2`.

It runs the workflow's own steps. If it is stopped, the same command goes on from its last save.
"""

import argparse
import time
from dataclasses import asdict, replace
from pathlib import Path

import torch

from probcoupling.models.hardware import choose_hardware
from probcoupling.steps.scratch import scratch, scratch_table
from probcoupling.steps.task import Task
from probcoupling.synthetic.settings import CONDITIONS, SIZES, Schedule


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", choices=SIZES, default="L")
    parser.add_argument("--events", type=int, default=4096, help="the paper's N")
    parser.add_argument("--seeds", type=int, default=8, help="how many")
    parser.add_argument("--rates", type=float, nargs="+", default=Schedule().rates)
    parser.add_argument("--conditions", choices=CONDITIONS, nargs="+", default=["paired"])
    parser.add_argument("--out", type=Path, default=Path("results/scratch-table2"))
    options = parser.parse_args()

    schedule = Schedule(rates=tuple(options.rates))
    task = Task(
        inputs={},
        out=options.out,
        store=options.out,
        checkpoints=options.out / "checkpoints",
        threads=torch.get_num_threads(),
        hardware=choose_hardware(),
        spec={},
        spec_hash="",
    )
    cells = {}
    for condition in options.conditions:
        name = f"{options.size}/{options.events}/{condition}"
        folder, start = options.out / name, time.perf_counter()
        folder.mkdir(parents=True, exist_ok=True)
        settings = {
            "size": options.size,
            "events": options.events,
            "condition": condition,
            "seeds": list(range(options.seeds)),
        }
        spec = settings | {"schedule": asdict(schedule)}
        scratch(replace(task, out=folder, spec=spec), schedule=schedule, **settings)
        print(f"{name}: {time.perf_counter() - start:.0f} s", flush=True)
        cells[f"cell:{name}"] = folder / "readouts.parquet"
    for table in ("fig7", "table2"):
        scratch_table(replace(task, inputs=cells), name=table)
    print((options.out / "table2.csv").read_text())


if __name__ == "__main__":
    main()
