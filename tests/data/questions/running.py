import json

import pandas as pd

from probcoupling.steps.task import Task


def make_task(out, inputs, store=None):
    out.mkdir(parents=True)
    return Task(
        inputs=inputs,
        out=out,
        store=store or out.parent / "store",
        checkpoints=out.parent / "checkpoints",
        threads=1,
        spec={},
        spec_hash="test",
    )


def run_step(step, out, inputs, **settings):
    """The items and the summary that a question step writes."""
    step.run(make_task(out, inputs), **{"questions": None, "seed": 0, **settings})
    return pd.read_parquet(out / "items.parquet"), json.loads((out / "summary.json").read_text())
