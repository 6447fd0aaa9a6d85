"""The sheet around a figure's panels: a legend above, footnotes below, and the saved files."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from matplotlib.artist import Artist
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.transforms import blended_transform_factory

from probcoupling.figures.labels import shorten
from probcoupling.figures.theme import GREY

NARROWEST = 5.0
"""Inches: room for a legend and footnotes, however few the panels."""
MARGIN = 0.06
NOTE_SIZE = 6


@dataclass(frozen=True)
class Sheet:
    """What a drawing function hands back."""

    figure: Figure
    keys: Sequence[Artist] = ()
    notes: Sequence[str] = ()
    xlabel: str = ""
    """One label under all the panels."""


def canvas(width: float, height: float) -> Figure:
    """A figure with this many inches for its panels. It has no tie to pyplot's global state."""
    figure = Figure(figsize=(max(width, NARROWEST), height))
    FigureCanvasAgg(figure)
    return figure


def label_width(labels: Sequence[str]) -> float:
    """Inches to allow for tick labels."""
    return 0.3 + 0.052 * max(len(line) for label in labels for line in shorten(label).split("\n"))


def label_height(labels: Sequence[str]) -> float:
    """Inches that keep tick labels of several lines apart, one above the other."""
    return len(labels) * (0.03 + 0.115 * max(label.count("\n") + 1 for label in labels))


def name_panels(axes: Any, rows: Sequence[str], columns: Sequence[str]) -> None:
    """Titles above the columns of a grid of panels, and to the right of its rows."""
    for ax, title in zip(axes[0], columns, strict=True):
        ax.set_title(title)
    for ax, title in zip(axes[:, -1], rows, strict=True):
        ax.annotate(
            title,
            xy=(1, 0.5),
            xycoords="axes fraction",
            xytext=(5, 0),
            textcoords="offset points",
            rotation=270,
            va="center",
            fontsize=7.5,
        )


def empty_sheet(name: str) -> Sheet:
    figure = canvas(NARROWEST, 1.0)
    ax = figure.subplots()
    ax.set_axis_off()
    ax.text(0.5, 0.5, f"{name}: no runs to show", ha="center", va="center", color=GREY, size=9)
    return Sheet(figure)


def lay_out(sheet: Sheet, notes: Sequence[str]) -> Figure:
    """Grow the figure by the measured height of its legend and footnotes, so nothing overlaps."""
    figure = sheet.figure
    above, below = _legend(figure, sheet.keys), _footnotes(figure, [*sheet.notes, *notes])
    if sheet.xlabel:
        where = blended_transform_factory(figure.transFigure, figure.dpi_scale_trans)
        figure.text(0.55, below, sheet.xlabel, transform=where, ha="center", va="bottom", size=7.5)
        below += 0.14
    panels = figure.get_figheight()
    height = above + panels + below
    figure.set_figheight(height)
    # Solved once here; an engine left on the figure would solve it again for each file.
    room = (0, below / height, 1, panels / height)
    ConstrainedLayoutEngine(rect=room, h_pad=MARGIN, w_pad=MARGIN).execute(figure)
    return figure


def save(figure: Figure, folder: Path, name: str) -> None:
    """Write the PDF and the PNG without dates, so the same table gives the same bytes."""
    figure.savefig(folder / f"{name}.pdf", metadata={"CreationDate": None})
    figure.savefig(folder / f"{name}.png")


def _legend(figure: Figure, keys: Sequence[Artist]) -> float:
    """Add the legend in as few rows as fit. Returns the inches that it needs."""
    if not keys:
        return 0
    for rows in range(1, len(keys) + 1):
        legend = figure.legend(handles=keys, loc="upper center", ncols=-(-len(keys) // rows))
        box = legend.get_window_extent()
        if box.width <= figure.bbox.width - 2 * MARGIN * figure.dpi or rows == len(keys):
            break
        legend.remove()
    return box.height / figure.dpi + 2 * MARGIN


def _footnotes(figure: Figure, notes: Sequence[str]) -> float:
    """Add the footnotes, wrapped to the figure's width. Returns the inches that they need."""
    room = figure.bbox.width - 2 * MARGIN * figure.dpi
    text = figure.text(
        MARGIN,
        MARGIN,
        "",
        transform=figure.dpi_scale_trans,
        va="bottom",
        size=NOTE_SIZE,
        color="#555555",
        linespacing=1.35,
    )
    for characters in range(int(figure.get_figwidth() * 23), 10, -8):
        text.set_text("\n".join(textwrap.fill(note, characters) for note in notes if note))
        if text.get_window_extent().width <= room:
            break
    return text.get_window_extent().height / figure.dpi + 2 * MARGIN
