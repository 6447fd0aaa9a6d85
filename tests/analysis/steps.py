"""The analysis steps, called as the workflow calls them, and the same tables without files."""

import pandas as pd

from probcoupling.analysis.findings import findings
from probcoupling.analysis.members import from_prompts
from probcoupling.analysis.runs import Run
from probcoupling.analysis.settings import Analysis
from probcoupling.analysis.summary import summarise
from probcoupling.analysis.tables import RunSet
from probcoupling.experiments.registry import table_maker
from testbed.simulated_readouts import prompt_rows

QUICK = Analysis(bootstrap=200, permutations=199)


def runs_of(source="frequency-concise", method="lora", seeds=1, datasets=("occupation",), **more):
    about = {"model": "m", "generator": "template"} | more
    return [
        Run(dataset=dataset, source=source, method=method, seed=seed, **about)
        for dataset in datasets
        for seed in range(seeds)
    ]


def reader(world):
    return lambda run: prompt_rows(run, world(run) if callable(world) else world)


def table_of(name, runs, world, analysis=QUICK) -> pd.DataFrame:
    return table_maker(name)(RunSet(runs, from_prompts(reader(world), analysis), analysis))


def summary_of(runs, world, analysis=QUICK) -> dict[str, pd.DataFrame]:
    return summarise(RunSet(runs, from_prompts(reader(world), analysis), analysis))


def findings_of(runs, world, analysis=QUICK) -> pd.DataFrame:
    return findings(RunSet(runs, from_prompts(reader(world), analysis), analysis))
