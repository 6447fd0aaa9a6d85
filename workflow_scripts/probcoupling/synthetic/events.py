"""The events of section 5: which set each is in, and its probability."""

import numpy as np

from probcoupling.streams import stream
from probcoupling.synthetic.settings import SETS, Cell

FREQUENCY_ONLY, ASSERTED_ONLY, PAIRED = range(len(SETS))
LEVELS = 99
"""The probabilities are 0.01, 0.02, ..., 0.99."""


def event_sets(cell: Cell) -> np.ndarray:
    """Each event's set, as an index into `SETS`.

    The control deals the paired events out to the other two sets. It thus has the vocabulary, the
    number of steps and the mix of statements of the experiment, and lacks only the pairing.
    """
    sets = np.repeat([FREQUENCY_ONLY, ASSERTED_ONLY, PAIRED], cell.events)
    if cell.condition == "control":
        sets[sets == PAIRED] = np.resize([FREQUENCY_ONLY, ASSERTED_ONLY], cell.events)
    return sets


def event_percents(cell: Cell, seed: int) -> np.ndarray:
    """Each event's target in percent: uniform on (0.005, 0.995), rounded to two decimals."""
    return stream(seed, "scratch", "targets").integers(1, LEVELS + 1, len(SETS) * cell.events)
