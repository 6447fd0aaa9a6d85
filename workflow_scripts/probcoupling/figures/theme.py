"""The one look of all figures. Colours are Okabe and Ito's, or viridis: both colour-blind safe."""

from dataclasses import dataclass
from typing import Any

BLUE, VERMILION, GREEN, PURPLE = "#0072B2", "#D55E00", "#009E73", "#CC79A7"
ORANGE, SKY = "#E69F00", "#56B4E9"
INK, GREY, RULE, BAND = "#222222", "#767676", "#cccccc", "#f3f3f3"

MARKERS = "osD^vP<>phX"

RC: dict[str, Any] = {
    "text.parse_math": False,  # a `$` in a user's model or dataset name is text
    "font.family": "DejaVu Sans",  # ships with matplotlib, so every machine draws the same
    "font.size": 7,
    "text.color": INK,
    "figure.labelsize": 7.5,
    "axes.titlesize": 7.5,
    "axes.titlepad": 4,
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e4e4e4",
    "grid.linewidth": 0.5,
    "xtick.labelsize": 6.5,
    "ytick.labelsize": 6.5,
    "xtick.major.size": 2,
    "ytick.major.size": 2,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "lines.linewidth": 0.9,
    "lines.markersize": 4,
    "lines.markeredgewidth": 0.7,
    "legend.frameon": False,
    "legend.fontsize": 6.5,
    "legend.columnspacing": 1.4,
    "legend.handletextpad": 0.5,
    "hatch.linewidth": 0.5,
    "figure.dpi": 220,
    "pdf.fonttype": 42,  # many venues refuse the default, Type 3
}

NULL_FLOOR: dict[str, Any] = {"color": INK, "linewidth": 0.7, "linestyle": (0, (2.5, 1.5))}
DIAGONAL: dict[str, Any] = {"color": GREY, "linewidth": 0.7, "linestyle": ":"}


@dataclass(frozen=True)
class Series:
    """One column of a table and how it is drawn."""

    column: str
    label: str
    colour: str
    marker: str
    floor: str | None = None
    """The column that holds the same statistic for a constant confidence."""
    needs_mass: bool = True
    """Whether it rests on the letters or the numbers, and so is hollow in a low-mass run."""
