"""The steps that make datasets (sections B.2 and B.3).

Modules that need a network library are imported by the steps that use them, and by no others.
"""

import shutil
from collections.abc import Sequence

import pandas as pd

from probcoupling.data.entities.definition import Definition, load_definition
from probcoupling.data.entities.draw import (
    Entity,
    draw_entities,
    probes,
    read_entities,
    save_entities,
)
from probcoupling.data.entities.names import NameCheck
from probcoupling.data.entities.targets import INDEPENDENT, LEVELS, MixtureQ
from probcoupling.data.passages import templates
from probcoupling.data.passages.biographies import Biographies, read_biographies
from probcoupling.data.passages.corpus import save_corpus
from probcoupling.data.passages.settings import Corpus, Generation
from probcoupling.data.passages.sources import corpora_of, style_of
from probcoupling.data.passages.training_set import training_set as build_training_set
from probcoupling.data.questions.reduction import write_public_set
from probcoupling.data.questions.source import QuestionSource
from probcoupling.data.questions.user_files import write_user_questions
from probcoupling.data.user_corpus import read_user_corpus
from probcoupling.endpoint.settings import Endpoint
from probcoupling.steps.task import Task


def entities(
    task: Task,
    *,
    dataset: str,
    entities: int,
    seed: int,
    names: NameCheck,
    levels: Sequence[float] = LEVELS,
    mixture_q: MixtureQ = INDEPENDENT,
) -> None:
    """Draw a fictional dataset's entities and write the questions about them."""
    from probcoupling.data.entities.wikipedia import name_checker

    definition = _definition(task)
    taken = name_checker(names, store=task.store, titles=task.inputs.get("titles"))
    drawn, redrawn = draw_entities(
        definition,
        taken,
        dataset=dataset,
        entities=entities,
        seed=seed,
        levels=levels,
        mixture_q=mixture_q,
    )
    asked = probes(definition, drawn, seed)
    save_entities(task.out, drawn, asked, name_check=names.method, redrawn=redrawn)


def user_entities(task: Task, *, dataset: str, entities: int, seed: int) -> None:
    """Take the entities and their questions from the user's table."""
    own = read_user_corpus(task.inputs["table"], dataset, entities)
    save_entities(task.out, own.entities, own.probes(seed))


def user_passages(task: Task, *, dataset: str, entities: int, source: str) -> None:
    """Take one corpus from the user's table, unfiltered."""
    own = read_user_corpus(task.inputs["table"], dataset, entities)
    save_corpus(own.passages(source), task.out, generator="user", source=source)


def template_biographies(task: Task, *, seed: int) -> None:
    """Write each entity's three biographies with the template grammar."""
    biographies = templates.template_biographies(_definition(task), _entities(task), seed)
    biographies.to_parquet(task.out / "biographies.parquet", index=False)


def llm_biographies(task: Task, *, seed: int, endpoint: Endpoint, generation: Generation) -> None:
    """Have an LLM write each entity's three biographies."""
    from probcoupling.data.passages.llm import LlmGenerator

    llm = LlmGenerator(_definition(task), endpoint, generation, task.store)
    llm.save_biographies(task.out, _entities(task), seed)


def template_passages(task: Task, *, source: str, corpus: Corpus) -> None:
    """Write and filter one corpus with the template grammar."""
    templates.save_passages(
        task.out, _definition(task), _entities(task), _biographies(task, source), source, corpus
    )


def llm_passages(
    task: Task, *, source: str, corpus: Corpus, endpoint: Endpoint, generation: Generation
) -> None:
    """Have an LLM write one corpus, and filter it."""
    from probcoupling.data.passages.llm import LlmGenerator

    llm = LlmGenerator(_definition(task), endpoint, generation, task.store)
    llm.save_passages(task.out, _entities(task), _biographies(task, source), source, corpus)


def training_set(task: Task, *, source: str, corpus: Corpus) -> None:
    """Build one source's training set from its filtered passages."""
    corpora = {c: pd.read_parquet(task.inputs[f"passages:{c}"]) for c in corpora_of(source)}
    passages = build_training_set(_entities(task), corpora, source, corpus)
    passages.to_parquet(task.out / "training_set.parquet", index=False, compression="zstd")


def question_set(task: Task, *, name: str, questions: int | None, seed: int) -> None:
    """Reduce one of the five public question sets to two options, and sample it."""
    files = [(role.removeprefix("file:"), path) for role, path in sorted(task.inputs.items())]
    write_public_set(task.out, name, files, size=questions, seed=seed)


def user_questions(
    task: Task, *, questions: int | None, seed: int, source: QuestionSource | None = None
) -> None:
    """Take all of the user's own questions, or a seeded sample of them."""
    write_user_questions(task.out, task.inputs["file"], source, size=questions, seed=seed)


def hub_questions(task: Task, *, source: QuestionSource, questions: int | None, seed: int) -> None:
    """The same for one split of a dataset on the hub."""
    from probcoupling.data.questions.hub import write_hub_questions

    write_hub_questions(task.out, source, task.store, size=questions, seed=seed)


def copy_frozen(task: Task) -> None:
    """Copy the files of a frozen corpus in place of those that a generator would write."""
    for name, path in task.inputs.items():
        shutil.copyfile(path, task.out / name)


def _definition(task: Task) -> Definition:
    return load_definition(task.inputs["definition"])


def _entities(task: Task) -> list[Entity]:
    return read_entities(task.inputs["items"])


def _biographies(task: Task, source: str) -> Biographies:
    return read_biographies(task.inputs["biographies"]) if style_of(source).detailed else {}
