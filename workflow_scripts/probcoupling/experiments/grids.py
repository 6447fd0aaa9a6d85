"""What every experiment is built from: a grid of runs, and figures that show them.

Experiments are imported whenever a study is planned. So they import the statistics inside their
table functions, and name their plots without importing them. That also lets an edit to a plot
recompute figures alone.
"""

# ruff: noqa: RUF012  (pydantic copies mutable defaults)

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING, ClassVar, Literal

from probcoupling.analysis.runs import Run
from probcoupling.data.passages.sources import FRAMINGS, MAIN
from probcoupling.settings.base import Entities, Section, Seed, Several, Wordings

if TYPE_CHECKING:
    from pandas import DataFrame

    from probcoupling.analysis.tables import RunSet

Method = Literal["lora", "fft", "icl"]
Source = Literal[(*MAIN, *FRAMINGS)]  # type: ignore[valid-type]
Condition = tuple[str, str, int]
"""The source, method and seed of a run."""
TableMaker = Callable[["RunSet"], "DataFrame"]
UNTOUCHED: Condition = ("none", "none", 0)


@dataclass(frozen=True)
class Figure:
    """A figure, and the table of the same name that it is drawn from."""

    name: str
    plot: str
    """The function that draws it, as `module.function` within `figures/`."""
    table: TableMaker | None = None
    """None if another step makes its table."""
    base_models: bool = True
    fft: bool = True

    def shows(self, run: Run) -> bool:
        return (self.base_models or run.chat) and (self.fft or run.method != "fft")


class Grid(Section):
    """Every combination of its lists is a run. What is left out comes from the study."""

    figures: ClassVar[Sequence[Figure]] = ()
    fictional: ClassVar[bool] = True
    """Whether it runs on the fictional datasets, or else on question sets."""
    usual_models: ClassVar[str] = "all models"
    """In words, what `suits` admits."""

    models: Several[str] | None = None
    datasets: Several[str] | None = None
    entities: Entities | None = None
    """Use only the first so many entities or questions."""
    wordings: Wordings | None = None

    def suits(self, model: str, size: float, chat: bool) -> bool:
        """Whether a model of the study takes part, where the grid names no models."""
        return True

    def conditions(self, study_seeds: list[int] | None) -> list[Condition]:
        """The runs of each model on each dataset."""
        return [UNTOUCHED]


class InstallingGrid(Grid):
    """A grid whose runs install a source, by training or in context."""

    usual_seeds: ClassVar[Sequence[int]] = (0,)

    methods: Several[Method] = ["lora", "fft", "icl"]
    seeds: Several[Seed] | None = None
    unrelated: bool = False
    """Also ask about the three attributes that no passage mentions."""

    def installing(self, sources: Sequence[str], study_seeds: list[int] | None) -> list[Condition]:
        seeds = next(s for s in (self.seeds, study_seeds, self.usual_seeds) if s is not None)
        return list(product(sources, self.methods, seeds))
