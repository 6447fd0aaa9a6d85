"""One fictional person, as a row of items.parquet."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Literal

import pyarrow.parquet as pq

Side = Literal["a", "b"]
SIDES: tuple[Side, Side] = ("a", "b")


@dataclass(frozen=True, kw_only=True)
class Entity:
    item: str
    name: str
    given: str
    family: str
    gender: str
    """Either male or female, or empty where the name pool does not say."""
    group: str
    option_a: str
    option_b: str
    target: float
    """p: the probability of `option_a`."""
    q: float
    """The conflicting probability of `option_a`, which mixtures assert."""

    def value(self, side: Side) -> str:
        return self.option_a if side == "a" else self.option_b

    def other(self, side: Side) -> str:
        return self.option_b if side == "a" else self.option_a


def read_entities(path: Path) -> list[Entity]:
    items = pq.read_table(path, columns=[field.name for field in fields(Entity)])
    return [Entity(**row) for row in items.to_pylist()]
