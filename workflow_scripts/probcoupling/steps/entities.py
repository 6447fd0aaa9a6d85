"""Draw a fictional dataset's entities and write the questions about them."""

import json

import pandas as pd

from probcoupling.data.entities.definition import load_definition
from probcoupling.data.entities.draw import draw_entities, probes
from probcoupling.data.entities.name_check import NameCheck
from probcoupling.data.entities.wikipedia import name_checker
from probcoupling.steps.task import Task


def run(task: Task, *, dataset: str, entities: int, seed: int, names: NameCheck) -> None:
    definition = load_definition(task.inputs["definition"])
    taken = name_checker(names, store=task.store, titles=task.inputs.get("titles"))
    drawn, redrawn = draw_entities(definition, taken, dataset=dataset, entities=entities, seed=seed)
    pd.DataFrame(drawn).to_parquet(task.out / "items.parquet", index=False)
    probes(definition, drawn, seed).to_parquet(task.out / "probes.parquet", index=False)
    check = {"checked": names.method != "none", "method": names.method, "redrawn": redrawn}
    (task.out / "names.json").write_text(json.dumps(check, indent=2) + "\n", encoding="utf-8")
