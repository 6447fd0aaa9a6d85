"""Build one source's training set from its filtered passages."""

import pandas as pd

from probcoupling.data.entities.entity import read_entities
from probcoupling.data.passages.settings import Corpus
from probcoupling.data.passages.sources import corpora_of
from probcoupling.data.passages.training_set import training_set
from probcoupling.steps.task import Task


def run(task: Task, *, source: str, corpus: Corpus) -> None:
    corpora = {
        each: pd.read_parquet(task.inputs[f"passages:{each}"]) for each in corpora_of(source)
    }
    passages = training_set(read_entities(task.inputs["items"]), corpora, source, corpus)
    passages.to_parquet(task.out / "training_set.parquet", index=False, compression="zstd")
