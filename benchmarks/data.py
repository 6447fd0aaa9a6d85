"""Time and memory of the template data: entities to training sets, for the four main sources.

    python -m benchmarks.data                # both datasets at the paper's size, 500 entities
    python -m benchmarks.data country:5000   # ten times as many

The workflow's own steps run one after another on one core, in a fresh process per case, files
included. There is no peer, so the figures are printed and not added to results/bench.csv.
"""

import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

from probcoupling.data.passages.settings import Corpus
from probcoupling.data.passages.sources import MAIN
from testbed.data_pipeline import Pipeline, shipped


def measure(case):
    dataset, entities = case.split(":")
    start, cpu_start = time.perf_counter(), time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        pipeline = Pipeline(folder, shipped(dataset), int(entities), Corpus())
        for source in MAIN:
            pipeline.build(source)
        seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
        gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        passages = sum(len(pipeline.training_set(source)) for source in MAIN)
    return (
        f"case=data-{dataset}, entities={entities}, passages={passages}, seconds={seconds:.1f}, "
        f"cpu_seconds={cpu_seconds:.1f}, peak_gb={gigabytes:.2f}"
    )


if __name__ == "__main__":
    for case in sys.argv[1:] or ["occupation:500", "country:500"]:
        with ProcessPoolExecutor(1) as process:
            print(process.submit(measure, case).result(), flush=True)
