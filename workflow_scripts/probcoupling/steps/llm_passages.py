"""One corpus of passages, written by an LLM, filtered and topped up."""

from probcoupling.data.entities.definition import load_definition
from probcoupling.data.entities.entity import read_entities
from probcoupling.data.passages.biographies import read_biographies
from probcoupling.data.passages.corpus import save_corpus, write_corpus
from probcoupling.data.passages.llm_generator import LlmGenerator
from probcoupling.data.passages.llm_settings import Generation
from probcoupling.data.passages.settings import Corpus
from probcoupling.data.passages.sources import FRAMINGS, style_of
from probcoupling.endpoint.settings import Endpoint
from probcoupling.errors import require
from probcoupling.steps.task import Task


def run(
    task: Task, *, source: str, corpus: Corpus, endpoint: Endpoint, generation: Generation
) -> None:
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
