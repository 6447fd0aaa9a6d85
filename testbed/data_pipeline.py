"""The data steps, run one after another into a folder as the workflow runs them."""

from pathlib import Path

import pandas as pd

from probcoupling.data.entities.names import NameCheck
from probcoupling.data.passages.sources import corpora_of
from probcoupling.shipped import resource
from probcoupling.steps.data import entities, template_biographies, template_passages, training_set
from testbed.tasks import make_task


def shipped(dataset):
    return resource(f"datasets/{dataset}.yaml")


class Pipeline:
    def __init__(self, folder, definition, count, corpus, names=None, titles=None, **targets):
        self.folder, self.corpus = Path(folder), corpus
        self.inputs = {"definition": definition} | ({"titles": titles} if titles else {})
        settings = {"dataset": definition.stem, "seed": 0, "names": names or NameCheck()}
        out = self._run(entities, "entities", entities=count, **settings, **targets)
        self.inputs["items"] = out / "items.parquet"
        out = self._run(template_biographies, "biographies", seed=0)
        self.inputs["biographies"] = out / "biographies.parquet"

    def read(self, name):
        return pd.read_parquet(self.folder / f"{name}.parquet")

    def build(self, source):
        """Write the corpora of `source` and its training set, unless they are there."""
        for name in corpora_of(source):
            out = self._run(template_passages, f"corpus/{name}", source=name, corpus=self.corpus)
            self.inputs[f"passages:{name}"] = out / "filtered.parquet"
        self._run(training_set, source, source=source, corpus=self.corpus)

    def training_set(self, source):
        self.build(source)
        return self.read(f"{source}/training_set")

    def _run(self, step, name, **settings):
        out = self.folder / name
        if not out.exists():
            step(make_task(out, self.inputs, store=self.folder / "store"), **settings)
        return out
