"""Simulated studies, taken through the real table steps. Nothing here is a result."""

from functools import cache
from itertools import product
from types import SimpleNamespace

import numpy as np

from probcoupling.analysis.runs import Run
from probcoupling.analysis.settings import Analysis
from probcoupling.figures.catalogue import write_figure
from probcoupling.figures.tables import read_table
from probcoupling.steps.results import summary, table
from probcoupling.steps.scratch import scratch_table
from probcoupling.streams import stream
from probcoupling.synthetic import settings as synthetic
from probcoupling.synthetic.events import event_percents, event_sets
from probcoupling.synthetic.readout_file import READOUTS, write_runs
from testbed import simulated_readouts as simulate
from testbed.simulated_readouts import FRAMINGS, MAIN, MIXTURES
from testbed.tasks import make_task

ANALYSIS = Analysis(bootstrap=60, permutations=60)
SMALL, LARGE, QUESTIONS = "=$\\frac$ <b>mini", "NA", "$5 <i>& $6 #1"
"""Names that a spreadsheet, mathtext, HTML, pandas or a URL would each like to interpret."""
OF_READOUTS = ["scatter", *(f"fig{n}" for n in range(2, 14) if n != 7)]
OF_READOUTS += ["calibration", "sensitivity"]
FIGURES = [*OF_READOUTS, "fig7"]
"""The other figures need a setting, such as `vary`, and have tests of their own."""
NOTE = "Study $x^$: not the paper's scale."


def sparse_runs(small="smollm2-135m-instruct", large="olmo-2-1b-instruct", questions="example"):
    """The shape of `quick`: most groups are absent, and there is one seed."""
    groups = [(MAIN[0], "lora"), (MAIN[0], "fft"), ("none", "none")]
    groups += product([*MAIN[1:], "mixture-50", *FRAMINGS], ["icl"])
    return [
        *(Run("occupation", small, *group, 0, 0.135, True, "template") for group in groups),
        Run("occupation", large, MAIN[0], "icl", 0, 1.0, True, "template"),
        Run("occupation", large, "none", "none", 0, 1.0, True, "template"),
        Run(questions, small, "none", "none", 0, 0.135, True, "questions"),
    ]


@cache
def sparse_study(folder):
    """A study of the shape of `quick`, with awkward names. Each figure is drawn once."""
    folder.mkdir()
    runs = sparse_runs(SMALL, LARGE, QUESTIONS)
    readouts = write_run_tables(
        runs,
        folder,
        lambda run: simulate.typical(run, entities=25, wordings=1),
        OF_READOUTS,
    )
    write_scratch_tables([("S", 256, "paired"), ("S", 256, "control")], 3, folder)

    def table(name):
        return read_table(folder / "tables" / f"{name}.csv")

    figure = cache(lambda name: write_figure(name, table(name), NOTE, folder))
    return SimpleNamespace(folder=folder, runs=runs, readouts=readouts, table=table, figure=figure)


def runs_of(name, runs):
    """Which runs a figure shows, in outline."""
    if name == "sweep":
        return [run for run in runs if run.varied and not run.untouched]
    if name in ("fig2", "calibration"):
        return [run for run in runs if run.on_questions]
    sources = {"fig13": FRAMINGS} | dict.fromkeys(["fig4", "fig9", "fig10"], (MAIN[1], *MIXTURES))
    chosen = [run for run in runs if run.source in sources.get(name, MAIN)]
    if name in ("fig3", "fig4", "fig5", "fig6"):
        chosen = [run for run in chosen if run.chat and run.method != "fft"]
    if name in ("fig4", "fig9", "fig10"):
        mixed = {(run.model, run.method) for run in chosen if run.source in MIXTURES}
        chosen = [run for run in chosen if (run.model, run.method) in mixed]
    models = {run.model for run in chosen}
    return chosen + [r for r in runs if r.untouched and not r.on_questions and r.model in models]


def write_run_tables(runs, folder, world, names):
    """The CSVs called `names`, in folder/tables. Returns the readouts as step inputs."""
    inputs = simulate.write_runs(runs, folder / "runs", world)
    job = make_task(folder / "tables", inputs)
    for name in names:
        if name == "sensitivity":
            summary(job, runs=runs, analysis=ANALYSIS)
        else:
            table(job, name=name, runs=runs_of(name, runs), analysis=ANALYSIS)
    return inputs


def write_scratch_tables(cells, seeds, folder):
    """table2.csv and fig7.csv for transformers that transfer only if they have a paired set."""
    schedule, inputs = synthetic.Schedule(rates=(1e-3,), checkpoints=2), {}
    folder.mkdir(parents=True, exist_ok=True)
    for size, events, condition in cells:
        cell = synthetic.Cell(size=size, events=events, condition=condition)
        path = inputs[f"cell:{size}/{events}/{condition}"] = folder / f"{size}{events}{condition}"
        runs = [
            (synthetic.Trial(seed=seed, rate=1e-3), _checkpoints(cell, seed))
            for seed in range(seeds)
        ]
        write_runs(path, cell, schedule, runs, {})
    for name in ("table2", "fig7"):
        scratch_table(make_task(folder / "tables", inputs), name=name)


def _checkpoints(cell, seed):
    rng = stream(str(cell), seed)
    target, sets = event_percents(cell, seed) / 100, np.array(synthetic.SETS)[event_sets(cell)]
    transfer = rng.uniform(0.3, 1) ** (256 / synthetic.SIZES[cell.size].width)
    transfer *= cell.condition == "paired"
    values = dict.fromkeys(READOUTS, np.ones((2, len(target)))) | {"loss": np.ones(2)}
    for readout, untrained in (("internal", "asserted-only"), ("verbalized", "frequency-only")):
        learned = np.where(sets == untrained, transfer, 0.95)
        values[readout] = learned * target + (1 - learned) * rng.random((2, len(target)))
    return values
