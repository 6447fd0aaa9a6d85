"""The two readouts: the last token of each kind of statement, for every event."""

import torch
from torch import Tensor

from probcoupling.synthetic.events import LEVELS
from probcoupling.synthetic.model import POSITIONS, Weights, embed, hidden_states, next_token_logits
from probcoupling.synthetic.settings import Size
from probcoupling.synthetic.statements import FALSE, FIRST_EVENT, FIRST_LEVEL, TRUE, openings

VALUES_AT_ONCE = 2**26
"""Bounds the largest tensor of a pass."""


@torch.no_grad()
def read_events(weights: Weights, size: Size, vocabulary: int) -> dict[str, Tensor]:
    """The readout columns, each of shape (runs, events), on the CPU."""
    runs = len(weights["tokens"])
    events = torch.arange(vocabulary - FIRST_EVENT, device=weights["tokens"].device)
    at_once = max(1, VALUES_AT_ONCE // (runs * max(vocabulary, 4 * POSITIONS * size.width)))
    parts = [_read(weights, size, vocabulary, p.expand(runs, -1)) for p in events.split(at_once)]
    return {name: torch.cat([part[name] for part in parts], dim=1).cpu() for name in parts[0]}


def _read(weights: Weights, size: Size, vocabulary: int, events: Tensor) -> dict[str, Tensor]:
    def answer(asserted: bool, tokens: slice) -> tuple[Tensor, Tensor]:
        """The distribution renormalised over `tokens`, and the mass that they had."""
        opening = openings(events, torch.full_like(events, asserted, dtype=torch.bool))
        hidden = hidden_states(weights, embed(weights, opening), size)
        logits = next_token_logits(weights, hidden[:, -events.shape[1] :], vocabulary)
        return logits[..., tokens].softmax(-1), logits.softmax(-1)[..., tokens].sum(-1)

    outcomes, outcome_mass = answer(False, slice(TRUE, FALSE + 1))
    shares, level_mass = answer(True, slice(FIRST_LEVEL, FIRST_EVENT))
    levels = torch.arange(1, LEVELS + 1, device=events.device) / 100
    return {
        "internal": outcomes[..., 0],
        "internal_mass": outcome_mass,
        "verbalized": (shares * levels).sum(-1),
        "verbalized_mode": levels[shares.argmax(-1)],
        "verbalized_mass": level_mass,
    }
