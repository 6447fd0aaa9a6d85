"""The table behind the scatter plot: every entity's target and readouts, run by run."""

import pandas as pd

from probcoupling.analysis.tables import SHARED, RunSet, group_table

PER_ENTITY = ["item", "target", "internal", "both", "verbalized"]
IN_FOOTNOTES = ("datasets", "confidence_rule", "generator", "low_mass")
"""The shared columns that are kept. At the paper's size there are 250,000 rows to repeat them."""


def scatter(runs: RunSet) -> pd.DataFrame:
    rows = []
    for group in runs.groups():
        for member in group.members:
            asked = ~pd.isna(member.values["target"])
            columns = {"item": member.items, **member.values}
            own = {name: columns[name][asked] for name in PER_ENTITY}
            rows.append(group.alone(member).row({}, seed=member.run.seed, **own))
    unused = [name for name in (*SHARED, "undefined") if name not in IN_FOOTNOTES]
    table = group_table(rows, ["seed", *PER_ENTITY]).drop(columns=unused)
    return table.explode(PER_ENTITY, ignore_index=True).infer_objects()
