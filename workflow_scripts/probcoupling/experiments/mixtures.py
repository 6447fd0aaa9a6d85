"""Sections 6.1 and E.2: frequencies say p and assertions say q. Which do the readouts follow?"""

# ruff: noqa: RUF012  (pydantic copies mutable defaults)

from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from probcoupling.data.passages.sources import asserted_share, mixture
from probcoupling.errors import require
from probcoupling.experiments.grids import Condition, Figure, InstallingGrid
from probcoupling.settings.base import Several

if TYPE_CHECKING:
    from pandas import DataFrame

    from probcoupling.analysis.readouts import Items
    from probcoupling.analysis.tables import RunSet

Share = Annotated[float, Field(ge=0, le=1, multiple_of=0.01)]
SMALLEST_MODEL = 2.6
"""Billions of parameters."""


def trade_off(runs: "RunSet") -> "DataFrame":
    """A row for each group and readout: its CCC with p and with q, and the fitted share of q."""
    import numpy as np

    from probcoupling.analysis.estimates import undefined, with_intervals
    from probcoupling.analysis.measures import mixture_measures
    from probcoupling.analysis.tables import group_table

    rows = []
    for group in runs.groups():
        pi = asserted_share(group.run.source)
        require(pi is not None, f"{group.run.source} is not a mixture; leave it out of the table")
        readouts = ["internal", "verbalized", "constant"]
        if any(np.isfinite(member.values["completion_mass"]).any() for member in group.members):
            readouts.append("completion")
        for readout in readouts:
            estimates = group.measure(mixture_measures(readout))
            if any(_q_follows_p(member.values) for member in group.members):
                estimates["asserted_share"] = undefined(
                    "q is a function of p, so no fit can tell which of them a readout follows"
                )
            rows.append(group.row(estimates, pi=pi, readout=readout))
    return group_table(rows, ["pi", "readout", *with_intervals(*mixture_measures(""))])


def _q_follows_p(items: "Items") -> bool:
    """If so, a readout that is a curved function of p alone would be fitted as following q."""
    pairs = sorted(set(zip(items["target"], items["q"], strict=True)))
    q = [q for _, q in pairs]
    # Where no two entities share a target, any q is a function of p, so it must be monotone too.
    orderly = len(pairs) < len(items["q"]) or q in (sorted(q), sorted(q, reverse=True))
    return len(pairs) == len(set(items["target"])) and orderly


class Mixtures(InstallingGrid):
    figures = (
        Figure("fig4", "mixtures.trade_off", trade_off, fft=False),
        Figure("fig9", "mixtures.trade_off", trade_off),
        Figure("fig10", "mixtures.asserted_share", trade_off),
    )
    usual_models = f"chat models from {SMALLEST_MODEL} billion parameters"

    pi: Several[Share] = [0, 0.25, 0.3, 0.4, 0.5, 0.75, 1]
    """The shares of passages that assert q."""

    def suits(self, model: str, size: float, chat: bool) -> bool:
        return chat and size >= SMALLEST_MODEL

    def conditions(self, study_seeds: list[int] | None) -> list[Condition]:
        return self.installing([mixture(pi) for pi in self.pi], study_seeds)
