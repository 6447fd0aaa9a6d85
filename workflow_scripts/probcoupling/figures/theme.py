"""The one look of all figures. It is seaborn's, with palettes that are colour-blind safe."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import seaborn as sns
from cycler import cycler
from matplotlib.colors import to_hex

BLUE, ORANGE, GREEN, VERMILION, PURPLE, *_, SKY = sns.color_palette("colorblind").as_hex()
DIVERGING = sns.blend_palette(["#ee9450", "#fafafa", "#56a8dc"], as_cmap=True)
"""Orange to blue, light enough at both ends for dark text."""
INK, GREY, RULE, BAND = "#222222", "#767676", "#cccccc", "#f3f3f3"

MARKERS = "osD^vP<>phX"

RC: dict[str, Any] = {
    **sns.axes_style("ticks"),
    "axes.prop_cycle": cycler(color=sns.color_palette("colorblind")),
    "image.cmap": "viridis",
    "text.parse_math": False,  # a `$` in a user's model or dataset name is text
    "font.family": "DejaVu Sans",  # ships with matplotlib, so every machine draws the same
    "font.size": 7,
    "figure.labelsize": 7.5,
    "axes.titlesize": 7.5,
    "axes.titlepad": 4,
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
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


def ramp(values: Sequence[Any]) -> dict[Any, str]:
    """Colours for ordered values: viridis from dark to light, short of the yellow that fades."""
    viridis = sns.color_palette("viridis", as_cmap=True)
    steps = np.linspace(0.05, 0.88 if len(values) > 2 else 0.62, len(values))
    return {value: to_hex(viridis(at)) for value, at in zip(values, steps, strict=True)}
