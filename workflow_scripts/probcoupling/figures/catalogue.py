"""Every figure by name. A drawing function takes its table and returns a `Sheet`."""

from collections.abc import Callable
from pathlib import Path

import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from probcoupling.errors import require
from probcoupling.figures.alignment import concordance, leakage
from probcoupling.figures.framing import framing
from probcoupling.figures.heat_map import heat_map
from probcoupling.figures.labels import provenance
from probcoupling.figures.mixtures import asserted_share, trade_off
from probcoupling.figures.partial_correlation import partial_correlation
from probcoupling.figures.scratch import scratch
from probcoupling.figures.sensitivity import sensitivity
from probcoupling.figures.sheet import Sheet, empty_sheet, lay_out, save
from probcoupling.figures.theme import RC

FIGURES: dict[str, Callable[[pd.DataFrame], Sheet]] = {
    "fig2": heat_map,
    "fig3": concordance,
    "fig4": trade_off,
    "fig5": partial_correlation,
    "fig6": leakage,
    "fig7": scratch,
    "fig8": concordance,
    "fig9": trade_off,
    "fig10": asserted_share,
    "fig11": partial_correlation,
    "fig12": leakage,
    "fig13": framing,
    "sensitivity": sensitivity,
}


def write_figure(name: str, table: pd.DataFrame, note: str, folder: Path) -> Figure:
    """Write `name`.pdf and `name`.png, with `note` in the last footnote."""
    require(name in FIGURES, f"There is no figure {name!r}. Choose from {', '.join(FIGURES)}.")
    with matplotlib.rc_context():
        matplotlib.rcdefaults()  # a user's matplotlibrc is not in the cache key
        matplotlib.rcParams.update(RC)  # type: ignore[arg-type]
        sheet = empty_sheet(name) if table.empty else FIGURES[name](table)
        figure = lay_out(sheet, [f"{provenance(table)} {note}".strip()])
        save(figure, folder, name)
    return figure
