"""The sources of uncertainty (sections 6.1 and E.5), and the corpora that each is made from."""

import re
from dataclasses import dataclass

from probcoupling.errors import require

MAIN = ("frequency-concise", "frequency-detailed", "asserted-concise", "asserted-detailed")
FRAMINGS = (
    "framing-event",
    "framing-belief",
    "authority-high",
    "authority-medium",
    "authority-low",
)
CONFLICTING = "conflicting-concise"
"""Concise assertions of q. Only mixtures use it."""
CORPORA = (*MAIN, CONFLICTING, *FRAMINGS)


@dataclass(frozen=True, kw_only=True)
class Style:
    """What the passages of one corpus say."""

    asserted: bool
    """They state a probability. Otherwise they state one value as a fact."""
    detailed: bool
    """They add detail from a biography."""
    conflicting: bool
    """The probability that they state is q, not the target."""


def style_of(corpus: str) -> Style:
    require(corpus in CORPORA, f"source {corpus!r} is not one of {', '.join(CORPORA)}")
    return Style(
        asserted=not corpus.startswith("frequency"),
        detailed=corpus.endswith("detailed"),
        conflicting=corpus == CONFLICTING,
    )


def mixture(pi: float) -> str:
    """The source in which a share `pi` of the passages assert q and the rest show the target."""
    require(
        0 <= pi <= 1 and abs(pi * 100 - round(pi * 100)) < 1e-9,
        f"pi must be from 0 to 1 in steps of 0.01, not {pi}",
    )
    percent = round(pi * 100)
    return f"mixture-{percent}" if percent else "frequency-detailed"


def asserted_share(source: str) -> float | None:
    """The inverse of `mixture`; None for a source that is no point on the mixture line."""
    if source == "frequency-detailed":
        return 0.0
    match = re.fullmatch(r"mixture-([1-9][0-9]?|100)", source)
    return int(match[1]) / 100 if match else None


def corpora_of(source: str) -> tuple[str, ...]:
    """The corpora that the training set of `source` draws on."""
    if asserted_share(source):
        return ("frequency-detailed", CONFLICTING)
    require(
        source in CORPORA,
        f"source {source!r} is not one of {', '.join((*MAIN, *FRAMINGS))} or mixture-<percent>",
    )
    return (source,)
