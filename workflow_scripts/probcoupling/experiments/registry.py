"""The one list of experiments. Their settings, runs, tables and figures all follow from it."""

# ruff: noqa: RUF012  (pydantic copies mutable defaults)

from probcoupling.errors import require
from probcoupling.experiments.framing import Framing
from probcoupling.experiments.grids import Figure, TableMaker
from probcoupling.experiments.install import Install
from probcoupling.experiments.leakage import Leakage
from probcoupling.experiments.mixtures import Mixtures
from probcoupling.experiments.nudge import NUDGE, Nudge
from probcoupling.experiments.questions import Questions
from probcoupling.experiments.scratch import Scratch
from probcoupling.experiments.sweeps import LEARNING, SWEEP
from probcoupling.settings.base import Section, Several


class Experiments(Section):
    """Each experiment is a list of grids. An empty list turns it off."""

    questions: Several[Questions] = [Questions()]
    install: Several[Install] = [Install()]
    leakage: Several[Leakage] = [Leakage()]
    mixtures: Several[Mixtures] = [Mixtures()]
    framing: Several[Framing] = [Framing()]
    nudge: Several[Nudge] = []
    """It is not in the paper, so it runs only where a study names it."""


EXPERIMENT_OF: dict[Figure, str] = {
    figure: name for name, grids in Experiments() for grid in grids for figure in grid.figures
}
"""The figures whose tables come from the runs of one experiment."""
FIGURES = {
    figure.name: figure
    for figure in (
        *EXPERIMENT_OF,
        NUDGE,
        SWEEP,
        LEARNING,
        *Scratch.figures,
        Figure("sensitivity", "sensitivity.sensitivity"),
    )
}


def table_maker(name: str) -> TableMaker:
    makers = {figure.name: figure.table for figure in FIGURES.values() if figure.table}
    require(name in makers, f"there is no table {name}; choose one of {', '.join(makers)}")
    return makers[name]
