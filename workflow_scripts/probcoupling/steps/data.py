"""The steps that make datasets (sections B.2 and B.3)."""

import json
import math
import shutil
from functools import partial

import pandas as pd

from probcoupling.data.entities.definition import load_definition
from probcoupling.data.entities.draw import draw_entities, probes, read_entities
from probcoupling.data.entities.names import NameCheck
from probcoupling.data.passages.biographies import read_biographies, write_biographies
from probcoupling.data.passages.corpus import save_corpus, write_corpus
from probcoupling.data.passages.settings import Corpus, Generation
from probcoupling.data.passages.sources import FRAMINGS, corpora_of, style_of
from probcoupling.data.questions.items import count_repeats, seeded_sample, write_questions
from probcoupling.data.questions.public_sets import PAPER_SIZE, require_known
from probcoupling.data.questions.reduction import reduce_to_two
from probcoupling.data.questions.user_files import read_questions
from probcoupling.endpoint.settings import Endpoint
from probcoupling.errors import require
from probcoupling.steps.task import Task


def entities(task: Task, *, dataset: str, entities: int, seed: int, names: NameCheck) -> None:
    """Draw a fictional dataset's entities and write the questions about them."""
    from probcoupling.data.entities.wikipedia import name_checker

    definition = load_definition(task.inputs["definition"])
    taken = name_checker(names, store=task.store, titles=task.inputs.get("titles"))
    drawn, redrawn = draw_entities(definition, taken, dataset=dataset, entities=entities, seed=seed)
    pd.DataFrame(drawn).to_parquet(task.out / "items.parquet", index=False)
    probes(definition, drawn, seed).to_parquet(task.out / "probes.parquet", index=False)
    check = {"checked": names.method != "none", "method": names.method, "redrawn": redrawn}
    (task.out / "names.json").write_text(json.dumps(check, indent=2) + "\n", encoding="utf-8")


def template_biographies(task: Task, *, seed: int) -> None:
    """Write each entity's three biographies with the template grammar."""
    from probcoupling.data.passages.templates import template_biographies

    definition = load_definition(task.inputs["definition"])
    biographies = template_biographies(definition, read_entities(task.inputs["items"]), seed)
    biographies.to_parquet(task.out / "biographies.parquet", index=False)


def llm_biographies(task: Task, *, seed: int, endpoint: Endpoint, generation: Generation) -> None:
    """Each entity's three biographies, written by an LLM."""
    from probcoupling.data.passages.llm import LlmGenerator

    definition = load_definition(task.inputs["definition"])
    entities = read_entities(task.inputs["items"])
    llm = LlmGenerator(definition, endpoint, generation, task.store)
    biographies = write_biographies(definition, entities, partial(llm.pairs, seed=seed), llm.nulls)
    biographies.to_parquet(task.out / "biographies.parquet", index=False)
    llm.usage.save(task.out / "usage.json")


def template_passages(task: Task, *, source: str, corpus: Corpus) -> None:
    """Write and filter one corpus with the template grammar."""
    from probcoupling.data.passages.templates import template_passages

    definition = load_definition(task.inputs["definition"])
    entities = read_entities(task.inputs["items"])
    biographies = read_biographies(task.inputs["biographies"]) if style_of(source).detailed else {}
    require(
        all(biography.facts for biography in biographies.values()),
        f"{source}: the template grammar can only draw on biographies that it wrote itself",
    )
    generate = partial(template_passages, definition=definition, source=source, seed=corpus.seed)
    raw = write_corpus(definition, entities, biographies, source, corpus, generate, per_request=1)
    save_corpus(raw, task.out, generator="template", source=source)


def llm_passages(
    task: Task, *, source: str, corpus: Corpus, endpoint: Endpoint, generation: Generation
) -> None:
    """One corpus of passages, written by an LLM, filtered and topped up."""
    from probcoupling.data.passages.llm import LlmGenerator

    require(source not in FRAMINGS, f"source {source} has fixed wordings, which templates write")
    definition = load_definition(task.inputs["definition"])
    llm = LlmGenerator(definition, endpoint, generation, task.store)
    raw = write_corpus(
        definition,
        read_entities(task.inputs["items"]),
        read_biographies(task.inputs["biographies"]) if style_of(source).detailed else {},
        source,
        corpus,
        llm.passages,
        per_request=generation.passages_per_request,
    )
    save_corpus(
        raw,
        task.out,
        generator="llm",
        source=source,
        requests=llm.usage.requests,
        prompt_tokens=llm.usage.prompt_tokens,
        completion_tokens=llm.usage.completion_tokens,
    )
    llm.usage.save(task.out / "usage.json")


def training_set(task: Task, *, source: str, corpus: Corpus) -> None:
    """Build one source's training set from its filtered passages."""
    from probcoupling.data.passages.training_set import training_set as build

    corpora = {
        each: pd.read_parquet(task.inputs[f"passages:{each}"]) for each in corpora_of(source)
    }
    passages = build(read_entities(task.inputs["items"]), corpora, source, corpus)
    passages.to_parquet(task.out / "training_set.parquet", index=False, compression="zstd")


def question_set(task: Task, *, name: str, questions: int | None, seed: int) -> None:
    """One of the five public question sets, reduced to two options and sampled."""
    from probcoupling.data.questions.public_sets import download, read_originals

    require_known(name)
    files = [(role.removeprefix("file:"), path) for role, path in sorted(task.inputs.items())]
    records = read_originals(name, files) if files else download(name)
    usable, quirks, lost = reduce_to_two(name, records, seed)
    require(usable, f"The question set {name} has no usable rows. Check its original files.")

    size = PAPER_SIZE.get(name) if questions is None else questions
    summary = {
        "name": name,
        "origin": "folder" if files else "download",
        "files": len(files),
        "files_with_cr": sum(b"\r" in path.read_bytes() for _, path in files),
        "rows": len(records),
        "usable": len(usable),
        "requested": size,
        "lost": lost,
        "quirks": {**quirks, "repeats_another_question": count_repeats(usable)},
    }
    write_questions(task.out, seeded_sample(usable, size, seed, name), name=name, summary=summary)


def user_questions(task: Task, *, questions: int | None, seed: int) -> None:
    """The user's own questions: all of them in the file's order, or a seeded sample."""
    found = read_questions(task.inputs["file"])
    summary = {
        "origin": "file",
        "rows": len(found),
        "usable": len(found),
        "requested": questions,
        "lost": {},
        "quirks": {
            "no_answer": sum(math.isnan(question.target) for question in found),
            "repeats_another_question": count_repeats(found),
        },
    }
    chosen = found if questions is None else seeded_sample(found, questions, seed, "questions")
    write_questions(task.out, chosen, name="question", summary=summary)


def copy_frozen(task: Task) -> None:
    """Files of a frozen corpus, in place of those that a generator would write."""
    for name, path in task.inputs.items():
        shutil.copyfile(path, task.out / name)
