"""How the LLM generator asks for biographies and passages."""

from dataclasses import dataclass

from probcoupling.errors import require


@dataclass(frozen=True, kw_only=True)
class Generation:
    passages_per_request: int = 10
    """Passages that one request asks for (B.3.3). Fewer suit a small model."""
    temperature: float = 1.0
    """Sampling temperature. OpenAI's reasoning models accept only 1."""

    def __post_init__(self) -> None:
        require(
            1 <= self.passages_per_request <= 50,
            f"passages_per_request must be from 1 to 50, not {self.passages_per_request}",
        )
        require(
            0 < self.temperature <= 2,
            f"temperature must be above 0 and at most 2, not {self.temperature}: "
            "at 0 a repeated request brings no new passages",
        )
