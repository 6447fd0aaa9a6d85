"""The passages that go in context (B.5), and the probability that any passages really show.

Readouts use this module, so it depends on none of the code that writes passages.
"""

import numpy as np
import pandas as pd

from probcoupling.errors import require
from probcoupling.streams import stream


def draw_contexts(
    training_set: pd.DataFrame, *, passages: int, seed: int, draw: int = 0
) -> pd.DataFrame:
    """`item, context, realised, pi`: a shuffled draw for each entity, one passage on each line.

    Another `draw` has as many passages of each kind, chosen and ordered independently.
    """
    train = training_set[training_set["split"] == "train"]
    asserted, about_a = train["asserted"].to_numpy(), (train["side"] == "a").to_numpy()
    positions = train.groupby("item", sort=False).indices
    drawn: list[int] = []
    for item in train["item"].unique():
        rows = np.asarray(positions[item])
        require(
            1 <= passages <= len(rows),
            f"passages in context must be from 1 to the {len(rows)} training passages that each "
            f"entity has, not {passages}",
        )
        rounding, choosing = stream(seed, item, "composition"), stream(seed, item, "context", draw)
        chosen = [
            choosing.choice(pool, size=count, replace=False)
            for kind, of_kind in _divide(rows, asserted, passages, rounding)
            for pool, count in _divide(kind, about_a, of_kind, rounding)
        ]
        drawn += choosing.permutation(np.concatenate(chosen)).tolist()
    shown = train.iloc[drawn]
    contexts = shown.groupby("item", sort=False)["text"].agg("\n".join).rename("context")
    return contexts.reset_index().merge(exposure(shown), on="item")


def _divide(
    rows: np.ndarray, flag: np.ndarray, count: int, rng: np.random.Generator
) -> list[tuple[np.ndarray, int]]:
    """The rows with and without `flag`, each with its share of `count`."""
    flagged, rest = rows[flag[rows]], rows[~flag[rows]]
    share = round_at_random(count * len(flagged), max(len(rows), 1), rng)
    return [(flagged, share), (rest, count - share)]


def shown_in_context(
    training_set: pd.DataFrame, *, passages: int, seed: int, independent_draw: bool
) -> pd.DataFrame:
    """`draw_contexts`, and for the independent-draw control a second context as `redrawn`."""
    shown = draw_contexts(training_set, passages=passages, seed=seed)
    if independent_draw:
        again = draw_contexts(training_set, passages=passages, seed=seed, draw=1)
        shown["redrawn"] = shown["item"].map(again.set_index("item")["context"])
    return shown


def exposure(training_set: pd.DataFrame) -> pd.DataFrame:
    """`item, realised, pi` over the training split.

    `realised` is the share of option A among the frequency passages or, where there are none, the
    probability stated for A. `pi` is the share of asserted passages.
    """
    shown = training_set[training_set["split"] == "train"]
    about_a = (shown["side"] == "a").astype(float).mask(shown["asserted"])
    by_item = shown.assign(about_a=about_a).groupby("item", sort=False)
    realised = by_item["about_a"].mean().fillna(by_item["stated"].first())
    return pd.DataFrame({"realised": realised, "pi": by_item["asserted"].mean()}).reset_index()


def round_at_random(numerator: int, denominator: int, rng: np.random.Generator) -> int:
    """Exact where the fraction is whole; otherwise up with the probability of its remainder."""
    return (numerator + int(rng.integers(denominator))) // denominator
