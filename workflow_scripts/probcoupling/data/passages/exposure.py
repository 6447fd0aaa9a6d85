"""What each entity's passages really show, after rounding."""

import pandas as pd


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
