"""How much is asked in a readout."""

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
