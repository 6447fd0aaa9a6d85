"""From experiments to runs. A run that several experiments need is planned once."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

from probcoupling.analysis.runs import Run
from probcoupling.errors import require
from probcoupling.experiments.datasets import Dataset, dataset_name
from probcoupling.experiments.grids import Grid, InstallingGrid
from probcoupling.readouts.settings import Readout
from probcoupling.settings.explain import suggest
from probcoupling.settings.study import Settings


@dataclass(frozen=True)
class PlannedRun:
    run: Run
    readout: Readout
    experiments: tuple[str, ...]


def plan_runs(settings: Settings, datasets: dict[str, Dataset]) -> list[PlannedRun]:
    """All runs. A shared one gets the most entities, wordings and attributes asked of it."""
    runs: dict[str, PlannedRun] = {}
    for experiment, grids in settings.experiments:
        for grid in grids:
            readout = _readout(settings, grid)
            for run in grid_runs(settings, experiment, grid):
                dataset = datasets[run.dataset]
                generator = dataset.generator_of(run.source)
                run = replace(run, generator=generator, names_checked=dataset.names_checked)
                new, old = PlannedRun(run, readout, (experiment,)), runs.get(run.key)
                runs[run.key] = _shared(old, new) if old else new
    return sorted(runs.values(), key=lambda planned: planned.run.key)


def grid_runs(settings: Settings, experiment: str, grid: Grid) -> Iterator[Run]:
    """The runs of one grid that its models are able to make."""
    for dataset, slug, (source, method, seed) in product(
        datasets_of(settings, experiment, grid),
        models_of(settings, experiment, grid),
        grid.conditions(settings.seeds),
    ):
        if not why_unable(settings, slug, method):
            model = settings.registry[slug]
            yield Run(dataset, slug, source, method, seed, size=model.size, chat=model.chat)


def why_unable(settings: Settings, slug: str, method: str) -> str:
    """Why a model cannot use a method. It is empty if the model can."""
    model = settings.registry[slug]
    if method in ("lora", "fft") and not model.trainable:
        return "it is sampled or hosted, so it cannot be trained"
    if method == "fft" and model.size >= settings.fft_size_limit:
        return f"`fft_size_limit` is {settings.fft_size_limit:g} billion parameters"
    return ""


def models_of(settings: Settings, experiment: str, grid: Grid) -> list[str]:
    if grid.models is not None:
        require_registered(settings, f"experiments.{experiment}.models", grid.models)
        return grid.models
    models = {slug: settings.registry[slug] for slug in settings.models}
    return [slug for slug, model in models.items() if grid.suits(slug, model.size, model.chat)]


def datasets_of(settings: Settings, experiment: str, grid: Grid) -> list[str]:
    listed = settings.datasets if grid.fictional else [*settings.question_sets, *settings.questions]
    usable = [dataset_name(entry) for entry in listed]
    for name in grid.datasets or []:
        require(
            name in usable,
            f"`experiments.{experiment}.datasets`: the study has no '{name}'. "
            f"{suggest(name, usable)}",
        )
    return usable if grid.datasets is None else grid.datasets


def require_registered(settings: Settings, key: str, models: list[str]) -> None:
    for slug in models:
        require(
            slug in settings.registry,
            f"`{key}`: unknown model '{slug}'. {suggest(slug, settings.registry)} "
            "A hub id such as org/name, or a folder, works too.",
        )


def _readout(settings: Settings, grid: Grid) -> Readout:
    most = settings.entities
    return Readout(
        entities=min(grid.entities or most, most) if grid.fictional else grid.entities,
        wordings=grid.wordings or settings.wordings,
        completion=settings.completion,
        unrelated=isinstance(grid, InstallingGrid) and grid.unrelated,
    )


def _shared(old: PlannedRun, new: PlannedRun) -> PlannedRun:
    a, b = old.readout, new.readout
    readout = replace(
        a,
        entities=a.entities and b.entities and max(a.entities, b.entities),  # None is all
        wordings=max(a.wordings, b.wordings),
        unrelated=a.unrelated or b.unrelated,
    )
    experiments = tuple(dict.fromkeys(old.experiments + new.experiments))
    return replace(old, readout=readout, experiments=experiments)
