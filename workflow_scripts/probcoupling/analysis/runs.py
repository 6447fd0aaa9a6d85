"""What tables and figures know about a run besides its readouts."""

from dataclasses import dataclass

KEYS = ("dataset", "model", "source", "method", "seed")
TRANSFER_SET = {"internal": "asserted-only", "verbalized": "frequency-only"}
"""From scratch: for each readout, the set on which it was never trained."""


@dataclass(frozen=True)
class Run:
    dataset: str
    model: str
    source: str
    method: str
    seed: int
    size: float = 0.0
    """Billions of parameters; 0 if unknown."""
    chat: bool = True
    generator: str = ""
    """What wrote the corpus; "questions" for a question set."""
    names_checked: bool = False

    @property
    def key(self) -> str:
        return "/".join(str(getattr(self, key)) for key in KEYS)

    @property
    def untouched(self) -> bool:
        return self.method == "none"

    @property
    def on_questions(self) -> bool:
        return self.generator == "questions"
