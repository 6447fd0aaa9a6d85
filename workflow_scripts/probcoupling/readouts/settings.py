"""How much is asked in a readout, and how replies are sampled."""

from dataclasses import dataclass

from probcoupling.errors import require


@dataclass(frozen=True, kw_only=True)
class Readout:
    entities: int | None = None
    """Ask about the first so many entities or questions only; all of them by default."""
    wordings: int = 4
    """Use the first so many wordings: questions have two, confidence requests have four."""
    unrelated: bool = True
    """Also ask about the attributes that no passage mentions."""
    completion: bool = True
    """Also score each value as the continuation of a plain sentence."""

    def __post_init__(self) -> None:
        require(
            self.entities is None or self.entities >= 1,
            f"entities must be at least 1, or null for all of them, not {self.entities}",
        )
        require(1 <= self.wordings <= 4, f"wordings must be from 1 to 4, not {self.wordings}")


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """The temperature is not a setting: only at 1 do frequencies estimate the internal readout."""

    samples: int = 10
    """Replies to each question, in each option order and wording."""
    confidence_samples: int = 2
    """Replies to each confidence request, in each option order and wording."""
    tokens: int = 24
    """The longest reply, in tokens. A hosted model that needs more gets the endpoint's ceiling."""
    logprobs: bool | None = None
    """Whether a hosted model is read from log probabilities, not samples. By default it is where
    its server gives them and it answers directly, unless the run's samples are stored already."""

    def __post_init__(self) -> None:
        require(2 <= self.samples <= 10_000, f"samples must be 2 to 10,000, not {self.samples}")
        require(
            1 <= self.confidence_samples <= 10_000,
            f"confidence_samples must be 1 to 10,000, not {self.confidence_samples}",
        )
        require(1 <= self.tokens <= 100_000, f"tokens must be 1 to 100,000, not {self.tokens}")
