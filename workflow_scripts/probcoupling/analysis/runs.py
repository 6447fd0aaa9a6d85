"""What tables and figures know about a run besides its readouts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

KEYS = ("dataset", "model", "source", "method", "seed")
TRANSFER_SET = {"internal": "asserted-only", "verbalized": "frequency-only"}
"""From scratch: for each readout, the set on which it was never trained."""


def varied_text(labels: Mapping[str, str]) -> str:
    """The values of varied settings, as in `lora.rank=4+epoch=2`."""
    return "+".join(f"{name}={label}" for name, label in labels.items())


def varied_labels(varied: str) -> dict[str, str]:
    """The reverse of `varied_text`."""
    return {name: label for name, _, label in (p.partition("=") for p in varied.split("+") if p)}


def with_varied(name: str, varied: str) -> str:
    """The name of the folder that holds something under the values `varied`."""
    return f"{name}+{varied}" if varied else name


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
    varied: str = ""
    """Its value of each varied setting that reaches it, and its epoch in a learning curve."""

    @property
    def key(self) -> str:
        return with_varied("/".join(str(getattr(self, key)) for key in KEYS), self.varied)

    def at_epoch(self, epoch: int) -> "Run":
        return replace(self, varied=varied_text(varied_labels(self.varied) | {"epoch": str(epoch)}))

    def is_baseline_of(self, other: "Run") -> bool:
        """Whether it reads the untouched model on the entities and prompts of `other`."""
        return (
            self.untouched
            and (self.model, self.dataset) == (other.model, other.dataset)
            and varied_labels(self.varied).items() <= varied_labels(other.varied).items()
        )

    @property
    def untouched(self) -> bool:
        return self.method == "none"

    @property
    def on_questions(self) -> bool:
        return self.generator == "questions"
