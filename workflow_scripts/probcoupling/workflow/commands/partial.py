"""`snakemake partial`: tables, figures and a report from the runs finished so far."""

import shutil
from pathlib import Path

from tqdm import tqdm

from probcoupling.models.hardware import CPU
from probcoupling.workflow.layout import Layout
from probcoupling.workflow.result_jobs import result_jobs
from probcoupling.workflow.store.entries import Store
from probcoupling.workflow.store.running import publish
from probcoupling.workflow.store.specs import compute
from probcoupling.workflow.store.status import DONE, statuses
from probcoupling.workflow.study import Study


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
            compute(
                job.spec(),
                out=out,
                store=store.root,
                checkpoints=out,
                threads=1,
                hardware=CPU,
            )
            publish(out, Path(job.output).parent)
    finished = sum(status[study.layout.run(planned.run.key)] == DONE for planned in study.runs)
    print(f"{finished} of {len(study.runs)} runs are finished. See {into.report}")
