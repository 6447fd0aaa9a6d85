"""Section E.5: does it matter how an asserted probability is framed, or who asserts it?"""

# ruff: noqa: RUF012  (pydantic copies mutable defaults)

from typing import TYPE_CHECKING

from probcoupling.data.passages.sources import FRAMINGS
from probcoupling.experiments.grids import Figure, Method, Source
from probcoupling.experiments.install import Install
from probcoupling.settings.base import Several

if TYPE_CHECKING:
    from pandas import DataFrame

    from probcoupling.analysis.tables import RunSet

MODELS = ("qwen3-4b", "qwen3-8b", "qwen3-14b", "gemma-2-9b-it", "olmo-2-7b-instruct")


def pooled_concordance(runs: "RunSet") -> "DataFrame":
    """The CCCs over the entities of all datasets together, with their sd over seeds."""
    import pandas as pd

    from probcoupling.analysis.estimates import average, point
    from probcoupling.analysis.measures import CONCORDANCE
    from probcoupling.analysis.members import grouped, pooled
    from probcoupling.analysis.tables import CCCS, group_table

    rows = []
    for group in runs.groups():
        seeds = grouped(group.members, lambda member: member.run.seed)
        by_seed = [group.alone(pooled(seed)).measure(CONCORDANCE) for seed in seeds]
        estimates = group.null_floor()
        for name in CONCORDANCE:
            each = [measured[name] for measured in by_seed]
            sd = pd.Series([estimate.value for estimate in each]).std()
            estimates |= {name: average(each), f"{name}_sd": point(sd, "needs two seeds")}
        rows.append(group.row(estimates))
    return group_table(rows, [*CCCS, *(f"{name}_sd" for name in CONCORDANCE)])


class Framing(Install):
    figures = (Figure("fig13", "framing.framing", pooled_concordance),)
    usual_models = ", ".join(MODELS)
    usual_seeds = (0, 1, 2)

    sources: Several[Source] = list(FRAMINGS)
    methods: Several[Method] = ["lora"]

    def suits(self, model: str, size: float, chat: bool) -> bool:
        return model in MODELS
