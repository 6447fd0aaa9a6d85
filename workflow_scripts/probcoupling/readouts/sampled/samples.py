"""What the two back ends, local and hosted, have in common."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from probcoupling.readouts.prompts import Prompt


@dataclass(frozen=True, slots=True)
class Sample:
    text: str
    cut: bool
    """Whether the token limit ended it."""


class Sampler(Protocol):
    def show(self, prompts: Sequence[Prompt]) -> list[str]:
        """Exactly what the model is given for each prompt."""

    def sample(self, prompts: Sequence[Prompt], count: int, stream: str) -> list[list[Sample]]:
        """`count` independent replies to each prompt. Another `stream` gives other replies."""
