"""GPT-2's dropout, with masks that depend on a run's seed and the step alone."""

from collections.abc import Sequence

import torch
from torch import Tensor

from probcoupling.synthetic.draws import Draws
from probcoupling.synthetic.model import POSITIONS, Dropout, LayerDropout
from probcoupling.synthetic.settings import Size

RATE = 0.1
"""The default config's, on the embeddings, the attention shares and both residual branches."""
THRESHOLD = round(RATE * 2**16) - 2**15
"""A random word decides four values, each by a signed 16-bit number."""


class Masks:
    def __init__(self, size: Size, seeds: Sequence[int], batch: int, device: torch.device):
        self.residual = torch.Size((2 * size.layers + 1, POSITIONS * batch, size.width))
        self.attention = torch.Size((size.layers, POSITIONS, POSITIONS, batch, size.heads))
        values = self.residual.numel() + self.attention.numel()
        self.draws = Draws(seeds, "dropout", values // 4, device)

    def at(self, step: Tensor) -> Tensor:
        """All of a step's multipliers, one row for each seed."""
        numbers = self.draws.at(step).view(torch.int16).float()
        return numbers.ge_(THRESHOLD).mul_(1 / (1 - RATE))

    def arrange(self, multipliers: Tensor) -> Dropout:
        """Views of `multipliers` for each place where the model drops values."""
        residual, attention = multipliers.split([self.residual.numel(), self.attention.numel()], 1)
        embedding, *branches = residual.unflatten(1, self.residual).unbind(1)
        shares = attention.unflatten(1, self.attention).unbind(1)
        return Dropout(embedding, list(map(LayerDropout, shares, branches[::2], branches[1::2])))
