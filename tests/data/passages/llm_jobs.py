"""The LLM generator's steps, run as the workflow runs them."""

import json
import sys
from pathlib import Path

from probcoupling.data.entities.names import NameCheck
from probcoupling.data.passages.settings import Corpus, Generation
from probcoupling.endpoint.settings import Endpoint
from probcoupling.shipped import resource
from probcoupling.steps.data import entities, llm_biographies, llm_passages
from testbed.tasks import make_task

CORPUS = Corpus(passages=23)
GENERATION = Generation()


def run_step(step, folder, name, inputs, **settings):
    """Run `step` into `folder / name`, with the store in `folder`."""
    out = folder / name
    step(make_task(out, inputs, store=folder / "store"), **settings)
    return out


def draw_entities(folder, count, dataset="occupation", definition=None):
    """The inputs of the later steps."""
    inputs = {"definition": definition or resource(f"datasets/{dataset}.yaml")}
    settings = {"dataset": dataset, "entities": count, "seed": 0, "names": NameCheck()}
    out = run_step(entities, folder, "entities", inputs, **settings)
    return inputs | {
        "items": out / "items.parquet",
        "probes": out / "probes.parquet",
        "biographies": folder / "biographies" / "biographies.parquet",
    }


def write_biographies(folder, inputs, endpoint, generation=GENERATION):
    settings = {"seed": 0, "endpoint": endpoint, "generation": generation}
    return run_step(llm_biographies, folder, "biographies", inputs, **settings)


def write_passages(folder, inputs, endpoint, source, corpus=CORPUS, generation=GENERATION):
    settings = {"source": source, "corpus": corpus, "endpoint": endpoint, "generation": generation}
    return run_step(llm_passages, folder, source, inputs, **settings)


if __name__ == "__main__":  # a job that a test can kill
    folder, inputs, endpoint, source = json.loads(sys.argv[1])
    paths = {role: Path(path) for role, path in inputs.items()}
    write_passages(Path(folder), paths, Endpoint(**endpoint), source)
