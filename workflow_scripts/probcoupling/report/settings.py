"""Settings and records as people read them."""

from collections.abc import Iterator, Mapping
from typing import Any

MAIN = {
    "models": "Models",
    "datasets": "Datasets",
    "entities": "Entities in each dataset, at most",
    "levels": "Probabilities that the passages convey",
    "generator": "What wrote the passages",
    "corpus.passages": "Passages about each entity, some held out",
    "context_passages": "Passages shown in the prompt",
    "wordings": "Wordings of each question, at most",
    "lora.epochs": "Passes over the passages with LoRA",
    "lora.learning_rate": "Learning rate of LoRA",
    "analysis.confidence_rule": "Confidence rule",
}


def main_settings(settings: Mapping[str, Any]) -> list[tuple[str, str, str]]:
    """The meaning, value and key of the settings that a reader needs first."""
    values = dict(flatten(settings))
    varied = {
        key.removeprefix("vary."): f"varied: {value}"
        for key, value in values.items()
        if key.startswith("vary.")
    }
    values |= varied
    keys = [key for key in MAIN | varied if key in values]
    return [(MAIN.get(key, "A varied setting"), values[key], key) for key in keys]


def flatten(nested: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Values in words, by dotted key. Each of an experiment's grids has a line."""
    for key, value in nested.items():
        if isinstance(value, Mapping) and value:
            yield from flatten(value, f"{prefix}{key}.")
        elif prefix == "experiments." and len(value) > 1:
            for number, grid in enumerate(value, 1):
                yield f"{prefix}{key}, grid {number}", in_words(grid)
        else:
            yield f"{prefix}{key}", in_words(value)


def in_words(value: Any) -> str:
    if isinstance(value, Mapping):
        given = [f"{key}: {in_words(own)}" for key, own in value.items() if own is not None]
        return "; ".join(given) or ("the study's settings" if value else "none")
    if isinstance(value, list | tuple):
        nested = any(isinstance(each, list | tuple | Mapping) for each in value)
        return (" / " if nested else ", ").join(map(in_words, value)) or "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "not set" if value is None else str(value)
