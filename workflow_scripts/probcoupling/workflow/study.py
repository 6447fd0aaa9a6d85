"""A study as a list of jobs."""

from pathlib import Path

from probcoupling.errors import require
from probcoupling.experiments.datasets import plan_datasets
from probcoupling.experiments.runs import plan_runs
from probcoupling.settings.study import Settings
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
        self.datasets = plan_datasets(settings)
        self.runs = plan_runs(settings, self.datasets)

        runs = [planned.run for planned in self.runs]
        jobs: list[Job] = []
        for name in sorted({run.dataset for run in runs}):
            sources = {run.source for run in runs if run.dataset == name} - {"none"}
            jobs += data_jobs(settings, layout, self.datasets[name], sources)
        for slug in sorted({run.model for run in runs if settings.registry[run.model].id}):
            jobs.append(fetch_job(settings, layout, slug))
        for planned in self.runs:
            jobs += run_jobs(settings, layout, planned)
        jobs += scratch_jobs(settings, layout)
        jobs += result_jobs(settings, self.runs, layout, into=layout)
        self.jobs = {job.output: job for job in jobs}
        """By first output; every job comes after those that make its inputs."""

    def maker(self, path: str) -> Job:
        """The job that writes `path`, which may be a later one of its outputs."""
        if path in self.jobs:
            return self.jobs[path]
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
    training = settings.corpus.training_passages
    require(
        settings.context_passages <= training or settings.frozen_corpus,
        f"`context_passages` is {settings.context_passages}, but `corpus.passages` leaves only "
        f"{training} training passages per entity.",
    )
