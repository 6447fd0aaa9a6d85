"""Which experiments a study runs: those that it names, and nothing asked for is passed over."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from probcoupling.analysis.runs import Run
from probcoupling.errors import require
from probcoupling.experiments.datasets import dataset_name
from probcoupling.experiments.grids import Grid, InstallingGrid
from probcoupling.experiments.nudge import Nudge
from probcoupling.experiments.questions import Questions
from probcoupling.experiments.runs import (
    datasets_of,
    grid_runs,
    models_of,
    require_registered,
    why_unable,
)
from probcoupling.experiments.scratch import Scratch
from probcoupling.settings.study import Settings

Layers = Sequence[Mapping[str, Any]]
"""The layers of settings that the user wrote, each overriding those before it."""


def select_experiments(settings: Settings, layers: Layers) -> Settings:
    """The settings with every experiment plainly on or off, or an error if something cannot run."""
    require_registered(settings, "models", settings.models)
    settings = _with_asked_questions(_only_named(settings, layers), layers)
    runs = []
    for experiment, grids in settings.experiments:
        for grid in grids:
            own = list(grid_runs(settings, experiment, grid))
            for fault, fatal in _faults(settings, experiment, grid, own):
                message = f"`experiments.{experiment}`: {fault}"
                # A built-in study's grids serve whichever models and datasets they are given.
                require(not fatal or _last(layers, "experiments", experiment) < 0, message)
                print(f"Left out of {message}", file=sys.stderr)
            runs += own
    _require_used(settings, layers, runs)
    return settings


def _last(layers: Layers, *path: str) -> int:
    """The position of the last layer that sets `path`, or -1."""

    def sets(layer: Any, path: Sequence[str]) -> bool:
        return not path or (path[0] in layer and sets(layer[path[0]], path[1:]))

    return max((index for index, layer in enumerate(layers) if sets(layer, path)), default=-1)


def _only_named(settings: Settings, layers: Layers) -> Settings:
    """A study that asks for no experiment by name runs all that it does not turn off."""
    experiments = settings.experiments
    named = {name: getattr(experiments, name) for name in experiments.model_fields_set}
    if "scratch" in settings.model_fields_set:
        named["scratch"] = settings.scratch.seeds
    if not any(named.values()):
        for layer in layers:
            require(
                layer.get("experiments") != {},
                "`experiments:` is empty. Name the experiments to run, or remove it to run all.",
            )
            for key, value in {**layer.get("experiments", {}), **layer}.items():
                require(
                    value is not None or key not in named,
                    f"`{key}:` is empty and the study names no other experiment, so this could "
                    f"mean either of two things. Write `{key}: {{}}` to run it alone, or "
                    f"`{key}: []` to run all the others.",
                )
        return settings
    off: dict[str, Any] = {name: [] for name, _ in experiments if name not in named}
    scratch = settings.scratch if "scratch" in named else Scratch(seeds=[])
    update = {"experiments": experiments.model_copy(update=off), "scratch": scratch}
    return settings.model_copy(update=update)


def _with_asked_questions(settings: Settings, layers: Layers) -> Settings:
    """Questions that the user lists are asked, unless a later layer decides otherwise.

    Beside `experiments.questions` itself, `question_sets` is only what its grids may choose from.
    """
    grids, decided = settings.experiments.questions, _last(layers, "experiments", "questions")
    asked: list[str] = []
    if _last(layers, "question_sets") > decided:
        asked += settings.question_sets
    if _last(layers, "questions") >= decided:
        asked += map(dataset_name, settings.questions)
    covered = {name for grid in grids for name in datasets_of(settings, "questions", grid)}
    missing = [name for name in dict.fromkeys(asked) if name not in covered]
    if not missing:
        return settings
    update = {"questions": [*grids, Questions(datasets=missing)]}
    experiments = settings.experiments.model_copy(update=update)
    return settings.model_copy(update={"experiments": experiments})


def _faults(
    settings: Settings, experiment: str, grid: Grid, runs: Sequence[Run]
) -> Iterator[tuple[str, bool]]:
    """What a grid asks for in vain, and whether that leaves a model or a method with no run."""
    models = models_of(settings, experiment, grid)
    if not models:
        usual = f"It takes {grid.usual_models} from the study's `models`, unless it lists its own."
        yield f"a grid has no model. {usual}", True
    elif not datasets_of(settings, experiment, grid):
        key = "datasets" if grid.fictional else "question_sets"
        yield f"a grid has no dataset. List one under `{key}`, or remove the grid.", True
    elif isinstance(grid, Nudge):
        yield from _nudge_faults(settings, grid, models, runs)
    elif not isinstance(grid, InstallingGrid) or (runs and not grid.methods):
        return  # it asks for untouched models alone
    elif all(method == "none" for _, method, _ in grid.conditions(settings.seeds)):
        yield "a grid has an empty list, so it installs nothing. Fill it or remove the grid.", True
    else:
        made = {(run.model, run.method) for run in runs if not run.untouched}
        listed = "methods" in grid.model_fields_set
        for slug in models:
            idle = all(model != slug for model, _ in made)
            for method in grid.methods:
                if (why := why_unable(settings, grid, slug, method)) and (listed or idle):
                    unused = all(used != method for _, used in made)
                    fault = f"'{slug}' cannot use `{method}`, as {why}. Give it a grid without it."
                    yield fault, idle or unused or grid.models is not None


def _nudge_faults(
    settings: Settings, grid: Nudge, models: Sequence[str], runs: Sequence[Run]
) -> Iterator[tuple[str, bool]]:
    """A model that cannot be nudged is left out, unless the grid names it or has no other."""
    for slug in models:
        for why in sorted({why_unable(settings, grid, slug, m) for m in grid.methods} - {""}):
            yield (
                f"'{slug}' cannot make the grid's runs, as {why}.",
                not runs or grid.models is not None,
            )
    for name in datasets_of(settings, "nudge", grid):
        if all(run.dataset != name for run in runs):
            advice = "Fill its empty lists; a question set needs `none` among the `methods`."
            yield f"a grid has no run on '{name}'. {advice}", True


def _require_used(settings: Settings, layers: Layers, runs: Sequence[Run]) -> None:
    """Each listed model and dataset has a run, unless a later layer chose the experiments."""
    decided = max(0, _last(layers, "experiments"))
    for key, listed, used in [
        ("models", settings.models, {run.model for run in runs}),
        ("datasets", list(map(dataset_name, settings.datasets)), {run.dataset for run in runs}),
    ]:
        for name in listed if _last(layers, key) >= decided else []:
            require(
                name in used,
                f"`{key}` lists '{name}', but no experiment of the study would use it. Remove it, "
                "or add a grid that takes it under `experiments:`.",
            )
    require(
        runs or settings.scratch.seeds,
        "The study would run nothing. Name an experiment under `experiments:`, or `scratch: {}`.",
    )
