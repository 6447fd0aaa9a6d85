"""A study as a list of jobs."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from probcoupling.analysis.runs import Run, varied_text
from probcoupling.errors import require
from probcoupling.experiments.runs import PlannedRun, epoch_runs, plan_runs
from probcoupling.settings.study import Settings
from probcoupling.settings.sweeps import label
from probcoupling.workflow.data_jobs import data_jobs
from probcoupling.workflow.job import Job
from probcoupling.workflow.layout import Layout
from probcoupling.workflow.model_jobs import fetch_job, run_jobs, scratch_jobs
from probcoupling.workflow.result_jobs import figure_names, result_jobs


class Study:
    def __init__(self, settings: Settings) -> None:
        _check_together(settings)
        self.settings = settings
        self.layout = layout = Layout(f"results/{settings.study}")
        self.figures = figure_names(settings)
        self.runs = plan_runs(settings)
        self.datasets = {planned.run.dataset: planned.dataset for planned in self.runs}

        jobs: list[Job] = []
        sharing_data: dict[tuple[str, str], list[PlannedRun]] = defaultdict(list)
        for planned in self.runs:
            _check_context(planned.settings, planned.run)
            sharing_data[planned.run.dataset, planned.data].append(planned)
        for first, *others in sharing_data.values():
            sources = {planned.run.source for planned in (first, *others)} - {"none"}
            jobs += data_jobs(first.settings, layout.under(first.data), first.dataset, sources)
        for slug in sorted({planned.run.model for planned in self.runs}):
            jobs += [fetch_job(settings, layout, slug)] if settings.registry[slug].id else []
        for planned in self.runs:
            for each in (planned, *epoch_runs(planned)):
                jobs += run_jobs(layout, each)
        if settings.vary:
            _check_values_matter(settings, jobs)
        jobs += scratch_jobs(settings, layout)
        jobs += result_jobs(settings, self.runs, layout, into=layout)
        self.jobs = {job.output: job for job in jobs}
        """By first output; every job comes after those that make its inputs."""

    def maker(self, path: str) -> Job:
        """The job that writes `path`, which may be a later one of its outputs."""
        under_first_rule = path.replace(f"{self.settings.analysis.other_suffix}.csv", ".csv")
        if under_first_rule in self.jobs:
            return self.jobs[under_first_rule]
        folder = Path(path).parent
        first = next(
            f for f in ("filtered.parquet", "items.parquet") if f"{folder}/{f}" in self.jobs
        )
        return self.jobs[f"{folder}/{first}"]


def _check_together(settings: Settings) -> None:
    """Values that are possible one by one, but not together."""
    require(
        settings.study != "paper" or settings.names.method != "none" or settings.frozen_corpus,
        "`names.method`: the paper study checks its names. Use `wikipedia` or `titles`.",
    )
    servers: dict[str, str | None] = {}
    for slug, model in settings.registry.items():
        if endpoint := model.endpoint:
            require(
                servers.setdefault(endpoint.model, endpoint.base_url) == endpoint.base_url,
                f"`registry.{slug}`: another server's model is also named '{endpoint.model}'. "
                "Replies are stored under that name, and a server may not report which model it "
                "really runs, so give each model its own name.",
            )


def _check_context(settings: Settings, run: Run) -> None:
    training = settings.corpus.training_passages
    require(
        settings.context_passages <= training or settings.frozen_corpus or run.method != "icl",
        f"`context_passages` is {settings.context_passages}, but `corpus.passages` leaves only "
        f"{training} training passages per entity.",
    )


def _check_values_matter(settings: Settings, jobs: Sequence[Job]) -> None:
    """A sweep over a setting that no job reads would show a flat line that means nothing."""
    named: dict[str, list[Job]] = defaultdict(list)
    for job in jobs:
        for part in re.split("[/+]", job.output):
            named[part].append(job)
    for name, values in settings.vary.items():
        work: dict[frozenset[str], str] = {}
        for value in map(label, values):
            done = frozenset(
                repr((job.step, job.settings, job.files, job.precision))
                for job in named[varied_text({name: value})]
            )
            require(done, f"`vary`: `{name}` reaches no run of this study. Remove it, or add some.")
            require(
                work.setdefault(done, value) == value,
                f"`vary`: in this study `{name}` gives the same runs at {work[done]} and {value}.",
            )
