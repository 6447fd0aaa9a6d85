"""The nudge, which the paper does not have: do both readouts depend on the same hidden states?"""

# ruff: noqa: RUF012  (pydantic copies mutable defaults)

from typing import Literal

from probcoupling.data.passages.sources import MAIN
from probcoupling.experiments.grids import UNTOUCHED, Condition, Figure, InstallingGrid, Source
from probcoupling.settings.base import Several

NUDGE = Figure("nudge", "nudge.by_layer")


class Nudge(InstallingGrid):
    """Its `datasets` may be question sets too, which only the untouched model is asked."""

    figures = (NUDGE,)

    sources: Several[Source] = list(MAIN)
    methods: Several[Literal["lora", "fft", "icl", "none"]] = ["lora", "icl", "none"]  # type: ignore[assignment]
    """`none` is the untouched model. `fft` keeps the run's full weights in the store."""

    def conditions(self, study_seeds: list[int] | None) -> list[Condition]:
        every = self.installing(self.sources, study_seeds)
        installed = [(source, method, seed) for source, method, seed in every if method != "none"]
        return installed + [UNTOUCHED] * ("none" in self.methods)
