"""Settings of the analysis. Changing one reruns tables and figures, never a model."""

from dataclasses import dataclass
from typing import Literal, get_args

from probcoupling.errors import require

Rule = Literal["stated", "leading-digit", "single-digit"]
RULES: tuple[Rule, ...] = get_args(Rule)
PAPER_RULE: Rule = "single-digit"
MOST_DRAWS = 100_000


@dataclass(frozen=True, kw_only=True)
class Analysis:
    confidence_rule: Rule = "stated"
    """How a confidence is read from token masses; `single-digit` is B.4 read literally."""
    constant_confidence: float = 0.8
    """What the model of the constant-confidence floor always says."""
    bootstrap: int = 1000
    """Resamples of entities behind each interval."""
    permutations: int = 2000
    """Permutations behind each test and null floor; no p-value is under 1 / (this + 1)."""
    alpha: float = 0.05
    """The level of tests; intervals cover 1 - alpha."""
    low_mass: float = 0.25
    """A run is marked if its letters or its numbers hold less than this, on average."""
    fewest_entities: int = 20
    """A finding that rests on fewer entities is "too little data"."""
    smallest_effect: float = 0.3
    """A significant correlation is "supported" from this size, and "small" below it."""
    seed: int = 0
    """Seeds the resamples and the permutations."""

    @property
    def other_rule(self) -> Rule:
        """The rule that results are also given under: the paper's, or else our default."""
        return "stated" if self.confidence_rule == PAPER_RULE else PAPER_RULE

    @property
    def other_rule_in_words(self) -> str:
        whose = "the paper's" if self.other_rule == PAPER_RULE else "our usual"
        return f"{whose} confidence rule"

    @property
    def other_suffix(self) -> str:
        """What the names of tables, figures and columns under the other rule end in."""
        return "_" + self.other_rule.replace("-", "_")

    def __post_init__(self) -> None:
        require(
            self.confidence_rule in RULES,
            f"confidence_rule must be one of {', '.join(RULES)}, not {self.confidence_rule!r}",
        )
        for name, low, high in [
            ("constant_confidence", 0.5, 1),
            ("bootstrap", 20, MOST_DRAWS),
            ("permutations", 20, MOST_DRAWS),
            ("alpha", 0.0001, 0.5),
            ("low_mass", 0, 1),
            ("fewest_entities", 3, 1_000_000),
            ("smallest_effect", 0, 1),
        ]:
            value = getattr(self, name)
            require(low <= value <= high, f"{name} must be from {low} to {high}, not {value}")
        require(
            self.alpha * (self.permutations + 1) >= 1,
            f"permutations must be at least 1 / alpha - 1, or no test can reach alpha {self.alpha}",
        )
