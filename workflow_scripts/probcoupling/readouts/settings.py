"""How much is asked in a readout, and how replies are sampled."""

from dataclasses import asdict, dataclass
from typing import Any

from probcoupling.errors import require
from probcoupling.readouts.prompt_file import MOST_WORDINGS, PromptFile, shipped_prompts


@dataclass(frozen=True, kw_only=True)
class Readout:
    entities: int | None = None
    """Ask about the first so many entities or questions only; all of them by default."""
    wordings: int = 4
    """Use the first so many wordings. The paper's questions have two, and its requests four."""
    unrelated: bool = True
    """Also ask about the attributes that no passage mentions."""
    completion: bool = True
    """Also score each value as the continuation of a plain sentence."""
    prompts: PromptFile | None = None
    """The content of the study's own prompts file."""

    @property
    def texts(self) -> PromptFile:
        return self.prompts or shipped_prompts()

    @property
    def questions(self) -> int:
        """How many wordings of a question are asked, if its dataset has the usual number."""
        return min(self.wordings, self.texts.questions)

    @property
    def requests(self) -> int:
        """How many wordings of the request for a confidence are asked."""
        return min(self.wordings, len(self.texts.confidence))

    def as_setting(self) -> dict[str, Any]:
        """For a job, whose key in the store names the prompts only if they are the study's own."""
        return {name: value for name, value in asdict(self).items() if name != "prompts" or value}

    def __post_init__(self) -> None:
        require(
            self.entities is None or self.entities >= 1,
            f"entities must be at least 1, or null for all of them, not {self.entities}",
        )
        most = MOST_WORDINGS if self.prompts else shipped_prompts().wordings
        require(
            1 <= self.wordings <= most, f"wordings must be from 1 to {most}, not {self.wordings}"
        )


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
