"""Which probes a sampled run asks, and with which passages before them."""

import math
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from probcoupling.data.passages.contexts import shown_in_context
from probcoupling.readouts.prompts import select_probes
from probcoupling.readouts.settings import Readout

ITEMS_AT_ONCE = 100
"""Bounds the requests held in memory, and the work that a killed local job loses."""


def probes_in_parts(
    inputs: Mapping[str, Path],
    readout: Readout,
    *,
    passages: int,
    seed: int,
    independent_draw: bool,
) -> list[pd.DataFrame]:
    """The probes with `context`, `realised`, `pi` and, for the control, `redrawn`.

    The draws are those of the logit readout with the same seed, so the two can be compared.
    """
    probes = select_probes(pd.read_parquet(inputs["probes"]), readout)
    if "training_set" in inputs:
        training_set = pd.read_parquet(inputs["training_set"])
        training_set = training_set[training_set.item.isin(probes.item)]
        shown = shown_in_context(
            training_set, passages=passages, seed=seed, independent_draw=independent_draw
        )
        probes = probes.join(shown.set_index("item"), on="item")
    else:
        probes = probes.assign(context="", realised=math.nan, pi=math.nan)
    return [part for _, part in probes.groupby(probes.item.factorize()[0] // ITEMS_AT_ONCE)]
