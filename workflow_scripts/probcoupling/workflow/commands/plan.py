"""`snakemake plan`: what the study costs, before it is spent."""

from pathlib import Path

import pandas as pd

from probcoupling.atomic import replacing
from probcoupling.workflow.machines import gpus_needed
from probcoupling.workflow.store.status import FREE, STORED, UNSURE, statuses
from probcoupling.workflow.study import Study

H100_GB = 80
ASSUMPTIONS = f"""\
GPU-hours are H100-hours, from the rates in docs/speed.md and typical passage lengths, times
cluster.slowdown; a job on several GPUs is taken to be no faster than on one. A run that several
experiments share counts under the first. Disk covers models, results and the store, but not
checkpoints. Requests assume no rejected reply and none stored. Jobs "{STORED}" count as done;
jobs that run "{UNSURE}" count as to do."""


def job_table(study: Study) -> pd.DataFrame:
    status = statuses(study)
    hours = study.settings.cluster.slowdown / 3600
    return pd.DataFrame(
        {
            "experiment": job.experiment,
            "step": job.step,
            "status": status[output],
            "jobs": 1,
            "gpu_hours": hours * job.cost.seconds * gpus_needed(job.cost, H100_GB),
            "disk_gb": job.cost.disk_gb,
            "requests": job.cost.requests,
        }
        for output, job in study.jobs.items()
    )


def plan_table(jobs: pd.DataFrame) -> pd.DataFrame:
    """Each amount, done and to do, by experiment."""
    amounts = jobs.set_index("experiment")[["jobs", "gpu_hours", "disk_gb", "requests"]]
    done = jobs["status"].isin(FREE).to_numpy()
    sides = [
        amounts.mul(done, axis=0).add_suffix("_done"),
        amounts.mul(~done, axis=0).add_suffix("_todo"),
    ]
    table = pd.concat(sides, axis=1).groupby("experiment", sort=False).sum()
    table = table[[f"{amount}_{side}" for amount in amounts for side in ("done", "todo")]]
    return pd.concat([table, table.agg(["sum"]).rename({"sum": "total"})]).rename_axis("experiment")


def run(study: Study) -> None:
    jobs = job_table(study)
    table = plan_table(jobs).round(2)
    path = Path(study.layout.root, "plan.csv")
    with replacing(path) as draft:
        table.to_csv(draft)
    print(f"{table.to_string()}\n")
    pending = jobs[jobs["status"] != "done"].groupby(["step", "status"], sort=False)
    if pending.ngroups:
        print(
            f"What is left, and why:\n{pending[['jobs', 'gpu_hours']].sum().round(2).to_string()}\n"
        )
    if dropped := jobs.loc[jobs["step"] == "train_and_read", "gpu_hours"].sum():
        print(
            f"Full weights are not kept, so a change to the readouts would cost {dropped:,.2f} "
            "GPU-hours of retraining (see keep_full_weights).\n"
        )
    print(f"{ASSUMPTIONS}\nWrote {path}")
