"""The filters against the labelled passages. Run as `python -m tests.data.labelled`.

A model wrote and labelled them; docs/data.md says which the filters have been fitted to.
"""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path

import pandas as pd

from probcoupling.data.entities.definition import load_definition
from probcoupling.data.entities.draw import Entity
from probcoupling.data.filters.rules import Filters
from testbed.data_pipeline import shipped

FILES = ("labelled_passages.jsonl", "labelled_attributions.jsonl")
LABELS = {"surname alone": "surname-only", None: "keep"}
definition_of = cache(lambda dataset: load_definition(shipped(dataset)))


def entity_of(row):
    values = definition_of(row["dataset"]).values
    given, family = row["name"].split(" ", 1)
    return Entity(
        item=row["name"],
        name=row["name"],
        given=given,
        family=family,
        gender="",
        group=next(group for group in values if row["option_a"] in values[group]),
        option_a=row["option_a"],
        option_b=row["option_b"],
        target=0.5,
        q=0.5,
    )


def verdict(row, filters):
    entity = entity_of(row)
    if row["source"] == "null-biography":
        reason = filters.null_biography(row["text"], entity)
    else:
        side = "a" if row["value"] == entity.option_a else "b"
        detailed = row["source"].endswith("detailed")
        reason = filters.passage(
            row["text"], entity, side, probability=row["probability"], detailed=detailed
        )
    return LABELS.get(reason) or reason.replace(" ", "-")


def judged(file):
    """The labelled rows with the filters' `verdict`. Every surname counts as shared."""
    lines = Path(__file__).with_name(file).read_text("utf-8").splitlines()
    rows = [json.loads(line) for line in lines]
    entities = [entity_of(row) for row in rows]
    entities += [replace(entity, item="a namesake") for entity in entities]
    filters = {name: Filters(definition_of(name), entities) for name in ("occupation", "country")}
    return pd.DataFrame(rows).assign(
        verdict=[verdict(row, filters[row["dataset"]]) for row in rows]
    )


def counts(rows):
    good, kept = rows["label"] == "keep", rows["verdict"] == "keep"
    return {
        "good": int(good.sum()),
        "good kept": int((good & kept).sum()),
        "faulty": int((~good).sum()),
        "faulty rejected": int((~good & ~kept).sum()),
        "for the labelled reason": int((~good & (rows["label"] == rows["verdict"])).sum()),
    }


if __name__ == "__main__":
    for file in FILES:
        rows = judged(file)
        print(file, counts(rows))
        for row in rows[rows["label"] != rows["verdict"]].itertuples():
            print(f"  {row.value}: labelled {row.label}, got {row.verdict}: {row.text}")
