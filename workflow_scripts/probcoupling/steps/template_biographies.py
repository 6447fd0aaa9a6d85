"""Write each entity's three biographies with the template grammar."""

from probcoupling.data.entities.definition import load_definition
from probcoupling.data.entities.entity import read_entities
from probcoupling.data.passages.template_biographies import template_biographies
from probcoupling.steps.task import Task


def run(task: Task, *, seed: int) -> None:
    definition = load_definition(task.inputs["definition"])
    biographies = template_biographies(definition, read_entities(task.inputs["items"]), seed)
    biographies.to_parquet(task.out / "biographies.parquet", index=False)
