"""A prompts file: the texts of the readouts, and the scale on which a confidence is stated."""

import re
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from string import Formatter
from typing import Any

from probcoupling.errors import InputError, require
from probcoupling.readouts.scale import Scale, parse_scale
from probcoupling.settings.explain import suggest
from probcoupling.settings.yaml_file import read_mapping
from probcoupling.shipped import resource

MOST_WORDINGS = 100
DATASET_WORDINGS = 2
PAPER_RANGE = "Output only a number between 0 and 1."


@dataclass(frozen=True)
class Request:
    """One wording of the request for a confidence."""

    request: str
    label: str
    """How the model's reply starts."""

    @property
    def gap(self) -> str:
        """What stands between the label and the number. Scripts without spaces have none."""
        return "" if self.label.endswith("\N{FULLWIDTH COLON}") else " "


@dataclass(frozen=True, kw_only=True)
class PromptFile:
    """Its fields are the file's keys, which docs/prompts.md explains."""

    question: str
    question_wordings: tuple[str, ...] = ()
    answer: str
    hosted_instruction: str
    after_context: str
    confidence: tuple[Request, ...]
    instruction: str
    scale: Scale
    least_mass: float = 0.1

    @property
    def questions(self) -> int:
        return len(self.question_wordings) or DATASET_WORDINGS

    @property
    def wordings(self) -> int:
        """The most wordings that a question or a request has."""
        return max(len(self.confidence), self.questions)

    @property
    def asks_as_the_paper(self) -> bool:
        """Whether the instruction is known to ask for what is read."""
        return not self.scale and self.instruction.endswith(PAPER_RANGE)


@cache
def _shipped_keys() -> dict[str, Any]:
    return read_mapping(resource("prompts/readout.yaml"), nulls=False)


@cache
def shipped_prompts() -> PromptFile:
    return _parse(_shipped_keys())


def read_prompts(path: Path) -> PromptFile:
    """A user's file. A text that it leaves out is the shipped one, but it must state its scale."""
    own = read_mapping(path, nulls=False)
    try:
        known = [field.name for field in fields(PromptFile)]
        for key in own:
            require(key in known, f"unknown key `{key}`. {suggest(key, known)}")
        require(
            "scale" in own,
            "say which answers the instruction asks for: add `scale: decimals`, `scale: "
            "percentages`, a range such as `scale: 0-20`, or answers with their values.",
        )
        prompts = _parse(_shipped_keys() | own)
        require(
            "instruction" in own or not prompts.scale,
            "add an `instruction` that asks for this scale. The usual one asks for a decimal.",
        )
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return prompts


def _parse(keys: dict[str, Any]) -> PromptFile:
    question = _template("question", keys["question"], "question", "first", "second")
    require(
        re.search(r"(?s)\bA\b.*\{first\}.*\bB\b.*\{second\}", question),
        "`question` must label {first} with A and then {second} with B, as those letters are read.",
    )
    wordings = keys.get("question_wordings")
    least_mass = _text("least_mass", keys.get("least_mass", str(PromptFile.least_mass)))
    require(re.fullmatch(r"0|0?\.[0-9]+", least_mass), "`least_mass` must be from 0 to below 1.")
    return PromptFile(
        question=question,
        question_wordings=tuple(
            _template("question_wordings", each, "question")
            for each in ([] if wordings is None else _listed("question_wordings", wordings))
        ),
        answer=_text("answer", keys["answer"]),
        hosted_instruction=_text("hosted_instruction", keys["hosted_instruction"]),
        after_context=_as_typed("after_context", keys["after_context"]),
        confidence=tuple(map(_request, _listed("confidence", keys["confidence"]))),
        instruction=_as_typed("instruction", keys["instruction"]).strip(),
        scale=parse_scale(keys["scale"]),
        least_mass=float(least_mass),
    )


def _as_typed(key: str, value: Any) -> str:
    require(
        isinstance(value, str),
        f"`{key}` must be text. Put it in quotes if it has braces, brackets or a colon.",
    )
    return value


def _text(key: str, value: Any) -> str:
    """Without spaces at its ends, which would change how the answer is cut into tokens."""
    text = _as_typed(key, value).strip()
    require(text, f"`{key}` is empty.")
    return text


def _listed(key: str, value: Any) -> list[Any]:
    listed = value if isinstance(value, list) else [value]
    require(0 < len(listed) <= MOST_WORDINGS, f"`{key}` needs 1 to {MOST_WORDINGS} wordings.")
    return listed


def _template(key: str, value: Any, *slots: str) -> str:
    text = _text(key, value)
    try:
        found = {part[1:] for part in Formatter().parse(text) if part[1] is not None}
    except ValueError:
        found = set()
    require(
        found == {(slot, "", None) for slot in slots},
        f"`{key}` must hold {', '.join(f'{{{slot}}}' for slot in slots)} and no other slot. "
        "Write a brace that is only text twice.",
    )
    return text


def _request(written: Any) -> Request:
    require(
        isinstance(written, dict) and written.keys() == {"request", "label"},
        "each wording under `confidence` needs a `request` and a `label`, and nothing else.",
    )
    request = Request(_text("request", written["request"]), _text("label", written["label"]))
    require(
        not re.search(r"[0-9]\.?$", request.label),
        f"the label '{request.label}' must end before the number, which is the model's to write.",
    )
    return request
