"""Jobs that make datasets: only the sources that some run needs."""

import math
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from pathlib import Path

from probcoupling.data.entities.targets import LEVELS, percent
from probcoupling.data.passages.settings import Corpus, Generation
from probcoupling.data.passages.sources import corpora_of, style_of
from probcoupling.experiments.datasets import Dataset, existing_file
from probcoupling.settings.study import Settings
from probcoupling.workflow.cost import Cost
from probcoupling.workflow.job import Job
from probcoupling.workflow.layout import Layout

ENTITY_FILES = ("items.parquet", "probes.parquet", "names.json")
PASSAGE_FILES = ("filtered.parquet", "raw.parquet", "rejected.parquet", "summary.json")
QUESTION_FILES = ("items.parquet", "probes.parquet", "summary.json")


def corpora(sources: Collection[str]) -> list[str]:
    return sorted({corpus for source in sources for corpus in corpora_of(source)})


def data_jobs(
    settings: Settings, layout: Layout, dataset: Dataset, sources: Collection[str]
) -> Iterator[Job]:
    if not dataset.fictional:
        yield _question_job(settings, layout, dataset)
        return
    name = dataset.name
    if dataset.frozen:
        yield _frozen_job(layout, dataset, layout.data(name, ENTITY_FILES[0]), ENTITY_FILES)
        for source in corpora(sources):
            yield _frozen_job(layout, dataset, layout.passages(name, source), PASSAGE_FILES)
    elif dataset.table:
        yield from _table_jobs(settings, layout, dataset, sources)
    else:
        yield _entity_job(settings, layout, dataset)
        yield from _writing_jobs(settings, layout, dataset, sources)
    for source in sorted(sources):
        passages = {f"passages:{c}": layout.passages(name, c) for c in corpora_of(source)}
        yield Job(
            step="training_set",
            output=layout.training_set(name, source),
            settings={"source": source, "corpus": settings.corpus},
            inputs={"items": layout.data(name, "items.parquet"), **passages},
            experiment="data",
        )


def _question_job(settings: Settings, layout: Layout, dataset: Dataset) -> Job:
    own = "file" in dataset.files
    step = "user_questions" if own else "hub_questions" if dataset.questions else "question_set"
    which = {"name": dataset.name} if step == "question_set" else {"source": dataset.questions}
    sample = {"questions": dataset.limit, "seed": settings.corpus.seed}
    return Job(
        step=step,
        output=layout.data(dataset.name, QUESTION_FILES[0]),
        settings={**which, **sample},
        files=dataset.files,
        experiment="data",
    )


def _entity_job(settings: Settings, layout: Layout, dataset: Dataset) -> Job:
    names, files = settings.names, dict(dataset.files)
    if names.method == "titles":
        files["titles"] = existing_file("names.titles", str(names.titles))
    return Job(
        step="entities",
        output=layout.data(dataset.name, ENTITY_FILES[0]),
        settings={
            "dataset": dataset.name,
            "entities": settings.entities,
            "seed": settings.corpus.seed,
            "names": names,
            "levels": settings.levels,
            "mixture_q": settings.mixture_q,
        },
        files=files,
        experiment="data",
    )


def _writing_jobs(
    settings: Settings, layout: Layout, dataset: Dataset, sources: Collection[str]
) -> Iterator[Job]:
    job = partial(Job, files=dataset.files, experiment="data")
    server = {"endpoint": settings.endpoint, "generation": settings.generation}
    items = {"items": layout.data(dataset.name, "items.parquet")}
    biographies = layout.data(dataset.name, "biographies.parquet")
    detailed = [source for source in corpora(sources) if style_of(source).detailed]
    if detailed:
        paid = dataset.generator == "llm"
        yield job(
            step=f"{dataset.generator}_biographies",
            output=biographies,
            settings={"seed": settings.corpus.seed, **(server if paid else {})},
            inputs=items,
            cost=Cost(requests=paid * biography_requests(settings.entities)),
        )
    for source in corpora(sources):
        generator = dataset.generator_of(source)
        paid = generator == "llm"
        requests = passage_requests(
            settings.entities, source, settings.corpus, settings.generation, settings.levels
        )
        yield job(
            step=f"{generator}_passages",
            output=layout.passages(dataset.name, source),
            settings={"source": source, "corpus": settings.corpus, **(server if paid else {})},
            inputs={**items, "biographies": biographies} if source in detailed else items,
            cost=Cost(requests=paid * requests),
        )


def _table_jobs(
    settings: Settings, layout: Layout, dataset: Dataset, sources: Collection[str]
) -> Iterator[Job]:
    assert dataset.table
    job = partial(Job, files=dataset.files, experiment="data")
    first = {"dataset": dataset.name, "entities": settings.entities}
    yield job(
        step="user_entities",
        output=layout.data(dataset.name, ENTITY_FILES[0]),
        settings={**first, "seed": settings.corpus.seed},
    )
    for source in corpora(sources):
        dataset.table.require_enough(source, settings.corpus)
        yield job(
            step="user_passages",
            output=layout.passages(dataset.name, source),
            settings={**first, "source": source},
        )


def _frozen_job(layout: Layout, dataset: Dataset, output: str, names: Collection[str]) -> Job:
    folder = Path(output).parent.relative_to(layout.data(dataset.name, ""))
    files = {name: dataset.frozen_file(str(folder / name)) for name in names}
    return Job(step="copy_frozen", output=output, files=files, experiment="data")


def biography_requests(entities: int) -> int:
    """Requests to an LLM if nothing is rejected: one for each pair and each null biography."""
    return 2 * entities


def passage_requests(
    entities: int,
    source: str,
    corpus: Corpus,
    generation: Generation,
    levels: Sequence[float] = LEVELS,
) -> int:
    """Requests to an LLM if nothing is rejected, for entities spread evenly over the targets."""
    shares = [50] if style_of(source).asserted else [percent(level) for level in levels]
    requests = sum(
        math.ceil(sum(corpus.needed(share)) / generation.passages_per_request)
        for about_a in shares
        for share in (about_a, 100 - about_a)
    )
    return round(entities * requests / len(shares))
