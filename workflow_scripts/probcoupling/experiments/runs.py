"""From experiments to runs. A run that several experiments need is planned once."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from itertools import product

from probcoupling.analysis.runs import Run, varied_labels, varied_text
from probcoupling.data.passages.sources import asserted_share
from probcoupling.errors import require
from probcoupling.experiments.datasets import Dataset, dataset_name, existing_file, plan_datasets
from probcoupling.experiments.grids import Grid, InstallingGrid
from probcoupling.experiments.nudge import Nudge
from probcoupling.readouts.prompt_file import PromptFile, read_prompts, shipped_prompts
from probcoupling.readouts.settings import Readout
from probcoupling.settings.explain import suggest
from probcoupling.settings.study import Settings
from probcoupling.settings.sweeps import Reach, label, reach_of

OF_DATA: tuple[Reach, ...] = ("entities", "passages", "mixtures")
OF_TRAINING: tuple[Reach, ...] = (*OF_DATA, "weights", "lora", "fft")


@dataclass(frozen=True)
class PlannedRun:
    run: Run
    readout: Readout
    experiments: tuple[str, ...]
    settings: Settings
    """The study's, with the run's own value of each varied setting."""
    dataset: Dataset
    epoch: int | None = None
    """For a point of a learning curve, the epoch after which the weights are read."""
    nudge: Readout | None = None
    """If the run is nudged too, on how many entities and wordings."""

    @property
    def data(self) -> str:
        """The varied values that its dataset depends on."""
        return _only(self.run.varied, OF_DATA)

    @property
    def training(self) -> str:
        """The key of the run in whose folder its weights are. Runs may share them."""
        return replace(self.run, varied=_only(self.run.varied, OF_TRAINING)).key


def _only(varied: str, reaches: Collection[Reach]) -> str:
    return varied_text({n: v for n, v in varied_labels(varied).items() if reach_of(n) in reaches})


def plan_runs(settings: Settings) -> list[PlannedRun]:
    """All runs. A shared one gets the most entities, wordings and attributes asked of it."""
    values = {name: {label(v): v for v in listed} for name, listed in settings.vary.items()}

    @cache
    def under(varied: str) -> Settings:
        return settings.with_values({n: values[n][v] for n, v in varied_labels(varied).items()})

    @cache
    def datasets(varied: str) -> dict[str, Dataset]:
        return plan_datasets(under(varied))

    @cache
    def prompts(path: str | None) -> PromptFile | None:
        return read_prompts(existing_file("prompts", path)) if path else None

    datasets("")  # checks their files, even if no run needs them
    runs: dict[str, PlannedRun] = {}
    for experiment, grids in settings.experiments:
        for grid in grids:
            for run in grid_runs(settings, experiment, grid):
                for varied in _variants(settings, values, run):
                    own, dataset = under(varied), datasets(_only(varied, OF_DATA))[run.dataset]
                    made = replace(
                        run,
                        generator=dataset.generator_of(run.source),
                        names_checked=dataset.names_checked,
                        varied=varied,
                    )
                    readout = _readout(own, grid, dataset, prompts(own.prompts))
                    new = PlannedRun(made, readout, (experiment,), own, dataset)
                    if isinstance(grid, Nudge):
                        new = replace(
                            new, nudge=replace(readout, completion=False, unrelated=False)
                        )
                    runs[made.key] = _shared(runs[made.key], new) if made.key in runs else new
    for planned in runs.values():
        _require_true_labels(planned)
    return sorted(runs.values(), key=lambda planned: planned.run.key)


def _require_true_labels(planned: PlannedRun) -> None:
    """A grid or the prompts may set another size than the value that a run is named after."""
    for name in varied_labels(planned.run.varied).keys() & {"entities", "wordings"}:
        asked, used = getattr(planned.settings, name), getattr(planned.readout, name)
        require(
            asked in (None, used),
            f"`vary`: {planned.run.key} would use {used} {name}, not {asked}. Remove `{name}` "
            "from its grid, or list values that it can have.",
        )


def _variants(settings: Settings, labels: Mapping[str, Collection[str]], run: Run) -> Iterator[str]:
    """Every combination of the values of those varied settings that reach the run."""
    model = settings.registry[run.model]
    reached: dict[Reach | None, bool] = {
        "entities": run.dataset in _fictional(settings),
        "passages": not run.untouched,
        "mixtures": bool(asserted_share(run.source)),
        "weights": not model.endpoint,
        "lora": run.method == "lora",
        "fft": run.method == "fft",
        "icl": run.method == "icl",
        "sampled": not model.trainable,
        "readouts": True,
    }
    names = [name for name in labels if reached[reach_of(name)]]
    for chosen in product(*(labels[name] for name in names)):
        yield varied_text(dict(zip(names, chosen, strict=True)))


def epoch_runs(planned: PlannedRun) -> Iterator[PlannedRun]:
    """The points of a run's learning curve, if the study asks for one."""
    run, settings = planned.run, planned.settings
    if settings.read_every_epoch and run.method in ("lora", "fft"):
        for epoch in range(1, getattr(settings, run.method).epochs + 1):
            yield replace(planned, run=run.at_epoch(epoch), epoch=epoch, nudge=None)


