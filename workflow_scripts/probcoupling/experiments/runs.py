"""From experiments to runs. A run that several experiments need is planned once."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

from probcoupling.analysis.runs import Run
from probcoupling.data.passages.sources import mixture
from probcoupling.errors import require
from probcoupling.experiments.datasets import Dataset
from probcoupling.experiments.grids import Framing, Grid, Install, Mixtures
from probcoupling.readouts.settings import Readout
from probcoupling.settings.loading import suggest
from probcoupling.settings.study import Settings

MIXTURE_MIN_SIZE = 2.6
FRAMING_SEEDS = [0, 1, 2]
FRAMING_MODELS = ("qwen3-4b", "qwen3-8b", "qwen3-14b", "gemma-2-9b-it", "olmo-2-7b-instruct")


@dataclass(frozen=True)
class PlannedRun:
    run: Run
    readout: Readout
    experiments: tuple[str, ...]


def plan_runs(settings: Settings, datasets: dict[str, Dataset]) -> list[PlannedRun]:
    """All runs. A shared one gets the most entities, wordings and attributes asked of it."""
    _require_known("models", settings.models, settings)
    runs: dict[str, PlannedRun] = {}
    for experiment, grids in settings.experiments:
        for grid in grids:
            for new in _grid_runs(settings, datasets, experiment, grid):
                old = runs.get(new.run.key)
                runs[new.run.key] = _shared(old, new) if old else new
    return sorted(runs.values(), key=lambda planned: planned.run.key)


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


def _require_known(key: str, models: list[str], settings: Settings) -> None:
    for slug in models:
        require(
            slug in settings.registry,
            f"`{key}`: unknown model '{slug}'. {suggest(slug, settings.registry)} "
            "Add new models under `registry:` in config.yaml.",
        )


def _models(settings: Settings, key: str, grid: Grid) -> list[str]:
    if grid.models is not None:
        _require_known(f"{key}.models", grid.models, settings)
        return grid.models
    if isinstance(grid, Framing):
        return [slug for slug in settings.models if slug in FRAMING_MODELS]
    if isinstance(grid, Mixtures):
        models = {slug: settings.registry[slug] for slug in settings.models}
        return [s for s, model in models.items() if model.chat and model.size >= MIXTURE_MIN_SIZE]
    return settings.models


def _conditions(settings: Settings, slug: str, grid: Grid) -> list[tuple[str, str, int]]:
    """Source, method and seed of each run of one model."""
    untouched = [("none", "none", 0)]
    if not isinstance(grid, Install | Mixtures):
        return untouched
    model = settings.registry[slug]
    possible = {
        "icl": True,
        "lora": model.trainable,
        "fft": model.trainable and model.size < settings.fft_size_limit,
    }
    sources = [mixture(pi) for pi in grid.pi] if isinstance(grid, Mixtures) else grid.sources
    usual = FRAMING_SEEDS if isinstance(grid, Framing) else [0]
    seeds = next(seeds for seeds in (grid.seeds, settings.seeds, usual) if seeds is not None)
    methods: list[str] = [method for method in grid.methods if possible[method]]
    installed = list(product(sources, methods, seeds))
    return installed if isinstance(grid, Mixtures) else installed + untouched


def _grid_runs(
    settings: Settings, datasets: dict[str, Dataset], experiment: str, grid: Grid
) -> Iterator[PlannedRun]:
    key = f"experiments.{experiment}"
    fictional = experiment != "questions"
    usable = [name for name, dataset in datasets.items() if dataset.fictional == fictional]
    for name in grid.datasets or []:
        require(
            name in usable, f"`{key}.datasets`: the study has no '{name}'. {suggest(name, usable)}"
        )
    most = settings.entities
    readout = Readout(
        entities=min(grid.entities or most, most) if fictional else grid.entities,
        wordings=grid.wordings or settings.wordings,
        completion=settings.completion,
        unrelated=experiment == "leakage" or getattr(grid, "unrelated", False),
    )
    names = usable if grid.datasets is None else grid.datasets
    for name, slug in product(names, _models(settings, key, grid)):
        dataset, model = datasets[name], settings.registry[slug]
        for source, method, seed in _conditions(settings, slug, grid):
            run = Run(
                dataset=name,
                model=slug,
                source=source,
                method=method,
                seed=seed,
                size=model.size,
                chat=model.chat,
                generator=dataset.generator_of(source),
                names_checked=dataset.names_checked,
            )
            yield PlannedRun(run, readout, (experiment,))
