"""`snakemake plan`: what the study costs, before it is spent."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from probcoupling.analysis.findings import PlannedSize, power_note
from probcoupling.atomic import replacing
from probcoupling.workflow.cost import Cost
from probcoupling.workflow.machines import gpu_seconds, gpus_needed
from probcoupling.workflow.result_jobs import MAIN_TEXT
from probcoupling.workflow.store.status import DONE, FREE, STORED, statuses
from probcoupling.workflow.study import Study

H100_GB, MOST_GPUS = 80, 64
AMOUNTS = ["jobs", "gpu_hours", "disk_gb", "requests"]
ASSUMPTIONS = f"""\
GPU-hours are H100-hours, from the rates in docs/speed.md and typical passage lengths, times
cluster.slowdown; a job on several GPUs is taken to be no faster than on one. A run that several
experiments share counts under the first. Disk covers models, results and the store, but not
checkpoints. Requests assume no rejected reply and none stored; a hosted model that gives log
probabilities needs about a third of its own. Jobs "{STORED}" count as done;
jobs that run "only if" something changed count as to do."""


def needed_for(study: Study, outputs: Iterable[str]) -> set[str]:
    """The jobs that make `outputs`, and all jobs before them, by first output."""
    needed = set(outputs)
    for output, job in reversed(study.jobs.items()):
        if output in needed:
            needed.update(study.maker(path).output for path in job.inputs.values())
    return needed


def job_table(study: Study) -> pd.DataFrame:
    settings, layout, status = study.settings, study.layout, statuses(study)
    bfloat16 = settings.precision != "float32"
    results = [path for name in MAIN_TEXT for path in (layout.table(name), layout.figure(name))]
    main_text = needed_for(study, results)

    def gpu_hours(cost: Cost) -> float:
        gpus = gpus_needed(cost, H100_GB, bfloat16, MOST_GPUS)
        return gpus * gpu_seconds(cost, settings.cluster.slowdown, bfloat16) / 3600

    return pd.DataFrame(
        {
            "experiment": job.experiment,
            "model": job.model or ("from scratch" if job.cost.work else "no model"),
            "main_text": output in main_text,
            "step": job.step,
            "status": status[output],
            "jobs": 1,
            "gpu_hours": gpu_hours(job.cost),
            "core_hours": job.cost.core_seconds / 3600,
            "disk_gb": job.cost.disk_gb,
            "requests": job.cost.requests,
        }
        for output, job in study.jobs.items()
    )


def plan_table(jobs: pd.DataFrame, by: str) -> pd.DataFrame:
    """Each amount, done and to do, for each value of the column `by` and in total."""
    amounts = jobs.set_index(by)[AMOUNTS]
    done = jobs["status"].isin(FREE).to_numpy()
    sides = [
        amounts.mul(done, axis=0).add_suffix("_done"),
        amounts.mul(~done, axis=0).add_suffix("_todo"),
    ]
    table = pd.concat(sides, axis=1).groupby(by, sort=False).sum()
    table = table[[f"{amount}_{side}" for amount in AMOUNTS for side in ("done", "todo")]]
    return pd.concat([table, table.agg(["sum"]).rename({"sum": "total"})]).rename_axis(by)


def run(study: Study) -> None:
    jobs = job_table(study)
    for file, title, table in (
        ("plan.csv", "By experiment", plan_table(jobs, "experiment")),
        ("plan-models.csv", "By model", plan_table(jobs, "model")),
        (
            "plan-main-text.csv",
            f"For the main text alone, `snakemake {' '.join(MAIN_TEXT)}`",
            plan_table(jobs[jobs["main_text"]], "experiment"),
        ),
    ):
        path = Path(study.layout.root, file)
        with replacing(path) as draft:
            table.round(2).to_csv(draft)
        print(f"{title} ({path}):\n{table.round(2).to_string()}\n")
    pending = jobs[jobs["status"] != DONE].groupby(["step", "status"], sort=False)
    if pending.ngroups:
        print(
            f"What is left, and why:\n{pending[['jobs', 'gpu_hours']].sum().round(2).to_string()}\n"
        )
    if study.settings.device == "cpu":
        hours = jobs.loc[~jobs["status"].isin(FREE), "core_hours"].sum()
        print(f"On CPUs, the models' jobs that are left take about {hours:,.1f} core-hours.\n")
    sizes = [
        PlannedSize(p.run, p.readout.entities or 0, p.readout.unrelated, p.dataset.levels)
        for p in study.runs
    ]
    print(f"{power_note(sizes, study.settings.analysis)}\n")
    if dropped := jobs.loc[jobs["step"] == "train_and_read", "gpu_hours"].sum():
        print(
            f"Full weights are not kept, so a change to the readouts would cost {dropped:,.2f} "
            "GPU-hours of retraining (see keep_full_weights).\n"
        )
    print(ASSUMPTIONS)
