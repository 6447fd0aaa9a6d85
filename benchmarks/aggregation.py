"""Processor time and memory of the table jobs of the study `paper`, on simulated readouts.

    python -m benchmarks.aggregation         two models' runs, scaled up to the whole study
    python -m benchmarks.aggregation whole   all runs, which take turns on those two models' files

The jobs and their runs come from the study's own plan. As in the workflow, each job has a process
of its own with one thread, and hashes its code and its inputs. The times are added up, although
the workflow runs the jobs side by side. Start-up counts once for each job, and the rest of a job's
time is scaled by its number of runs.
"""

import os
import re
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import asdict, replace
from io import StringIO
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from probcoupling.atomic import write_json
from probcoupling.experiments.runs import plan_runs
from probcoupling.settings.loading import load_settings
from probcoupling.workflow.launch import Launch, announce
from probcoupling.workflow.layout import Layout
from probcoupling.workflow.result_jobs import result_jobs
from probcoupling.workflow.store.running import run_job
from testbed.simulated_readouts import prompt_rows, typical

MODELS = ("qwen3-8b", "olmo-2-1b")
"""One is in every experiment, and the other in as few as any."""
QUESTIONS = 1500
"""About the mean size of the five public sets."""


def write_run(planned, path):
    """As the scorer writes it: zstd, and no two masses alike, so that nothing compresses away."""
    run, asked = planned.run, planned.readout
    world = typical(
        run,
        entities=asked.entities or QUESTIONS,
        wordings=asked.wordings,
        unrelated=asked.unrelated,
        redrawn=planned.settings.independent_draw,
    )
    rows, rng = prompt_rows(run, world, "A simulated prompt."), np.random.default_rng(0)
    for name in ("digits", "single_digits"):
        lists = rows[name].combine_chunks()
        masses = lists.values.to_numpy()
        masses = masses * (0.99 + 0.005 * rng.random(len(masses))) + 1e-4 * rng.random(len(masses))
        column = pa.ListArray.from_arrays(lists.offsets, masses, mask=lists.is_null())
        rows = rows.set_column(rows.column_names.index(name), name, column)
    pq.write_table(rows, path, compression="zstd", row_group_size=4000)


def write_runs(runs, layout):
    """A file for each run of `MODELS`, and for every other run a link to one of the same kind."""
    written = {}
    for planned in sorted(runs, key=lambda planned: planned.run.model not in MODELS):
        path = Path(layout.run(planned.run.key))
        path.parent.mkdir(parents=True)
        kind = replace(planned.run, model="", size=0, chat=True)
        if planned.run.model in MODELS:
            write_run(planned, path)
            written[kind] = path
        else:
            path.hardlink_to(written[kind])


def table_jobs(settings, runs, layout, into):
    jobs = result_jobs(settings, runs, layout, into=Layout(f"{layout.root}/{into}"))
    return {Path(job.output).stem: job for job in jobs if job.step in ("table", "summary")}


def spec_file(job):
    path = Path(job.output).with_suffix(".json")
    write_json(path, {"spec": asdict(job.spec())})
    return path


def peak_gb():
    """Unlike `ru_maxrss`, this leaves out the memory of the process that started this one."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e9


def time_job(empty, full):
    """In a new process: the seconds of a job with no runs, what the runs add, and the peak GB."""
    marks = []
    with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
        for spec in (empty, empty, full):
            run_job(spec, threads=1)
            marks.append(time.process_time())
    start, (without_runs, with_runs) = marks[0], np.diff(marks)
    return start, with_runs - without_runs, peak_gb()


def measure(folder, whole):
    """The seconds for the whole study, the largest process's GB, and in words what was run."""
    settings, layout = load_settings({"study": "paper"}), Layout(folder)
    runs = plan_runs(settings)
    chosen = [planned for planned in runs if whole or planned.run.model in MODELS]
    write_runs(runs, layout)
    store = {"store": f"{folder}/store"}
    announce(Launch(folder=folder, settings=store, specs={}, requests={}, local_gpus=[]))
    empty, timed, planned = (
        table_jobs(settings, own, layout, into)
        for own, into in (([], "empty"), (chosen, "timed"), (runs, "planned"))
    )
    total, peak = 0.0, 0.0
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for name, job in timed.items():
            start, work, gb = pool.submit(time_job, spec_file(empty[name]), spec_file(job)).result()
            read, needed = len(job.inputs), len(planned[name].inputs)
            seconds = start + work * needed / max(read, 1)
            total, peak = total + seconds, max(peak, gb)
            print(
                f"{name}: {start:.1f} s to start and {work:.1f} s for {read} runs, "
                f"so {seconds:.1f} s for {needed}; {gb:.2f} GB",
                flush=True,
            )
    scaled = "" if whole else f", scaled up from {len(chosen)}"
    return total, peak, f"{len(timed)} jobs on {len(runs):,} simulated runs{scaled}"


def main(cases):
    if cases not in ([], ["whole"]):
        sys.exit(__doc__)
    # Each job's process imports this file, and must not load Snakemake or torch with it.
    from benchmarks.measure import Side, record
    from probcoupling.workflow.wiring import ALLOCATOR

    os.environ.update(ALLOCATOR, OMP_NUM_THREADS="1")
    with tempfile.TemporaryDirectory() as folder:
        seconds, gb, work = measure(folder, whole=bool(cases))
    work += f"; {gb:.2f} GB at most"
    record(Side([seconds]), case="aggregation", model="simulated", precision="float64", work=work)


if __name__ == "__main__":
    main(sys.argv[1:])
