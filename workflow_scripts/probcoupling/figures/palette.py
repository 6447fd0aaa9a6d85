"""Colours for ordered keys, such as model sizes and asserted shares."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import to_hex
from matplotlib.lines import Line2D

from probcoupling.figures import marks
from probcoupling.figures.labels import models_by_size, shorten, size_label

NAMED_MODELS = 8
"""With more models than this, neighbouring colours are too close to name a model each."""


def ramp(values: Sequence[Any]) -> dict[Any, str]:
    """Viridis from dark to light, short of the yellow that fades on white."""
    steps = np.linspace(0.05, 0.88 if len(values) > 2 else 0.62, len(values))
    return {
        value: to_hex(colormaps["viridis"](at)) for value, at in zip(values, steps, strict=True)
    }


def model_colours(table: pd.DataFrame) -> tuple[dict[str, str], list[Line2D]]:
    """A colour per model, lighter with size, and its legend: by name for a few, else by size."""
    models = models_by_size(table)
    if len(models) <= NAMED_MODELS:
        colours = ramp(models)
        return colours, [marks.key(shorten(model), colour) for model, colour in colours.items()]
    sizes = table.groupby("model")["size"].first()[models]
    by_size = ramp(list(sizes.unique()))
    keys = [marks.key(size_label(size), colour) for size, colour in by_size.items()]
    return {model: by_size[size] for model, size in sizes.items()}, keys
