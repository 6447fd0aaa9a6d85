"""The check that a model reads from left to right, which training and readouts both need."""

from typing import Any

import numpy as np

from probcoupling.errors import model_name, require


def require_causal(model: Any, predictions: np.ndarray, tolerance: float) -> None:
    """Raise unless texts that start alike and end differently are predicted alike in that start.

    `predictions` holds log probabilities by text, position in the start, and token. They may differ
    between texts by the share `tolerance` of how much they differ between positions.
    """
    log_p = predictions.clip(-99)  # a token may be ruled out
    between_texts, between_positions = (
        np.sqrt(np.mean(np.diff(log_p, axis=axis) ** 2)) for axis in (0, 1)
    )
    # False for numbers that are not finite, which the caller reports as such.
    leaks = between_texts > tolerance * between_positions
    require(
        not leaks,
        f"{model_name(model)} is not a causal "
        "language model: what it predicts after a token depends on the tokens that follow. Choose "
        "a model that reads from left to right.",
    )
