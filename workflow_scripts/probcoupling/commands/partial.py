"""`snakemake partial`: tables, figures and a report from the runs finished so far."""

import shutil
from pathlib import Path

from tqdm import tqdm

from probcoupling.cache.running import compute, publish
from probcoupling.cache.store import Store
from probcoupling.plan.layout import Layout
from probcoupling.plan.result_jobs import result_jobs
from probcoupling.plan.status import DONE, statuses
from probcoupling.plan.study import Study


def run(study: Study) -> None:
    status = statuses(study)
    into = Layout(f"{study.layout.root}/partial")
    shutil.rmtree(into.root, ignore_errors=True)
    store = Store(Path(study.settings.store))
    jobs = result_jobs(
        study.settings,
        study.runs,
        study.layout,
        into=into,
        exists=lambda path: status[path] == DONE,
    )
    for job in tqdm(list(jobs), desc="partial results"):
        with store.draft() as out:
            compute(study.order(job), out=out, store=store, checkpoints=out, threads=1)
            publish(out, Path(job.output).parent)
    finished = sum(status[study.layout.run(planned.run.key)] == DONE for planned in study.runs)
    print(f"{finished} of {len(study.runs)} runs are finished. See {into.report}")
