import json

import pandas as pd

from testbed.tasks import make_task


def run_step(step, out, inputs, **settings):
    """The items and the summary that a question step writes."""
    step(make_task(out, inputs), **{"questions": None, "seed": 0, **settings})
    return pd.read_parquet(out / "items.parquet"), json.loads((out / "summary.json").read_text())
