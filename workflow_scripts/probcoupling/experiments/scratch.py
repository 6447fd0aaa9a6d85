"""Section 5: small transformers, trained from scratch on frequencies and assertions.

Its tables are made in `analysis/scratch.py`, as they come from checkpoints and not from runs.
"""

# ruff: noqa: RUF012  (pydantic copies mutable defaults)

from itertools import product
from typing import Annotated, ClassVar, Literal

from pydantic import Field, model_validator

from probcoupling.experiments.grids import Figure
from probcoupling.settings.base import Section, Seed, Several
from probcoupling.synthetic.settings import SIZES, Schedule

Size = Literal[(*SIZES,)]  # type: ignore[valid-type]
Events = Annotated[int, Field(ge=16, le=262_144)]


class Scratch(Section):
    """The from-scratch transformers: `sizes` x `events` for Figure 7, one cell for Table 2."""

    figures: ClassVar[tuple[Figure, ...]] = (Figure("fig7", "scratch.scratch"),)

    sizes: Several[Size] = list(SIZES)
    events: Several[Events] = [256, 1024, 4096, 16384, 32768]
    table_size: Size = "L"
    table_events: Events = 4096
    control: bool = True
    """Also train Table 2's cell without the paired set."""
    seeds: Several[Seed] = list(range(8))
    """An empty list turns the experiment off."""
    schedule: Schedule = Schedule()

    @model_validator(mode="before")
    @classmethod
    def _off(cls, value: object) -> object:
        """An empty `scratch` turns it off, as it does the other experiments."""
        return {"seeds": []} if value in ([], None) else value

    def cells(self) -> dict[str, list[tuple[str, int, str]]]:
        """The size, events and condition of the cells behind `table2` and `fig7`."""
        if not self.seeds:
            return {"table2": [], "fig7": []}
        conditions = ["paired", "control"] if self.control else ["paired"]
        table = list(product([self.table_size], [self.table_events], conditions))
        grid = product(self.sizes, self.events, ["paired"])
        return {"table2": table, "fig7": sorted({*grid, *table})}