def grid_runs(settings: Settings, experiment: str, grid: Grid) -> Iterator[Run]:
    """The runs of one grid that its models are able to make."""
    for dataset, slug, (source, method, seed) in product(
        datasets_of(settings, experiment, grid),
        models_of(settings, experiment, grid),
        grid.conditions(settings.seeds),
    ):
        has_passages = method == "none" or dataset in _fictional(settings)
        if has_passages and not why_unable(settings, grid, slug, method):
            model = settings.registry[slug]
            yield Run(dataset, slug, source, method, seed, size=model.size, chat=model.chat)


def why_unable(settings: Settings, grid: Grid, slug: str, method: str) -> str:
    """Why a model cannot use a method. It is empty if the model can."""
    model = settings.registry[slug]
    if isinstance(grid, Nudge) and not model.trainable:
        return "it is sampled or hosted, so it has no gradients to nudge"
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
    sets = [*settings.question_sets, *map(dataset_name, settings.questions)]
    usable = usual = _fictional(settings) if grid.fictional else sets
    if isinstance(grid, Nudge):  # by default, also the question sets that the study asks
        asking = settings.experiments.questions if "none" in grid.methods else []
        asked = {name for each in asking for name in datasets_of(settings, "questions", each)}
        usable, usual = usable + sets, usual + sorted(asked)
    for name in grid.datasets or []:
        require(
            name in usable,
            f"`experiments.{experiment}.datasets`: the study has no '{name}'. "
            f"{suggest(name, usable)}",
        )
    return usual if grid.datasets is None else grid.datasets


def _fictional(settings: Settings) -> list[str]:
    return [dataset_name(entry) for entry in settings.datasets]


def require_registered(settings: Settings, key: str, models: list[str]) -> None:
    for slug in models:
        require(
            slug in settings.registry,
            f"`{key}`: unknown model '{slug}'. {suggest(slug, settings.registry)} "
            "A hub id such as org/name, or a folder, works too.",
        )


def _readout(
    settings: Settings, grid: Grid, dataset: Dataset, prompts: PromptFile | None
) -> Readout:
    most, usual = settings.entities, shipped_prompts()
    wordings = (prompts or usual).wordings
    return Readout(
        entities=min(grid.entities or most, most) if dataset.fictional else grid.entities,
        prompts=None if prompts == usual else prompts,
        wordings=min(grid.wordings or settings.wordings or wordings, wordings),
        completion=settings.completion,
        unrelated=isinstance(grid, InstallingGrid) and grid.unrelated,
    )


def _shared(old: PlannedRun, new: PlannedRun) -> PlannedRun:
    nudge = _larger(old.nudge, new.nudge) if old.nudge and new.nudge else old.nudge or new.nudge
    experiments = tuple(dict.fromkeys(old.experiments + new.experiments))
    readout = _larger(old.readout, new.readout)
    return replace(old, readout=readout, nudge=nudge, experiments=experiments)


def _larger(a: Readout, b: Readout) -> Readout:
    return replace(
        a,
        entities=a.entities and b.entities and max(a.entities, b.entities),  # None is all
        wordings=max(a.wordings, b.wordings),
        unrelated=a.unrelated or b.unrelated,
    )
