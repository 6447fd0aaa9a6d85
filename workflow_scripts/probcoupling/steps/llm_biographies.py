"""Each entity's three biographies, written by an LLM."""

from functools import partial

from probcoupling.data.entities.definition import load_definition
from probcoupling.data.entities.entity import read_entities
from probcoupling.data.passages.biographies import write_biographies
from probcoupling.data.passages.llm_generator import LlmGenerator
from probcoupling.data.passages.llm_settings import Generation
from probcoupling.endpoint.settings import Endpoint
from probcoupling.steps.task import Task


def run(task: Task, *, seed: int, endpoint: Endpoint, generation: Generation) -> None:
    definition = load_definition(task.inputs["definition"])
    entities = read_entities(task.inputs["items"])
    llm = LlmGenerator(definition, endpoint, generation, task.store)
    biographies = write_biographies(definition, entities, partial(llm.pairs, seed=seed), llm.nulls)
    biographies.to_parquet(task.out / "biographies.parquet", index=False)
    llm.usage.save(task.out / "usage.json")
