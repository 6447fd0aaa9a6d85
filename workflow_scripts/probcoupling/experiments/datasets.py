"""A study's datasets, fictional or questions, each checked before any job starts."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from probcoupling.data.entities.definition import check_capacity, load_definition
from probcoupling.data.entities.targets import LEVELS
from probcoupling.data.passages.sources import FRAMINGS, corpora_of
from probcoupling.data.questions.public_sets import USUAL_SIZE, original_files
from probcoupling.data.questions.source import QuestionSource
from probcoupling.data.table_file import SUFFIXES
from probcoupling.errors import InputError, require
from probcoupling.settings.base import SLUG, expand_home
from probcoupling.settings.explain import suggest
from probcoupling.settings.study import Settings
from probcoupling.settings.yaml_file import read_mapping
from probcoupling.shipped import workflow_root

if TYPE_CHECKING:
    from probcoupling.data.user_corpus import UserCorpus

BUILT_IN = workflow_root() / "resources" / "datasets"
EXAMPLE_QUESTIONS = workflow_root() / "resources" / "questions" / "example.csv"
EXAMPLE_SIZE = 24
"""Its questions. Counting them would slow the start of every command."""
HUB_QUESTIONS = 1500
"""A guess at the size of a hub dataset, which is not known before its download."""


@dataclass(frozen=True, kw_only=True)
class Dataset:
    name: str
    generator: str
    """`template` or `llm` for a fictional dataset, `user` for the user's table, or `questions`."""
    files: dict[str, Path]
    """What it is made from, by role."""
    size: int
    """How many entities or questions to plan for."""
    names_checked: bool = False
    levels: Sequence[float] = ()
    """The distinct targets of its entities."""
    frozen: Path | None = None
    table: "UserCorpus | None" = None
    limit: int | None = None
    """How many of its questions to use; None for the usual number."""
    questions: QuestionSource | None = None
    """Its entry in the setting `questions`, if it has one."""

    @property
    def fictional(self) -> bool:
        return self.generator != "questions"

    def generator_of(self, source: str) -> str:
        if self.frozen and source != "none":
            summary = self.frozen_file(f"passages/{corpora_of(source)[0]}/summary.json")
            return json.loads(summary.read_bytes())["generator"]
        return "template" if source in FRAMINGS and not self.table else self.generator

    def frozen_file(self, name: str) -> Path:
        assert self.frozen
        return _frozen_file(self.frozen, name)


def plan_datasets(settings: Settings) -> dict[str, Dataset]:
    datasets: dict[str, Dataset] = {}
    for dataset in (*_fictional(settings), *_questions(settings)):
        require(
            dataset.name not in datasets,
            f"Two datasets would be named '{dataset.name}'. Rename the file of one.",
        )
        datasets[dataset.name] = dataset
    return datasets


def existing_file(key: str, name: str, hint: str = "") -> Path:
    path = Path(expand_home(name))
    require(path.is_file(), f"`{key}`: there is no file '{name}'. {hint}".strip())
    return path


def dataset_name(path: str | Path | QuestionSource) -> str:
    """A dataset is named after its file, or after its id on the hub."""
    stem, path = (
        (path.stem, path.path) if isinstance(path, QuestionSource) else (Path(path).stem, path)
    )
    name = re.sub(r"[^a-z0-9._]+", "-", stem.lower()).strip("-._")
    require(re.fullmatch(SLUG, name), f"{path}: put Latin letters or digits in the file's name.")
    return name


def _fictional(settings: Settings) -> Iterator[Dataset]:
    built_in = {path.stem: path for path in BUILT_IN.glob("*.yaml")}
    for entry in settings.datasets:
        if settings.frozen_corpus:
            yield _frozen(settings, Path(settings.frozen_corpus), dataset_name(entry))
            continue
        path = built_in.get(entry) or existing_file("datasets", entry, suggest(entry, built_in))
        if path.suffix.lower() in SUFFIXES and not _defines_a_dataset(path):
            yield _users_table(settings, path)
            continue
        check_capacity(load_definition(path), settings.entities)
        for level in settings.levels:
            settings.mixture_q.of(level)
        yield Dataset(
            name=dataset_name(path),
            generator=settings.generator,
            files={"definition": path},
            size=settings.entities,
            names_checked=settings.names.method != "none",
            levels=settings.levels,
        )


