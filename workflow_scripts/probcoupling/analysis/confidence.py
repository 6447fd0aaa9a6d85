"""The confidence c, from the token masses of a confidence prompt (B.4)."""

from collections.abc import Callable

import numpy as np

from probcoupling.analysis.settings import Rule
from probcoupling.analysis.statistics import Array, divide

MIDPOINTS = np.arange(10) / 10 + 0.05
"""What the digit after "0." stands for, if the second decimal is uniform."""

COLUMNS: dict[Rule, tuple[str, ...]] = {
    "stated": ("digits", "p_zero", "p_one"),
    "leading-digit": ("digits",),
    "single-digit": ("single_digits",),
}


def confidence(column: Callable[[str], Array], rule: Rule) -> tuple[Array, Array]:
    """Each prompt's c under `rule`, and the mass that the rule read it from. No mass gives NaN."""
    digits = column(COLUMNS[rule][0])
    mass = digits @ np.ones(10)
    c = divide(digits @ MIDPOINTS, mass)
    if rule != "stated":
        return c, mass
    p_zero, p_one = column("p_zero"), column("p_one")
    w = divide(p_one, p_zero + p_one)
    return np.where(w == 1, 1, w + (1 - w) * c), p_one + p_zero * mass
