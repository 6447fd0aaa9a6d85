from functools import cache
from types import SimpleNamespace

import pytest

from probcoupling.figures.catalogue import FIGURES, write_figure
from probcoupling.figures.tables import read_table
from testbed.simulated_readouts import typical
from tests.figures import studies


@pytest.fixture(scope="session")
def sparse(tmp_path_factory):
    """A study of the shape of `quick`, with awkward names. Each figure is drawn once."""
    folder = tmp_path_factory.mktemp("sparse")
    runs = studies.sparse_runs(studies.SMALL, studies.LARGE, studies.QUESTIONS)
    readouts = studies.write_run_tables(
        runs,
        folder,
        lambda run: typical(run, entities=25, wordings=1),
        [name for name in FIGURES if name != "fig7"],
    )
    studies.write_scratch_tables([("S", 256, "paired"), ("S", 256, "control")], 3, folder)

    def table(name):
        return read_table(folder / "tables" / f"{name}.csv")

    figure = cache(lambda name: write_figure(name, table(name), studies.NOTE, folder))
    return SimpleNamespace(folder=folder, runs=runs, readouts=readouts, table=table, figure=figure)
