"""Writing a figure by name. A plot is a function that takes a table and returns a `Sheet`."""

import runpy
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name

import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from probcoupling.errors import require
from probcoupling.experiments.registry import FIGURES
from probcoupling.figures.labels import provenance
from probcoupling.figures.sheet import Sheet, empty_sheet, lay_out, save
from probcoupling.figures.theme import RC

Plot = Callable[[pd.DataFrame], Sheet]


def write_figure(
    name: str, table: pd.DataFrame, note: str, folder: Path, plot: Plot | None = None
) -> Figure:
    """Write `name`.pdf and `name`.png, with `note` in the last footnote."""
    draw = plot or shipped_plot(name)
    with matplotlib.rc_context():
        matplotlib.rcdefaults()  # a user's matplotlibrc is not in the cache key
        matplotlib.rcParams.update(RC)  # type: ignore[arg-type]
        sheet = empty_sheet(name) if table.empty else draw(table)
        figure = lay_out(sheet, [f"{provenance(table)} {note}".strip()])
        save(figure, folder, name)
    return figure


def shipped_plot(name: str) -> Plot:
    require(name in FIGURES, f"There is no figure {name!r}. Choose from {', '.join(FIGURES)}.")
    return resolve_name(f"probcoupling.figures.{FIGURES[name].plot}")


def own_plot(path: Path) -> Plot:
    """The function `draw` of a user's file, which returns a `Sheet` or a plain figure."""

    def plot(table: pd.DataFrame) -> Sheet:
        defined = runpy.run_path(str(path))
        require("draw" in defined, f"{path} needs a function `draw(table)`. See docs/figures.md.")
        drawn = defined["draw"](table)
        require(
            isinstance(drawn, Sheet | Figure),
            f"{path}: `draw` must return a matplotlib figure or a Sheet, not "
            f"{type(drawn).__name__}. For a seaborn plot, return its `.figure`.",
        )
        return drawn if isinstance(drawn, Sheet) else Sheet(drawn)

    return plot
