"""Whole studies with a pretend model: real data, prompts, tables, figures and report jobs.

Nothing here is a result.
"""

import shutil
from contextlib import chdir
from dataclasses import replace
from itertools import chain
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pandas as pd
import yaml
from scipy.special import expit, logit

from probcoupling.analysis.csv_file import write_csv
from probcoupling.data.passages.contexts import exposure, shown_in_context
from probcoupling.figures.tables import read_table
from probcoupling.readouts import protocol
from probcoupling.readouts.readout_file import write_readouts
from probcoupling.settings.loading import load_settings
from probcoupling.streams import stream
from probcoupling.workflow.result_jobs import result_jobs
from probcoupling.workflow.store.fingerprint import step_file
from probcoupling.workflow.study import Study
from testbed.simulated_readouts import number_masses
from testbed.tasks import make_task
from tests.figures.studies import write_scratch_tables

REVISION = "0123456789abcdef0123456789abcdef01234567"
CHEAP = {"analysis": {"bootstrap": 40, "permutations": 100}, "corpus": {"passages": 23}}
QUICK = CHEAP | {
    "models": ["smollm3-3b"],
    "datasets": ["occupation"],
    "entities": 30,
    "wordings": 1,
    "question_sets": ["example"],
    "experiments": {
        "questions": {},
        "install": [
            {"sources": ["frequency-concise", "asserted-concise"], "methods": ["icl"]},
            {"sources": ["frequency-concise"], "methods": ["lora"]},
        ],
    },
    "scratch": {"sizes": ["S"], "events": [256], "table_size": "S", "table_events": 256},
}
"""The runs of `quick`."""


def plan(settings, name="mine"):
    Path(f"{name}.yaml").write_text(yaml.safe_dump(settings))
    return Study(load_settings({"study": f"{name}.yaml"}, Path("no config")))


def run_job(job, **changes):
    step = resolve_name(f"probcoupling.steps.{step_file(job.step).stem}:{job.step}")
    inputs = {role: Path(path) for role, path in {**job.inputs, **job.files}.items()}
    step(make_task(Path(job.output).parent, inputs, store=Path("store")), **job.settings | changes)


def pretend_readouts(job, run, readout):
    """One belief about each item drives both readouts, and an answer put in sways the number."""

    def score(queries):
        for query in queries:
            probe, prompt = query.probe, query.prompt
            said = probe.realised if probe.relevant and not run.untouched else 0.5
            noise = stream(run.key, probe.item, probe.attribute).normal(0, 0.5)
            belief = logit(0.1 + 0.8 * said) + noise
            turns = "".join(f"<|{m['role']}|>\n{m['content']}<|end|>\n" for m in prompt.messages())
            text = turns + "<|assistant|>\n" * bool(turns) + prompt.prefill
            for_a = belief * (1 - 2 * query.order)
            if query.kind != "confidence":
                p = expit(1.5 * for_a + 0.3)
                yield {"prompt": text, "p_a": 0.9 * p, "p_b": 0.9 * (1 - p)}
                continue
            wobble = stream(run.key, probe.item, "number").normal(0, 0.3) * (1 - 2 * query.order)
            c = expit((for_a + wobble) * (1 if query.answer == "A" else -1) + 0.4)
            masses = number_masses(np.clip([c], 0.05, 0.95), mass=0.9)
            yield {"prompt": f"{text} 0.", **{name: own[0] for name, own in masses.items()}}

    shown = None
    if not run.untouched:
        shown = exposure(passages := pd.read_parquet(job.inputs["training_set"]))
    if run.method == "icl":
        draw = {key: job.settings[key] for key in ("passages", "seed", "independent_draw")}
        shown = shown_in_context(passages, **draw)
    items = protocol.probes_by_item(pd.read_parquet(job.inputs["probes"]), readout, shown)
    rows = protocol.ask(list(chain(*items)), lambda queries: list(score(queries)), readout)
    Path(job.output).parent.mkdir(parents=True)
    about = {"model_id": run.model, "revision": REVISION, "device": "cpu", "dtype": "float32"}
    write_readouts(Path(job.output), [rows], spec={}, spec_hash="", libraries=[], **about)


