"""The settings that say which runs each experiment needs."""

# ruff: noqa: RUF012  (pydantic copies mutable defaults)

from typing import Annotated, Literal

from pydantic import Field

from probcoupling.data.passages.sources import FRAMINGS, MAIN
from probcoupling.experiments.scratch import Scratch as Scratch
from probcoupling.settings.base import Entities, Section, Seed, Several, Wordings

Method = Literal["lora", "fft", "icl"]
Source = Literal[(*MAIN, *FRAMINGS)]  # type: ignore[valid-type]


class Grid(Section):
    """Every combination of these lists is a run. What is left out comes from the study."""

    models: Several[str] | None = None
    datasets: Several[str] | None = None
    entities: Entities | None = None
    """Use only the first so many entities or questions."""
    wordings: Wordings | None = None


class Install(Grid):
    sources: Several[Source] = list(MAIN)
    methods: Several[Method] = ["lora", "fft", "icl"]
    seeds: Several[Seed] | None = None
    unrelated: bool = False
    """Also ask about the three unrelated attributes. Leakage always does."""


class Mixtures(Grid):
    """Without `models`: the study's chat models from 2.6 billion parameters (section 6.1)."""

    pi: Several[Annotated[float, Field(ge=0, le=1, multiple_of=0.01)]] = [
        *(0, 0.25, 0.3, 0.4, 0.5, 0.75, 1)
    ]
    methods: Several[Method] = ["lora", "fft", "icl"]
    seeds: Several[Seed] | None = None
    unrelated: bool = False


class Framing(Install):
    """Without `models`: those of section E.5's five models that the study has.

    Without `seeds` here or in the study, it has that section's three seeds.
    """

    sources: Several[Source] = list(FRAMINGS)
    methods: Several[Method] = ["lora"]


class Experiments(Section):
    """Each experiment is a list of grids. An empty list turns it off."""

    questions: Several[Grid] = [Grid()]
    install: Several[Install] = [Install()]
    leakage: Several[Install] = [Install()]
    mixtures: Several[Mixtures] = [Mixtures()]
    framing: Several[Framing] = [Framing()]
