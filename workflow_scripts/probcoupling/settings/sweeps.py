"""`vary`: the settings that a study may give several values, and the runs that each one reaches."""

import re
from collections.abc import Mapping
from math import prod
from pathlib import Path
from typing import Any, Literal

from probcoupling.errors import require
from probcoupling.hashing import digest

Reach = Literal[
    "entities", "passages", "mixtures", "weights", "lora", "fft", "icl", "sampled", "readouts"
]
REACH: dict[str, Reach] = {
    **dict.fromkeys(["entities", "levels", "names", "corpus.seed"], "entities"),
    **dict.fromkeys(["corpus", "generator", "generation"], "passages"),
    **dict.fromkeys(["prompts", "wordings"], "readouts"),
    "mixture_q": "mixtures",
    "precision": "weights",
    "lora": "lora",
    "fft": "fft",
    "context_passages": "icl",
    "sampling": "sampled",
}
"""The first thing that a setting, or any key of a section, changes."""
MOST_COMBINATIONS = 1000
LONGEST_LABEL = 40


def reach_of(name: str) -> Reach | None:
    return REACH.get(name) or REACH.get(name.partition(".")[0])


def flattened(vary: Any) -> Any:
    """`{lora: {rank: [4, 8]}}` means `{lora.rank: [4, 8]}`."""
    if not isinstance(vary, Mapping):
        return vary
    flat: dict[str, Any] = {}
    for name, values in vary.items():
        if isinstance(values, Mapping):
            flat |= {f"{name}.{key}": inner for key, inner in flattened(values).items()}
        else:
            flat[name] = values
    return flat


def possible(vary: dict[str, list[Any]]) -> dict[str, list[Any]]:
    """The settings in a fixed order, so that the order in the file renames no run."""
    for name, values in vary.items():
        require(
            reach_of(name),
            f"`{name}` cannot be varied. Choose from {', '.join(sorted(REACH))}, or a key of one "
            "of those sections, such as `lora.rank`. Models, seeds and sources are lists already.",
        )
        require(values, f"`{name}` has no values. List some, or remove it.")
        require(
            "." in name or not any(isinstance(value, Mapping) for value in values),
            f"`{name}` is a section. Vary its keys one by one, as in `lora.rank: [4, 8]`.",
        )
        labels = [label(value) for value in values]
        for each in labels:
            require(labels.count(each) == 1, f"`{name}` has two values that are named {each}.")
    combinations = prod(map(len, vary.values()))
    require(
        combinations <= MOST_COMBINATIONS,
        f"its values make {combinations:,} combinations, and the limit is {MOST_COMBINATIONS:,}.",
    )
    return dict(sorted(vary.items()))


def label(value: Any) -> str:
    """What tables and folders call a value. A file is named without its folder and extension."""
    text = _spelt(value)
    safe = re.sub(r"[^A-Za-z0-9_.-]", "_", text)
    if safe == text and 0 < len(text) <= LONGEST_LABEL:
        return text
    return f"{safe[: LONGEST_LABEL - 7]}-{digest(text)[:6]}"


def _spelt(value: Any) -> str:
    if isinstance(value, Mapping):
        return "_".join(f"{key}_{_spelt(inner)}" for key, inner in value.items())
    if isinstance(value, list):
        return "_".join(map(_spelt, value))
    if value is None or isinstance(value, bool):
        return {None: "default", True: "true", False: "false"}[value]
    try:
        return f"{float(value):.12g}"
    except ValueError:
        return Path(value).stem
