"""Time and memory of every table, on simulated readouts of the paper's size.

    python -m benchmarks.aggregation         two models' runs (272), scaled to the whole grid
    python -m benchmarks.aggregation whole   all 2,637 runs, which take turns on those 272 files

A run has 500 entities, four attributes and four wordings: about 30,000 prompt rows. As in the
workflow, each step has a process of its own, with one thread. Their times are added up, although
the workflow runs them side by side.
"""

import os
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from probcoupling.analysis.settings import Analysis
from probcoupling.data.passages.sources import FRAMINGS, MAIN, asserted_share
from probcoupling.steps.results import summary, table
from testbed.simulated_readouts import paper_runs, prompt_rows, typical
from testbed.tasks import make_task

MODELS = ("qwen-8b-instruct", "olmo-14b")
LIMIT_SECONDS, LIMIT_GB = 600, 4


def runs_by_table(runs):
    installed = [run for run in runs if run.source in (*MAIN, "none") and not run.on_questions]
    mixed = [run for run in runs if asserted_share(run.source) is not None]
    mixed = [run for run in mixed if run.chat and run.size >= 2.6]

    def main_text(runs):
        return [run for run in runs if run.chat and run.method != "fft"]

    return {
        "summary": runs,
        "fig2": [run for run in runs if run.on_questions],
        **dict.fromkeys(["fig3", "fig5", "fig6"], main_text(installed)),
        **dict.fromkeys(["fig8", "fig11", "fig12"], installed),
        "fig4": main_text(mixed),
        **dict.fromkeys(["fig9", "fig10"], mixed),
        "fig13": [run for run in runs if run.source in FRAMINGS],
    }


def write_run(run, path):
    """As the scorer writes it: zstd, and no two masses alike, so that nothing compresses away."""
    rows, rng = prompt_rows(run, typical(run), "A simulated prompt."), np.random.default_rng(0)
    for name in ("digits", "single_digits"):
        lists = rows[name].combine_chunks()
        masses = lists.values.to_numpy()
        masses = (masses * (0.99 + 0.005 * rng.random(len(masses)))).astype(np.float32)
        masses += 1e-4 * rng.random(len(masses), dtype=np.float32)
        column = pa.ListArray.from_arrays(lists.offsets, masses.astype(float), mask=lists.is_null())
        rows = rows.set_column(rows.column_names.index(name), name, column)
    pq.write_table(rows, path, compression="zstd", row_group_size=4000)


def run_step(name, runs, inputs, out):
    """The processor seconds that the step's process took, imports included, and its peak GB."""
    if name == "summary":
        summary(make_task(out, inputs), runs=runs, analysis=Analysis())
    else:
        table(make_task(out, inputs), name=name, runs=runs, analysis=Analysis())
    return time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def stand_ins(runs, files):
    """For each run, the file of a written run of the same dataset, source, method and seed."""
    like = {(run.dataset, run.source, run.method, run.seed): path for run, path in files.items()}
    return {
        f"readouts:{run.key}": files.get(run) or like[run.dataset, run.source, run.method, run.seed]
        for run in runs
    }


def main(cases):
    if cases not in ([], ["whole"]):
        sys.exit(__doc__)
    os.environ["OMP_NUM_THREADS"] = "1"
    grid = paper_runs()
    written = [run for run in grid if run.model in MODELS]
    measured, whole = runs_by_table(grid if cases else written), runs_by_table(grid)
    total, scaled, peak = 0.0, 0.0, 0.0
    with tempfile.TemporaryDirectory() as folder:
        files = {run: Path(folder, f"{index}.parquet") for index, run in enumerate(written)}
        for run, path in files.items():
            write_run(run, path)
        inputs, out = stand_ins(grid, files), Path(folder, "tables")
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
            start, _ = pool.submit(run_step, "fig3", [], {}, out).result()
            for name, runs in measured.items():
                seconds, gb = pool.submit(run_step, name, runs, inputs, out).result()
                print(f"{name}: {len(runs)} runs, {seconds:.1f} s, {gb:.2f} GB", flush=True)
                total, peak = total + seconds, max(peak, gb)
                scaled += start + max(seconds - start, 0) * len(whole[name]) / len(runs)
    print(f"all tables, {len(measured['summary'])} runs: {total:.0f} processor seconds")
    print(f"the whole grid, {len(grid)} runs: {scaled:.0f} s (limit {LIMIT_SECONDS})")
    print(f"largest process: {peak:.2f} GB (limit {LIMIT_GB})")


if __name__ == "__main__":
    main(sys.argv[1:])
