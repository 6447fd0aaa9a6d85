"""Write and filter one corpus with the template grammar."""

from functools import partial

from probcoupling.data.entities.definition import load_definition
from probcoupling.data.entities.entity import read_entities
from probcoupling.data.passages.biographies import read_biographies
from probcoupling.data.passages.corpus import save_corpus, write_corpus
from probcoupling.data.passages.settings import Corpus
from probcoupling.data.passages.sources import style_of
from probcoupling.data.passages.template_passages import template_passages
from probcoupling.errors import require
from probcoupling.steps.task import Task


def run(task: Task, *, source: str, corpus: Corpus) -> None:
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
