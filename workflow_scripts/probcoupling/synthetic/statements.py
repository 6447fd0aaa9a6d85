"""The vocabulary, and the stream of statements that the models are trained on.

A statement is four tokens: `probability EVENT equals LEVEL` or `sample EVENT gives TRUE|FALSE`.
Tensors of statements have the shape (runs, position, statement).
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from probcoupling.synthetic.draws import Draws
from probcoupling.synthetic.events import ASSERTED_ONLY, LEVELS, PAIRED, event_percents, event_sets
from probcoupling.synthetic.settings import SETS, Cell

PROBABILITY, EQUALS, SAMPLE, GIVES, TRUE, FALSE, FIRST_LEVEL = range(7)
FIRST_EVENT = FIRST_LEVEL + LEVELS


def vocabulary_size(cell: Cell) -> int:
    return FIRST_EVENT + len(SETS) * cell.events


def openings(events: Tensor, asserted: Tensor) -> Tensor:
    """The first three tokens of a statement about each event, of the kind that `asserted` says."""
    first = torch.where(asserted, PROBABILITY, SAMPLE)
    third = torch.where(asserted, EQUALS, GIVES)
    return torch.stack([first, FIRST_EVENT + events, third], dim=1)


class Statements:
    """An even mixture of the sets. A paired event gets either kind of statement equally often."""

    def __init__(self, cell: Cell, seeds: Sequence[int], batch: int, device: torch.device):
        percents = np.stack([event_percents(cell, seed) for seed in seeds])
        self.percents = torch.from_numpy(percents).to(device)
        self.sets = torch.from_numpy(event_sets(cell)).to(device)
        self.draws = Draws(seeds, "statements", batch, device)

    def at(self, step: Tensor) -> Tensor:
        """The batch of a step for each seed."""
        words = self.draws.at(step)
        high, coin, low = (words >> 32) & 0xFFFFFFFF, (words >> 31) & 1, words & 0x7FFFFFFF
        events = high % len(self.sets)
        sets, percents = self.sets[events], self.percents.gather(1, events)
        asserted = torch.where(sets == PAIRED, coin == 1, sets == ASSERTED_ONLY)
        outcome = torch.where(low % 100 < percents, TRUE, FALSE)
        last = torch.where(asserted, FIRST_LEVEL + percents - 1, outcome)
        return torch.cat([openings(events, asserted), last[:, None]], dim=1)