def make_runs(study, finished=lambda run: True):
    """The data, and the readouts of the `finished` runs."""
    for job in study.jobs.values():
        if job.output.startswith(f"{study.layout.root}/data/"):
            run_job(job)
    for planned in study.runs:
        if finished(planned.run):
            job = study.jobs[study.layout.run(planned.run.key)]
            pretend_readouts(job, planned.run, planned.readout)


def results_of(study, *, draw=True):
    """Tables and figures, with Table 2 if a run has finished. Gives the report's job."""
    layout, any_run = study.layout, Path(study.layout.root, "runs").exists()

    def exists(path):
        return Path(path).exists() or (any_run and "/synthetic/" in path)

    *jobs, report = result_jobs(study.settings, study.runs, layout, into=layout, exists=exists)
    cells = study.settings.scratch.cells()["fig7"] if any_run else []
    write_scratch_tables(cells, 2, Path(layout.root))
    for job in jobs:
        if job.step not in ("figure", "scratch_table"):
            run_job(job)
    if draw:
        draw_figures(jobs)
    return report


def draw_figures(jobs):
    """Only those that the page shows. A twin under the other rule is a copy, which saves time."""
    for job in jobs:
        if job.step == "figure" and not read_table(job.inputs["table"]).empty:
            if suffix := job.settings["suffix"]:
                for end in (".png", ".pdf"):
                    twin = job.output.removesuffix(".png")
                    shutil.copy(twin.removesuffix(suffix) + end, twin + end)
            else:
                run_job(job)


def quick(folder):
    folder.mkdir()
    with chdir(folder):
        make_runs(study := plan(QUICK, "quick-sized"))
        run_job(job := results_of(study))
    return folder, job


def partial(folder):
    """Two models and a sweep. Only the larger model has finished, and only in context."""
    settings = QUICK | {"models": ["smollm3-3b", "olmo-2-1b-instruct"]}
    settings["vary"] = {"context_passages": [5, 10]}
    with chdir(folder):
        study = plan(settings, "partial")
        make_runs(study, lambda run: run.method == "icl" and run.size > 2)
        run_job(job := results_of(study))
    return folder, job


def empty(folder):
    with chdir(folder):
        run_job(job := results_of(plan(QUICK, "empty")))
    return folder, job


def paper(folder):
    """The paper's 21 models and all its runs. Each model has the numbers of one small study."""
    whole = CHEAP | {"question_sets": ["example"], "entities": 20, "wordings": 1}
    whole["scratch"] = {"events": [16, 64, 256], "table_events": 256}
    whole["experiments"] = {
        name: {} for name in ("questions", "install", "leakage", "mixtures", "framing")
    }
    with chdir(folder):
        study = plan(whole, "paper-sized")
        one = plan(
            whole | {"models": ["qwen3-8b"], "datasets": ["occupation"], "seeds": [0]}, "one"
        )
        make_runs(one)
        small = results_of(one, draw=False)
        *jobs, report = result_jobs(study.settings, study.runs, study.layout, into=study.layout)
        runs = report.settings["runs"]
        models = pd.DataFrame(map(vars, runs))[["model", "size", "chat"]].drop_duplicates()
        Path(study.layout.root, "tables").mkdir(parents=True)
        for role, path in report.inputs.items():
            if role.startswith("table:"):
                table = read_table(small.inputs[role])
                if "model" in table:
                    own = (
                        models[models["chat"]]
                        if role[6:10] in ("fig3", "fig4", "fig5", "fig6")
                        else models
                    )
                    own = own.head(5) if role.startswith("table:fig13") else own
                    numbers = table.drop(columns=models.columns, errors="ignore")
                    table = own.merge(numbers, how="cross")[list(table)]
                write_csv(table, Path(path))
        draw_figures(jobs)
        inputs = small.inputs | {r: p for r, p in report.inputs.items() if Path(p).exists()}
        for run in runs:
            same = replace(run, model="qwen3-8b", seed=0)
            same = same if run.on_questions else replace(same, dataset="occupation")
            inputs[f"readouts:{run.key}"] = one.layout.run(same.key)
        run_job(job := replace(report, inputs=inputs))
    return folder, job