def _defines_a_dataset(path: Path) -> bool:
    """Whether a .json or .txt file is YAML that defines a dataset, and so is not a table."""
    try:
        return path.suffix.lower() in (".json", ".txt") and "claim" in read_mapping(path)
    except InputError:
        return False


def _users_table(settings: Settings, path: Path) -> Dataset:
    from probcoupling.data.user_corpus import read_user_corpus

    name = dataset_name(path)
    table = read_user_corpus(path, name, settings.entities)
    levels = _given_levels(settings, path, [(each.target, each.q) for each in table.entities])
    files, size = {"table": path}, len(table.entities)
    return Dataset(name=name, generator="user", files=files, size=size, levels=levels, table=table)


def _given_levels(
    settings: Settings, origin: Path, targets: Sequence[tuple[float, float]]
) -> list[float]:
    """The levels of entities that come with their own p and q, which no setting may contradict."""
    levels = sorted({p for p, _ in targets})
    require(
        tuple(settings.levels) == LEVELS
        or (
            set(levels) <= set(settings.levels)
            and len(levels) == min(len(targets), len(settings.levels))
        ),
        f"`levels` cannot change the targets in {origin}, which are "
        f"{', '.join(map(str, levels))}. Remove the setting.",
    )
    require(
        all(settings.mixture_q.of(p) in (None, q) for p, q in targets),
        f"`mixture_q` cannot change the q of the entities in {origin}. Remove the setting.",
    )
    return levels


def _frozen_file(folder: Path, name: str) -> Path:
    hint = "Use the `data` folder of a run that had this dataset and source."
    return existing_file("frozen_corpus", str(folder / name), hint)


def _frozen(settings: Settings, corpus: Path, name: str) -> Dataset:
    import pyarrow.parquet as pq

    require(
        not corpus.resolve().is_relative_to(Path("results", settings.study).resolve()),
        f"`frozen_corpus`: {corpus} is this study's own output, which a run overwrites. "
        "Copy it somewhere else first.",
    )
    folder = corpus / name
    items = pq.read_table(_frozen_file(folder, "items.parquet"), columns=["target", "q"])
    targets = [(item["target"], item["q"]) for item in items.to_pylist()]
    require(
        len(targets) >= settings.entities,
        f"`entities` is {settings.entities}, but {folder} holds only {len(targets)}.",
    )
    summaries = [json.loads(path.read_bytes()) for path in folder.glob("passages/*/summary.json")]
    names = json.loads(_frozen_file(folder, "names.json").read_bytes())
    return Dataset(
        name=name,
        generator=min((summary["generator"] for summary in summaries), default="template"),
        files={},
        size=settings.entities,
        names_checked=names["method"] != "none",
        levels=_given_levels(settings, folder, targets[: settings.entities]),
        frozen=folder,
    )


def _questions(settings: Settings) -> Iterator[Dataset]:
    for name in settings.question_sets:
        files, limit = {}, settings.questions_per_set
        if name == "example":
            files, size = {"file": EXAMPLE_QUESTIONS}, min(limit or EXAMPLE_SIZE, EXAMPLE_SIZE)
        else:
            size = limit or USUAL_SIZE[name]
            if settings.question_folder:
                folder = Path(settings.question_folder)
                files = {f"file:{p.relative_to(folder)}": p for p in original_files(folder, name)}
        yield Dataset(name=name, generator="questions", files=files, size=size, limit=limit)
    for entry in settings.questions:
        from probcoupling.data.questions.user_files import read_questions

        files = {} if entry.on_hub else {"file": existing_file("questions", entry.path)}
        size = entry.sample or HUB_QUESTIONS
        if files:
            size = len(read_questions(files["file"], entry)[: entry.sample])
        yield Dataset(
            name=dataset_name(entry),
            generator="questions",
            files=files,
            size=size,
            limit=entry.sample,
            questions=entry,
        )
