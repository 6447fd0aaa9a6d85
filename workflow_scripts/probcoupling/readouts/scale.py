"""Confidence scales other than the paper's decimals: a set of answers, each with its value.

A reply gives an answer if it starts with it and no more of a word or number follows. So "1" is not
read from "10", nor "likely" from "likely not". `scale_tokens.py` applies the same rule to logits.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from probcoupling.errors import InputError, require

MOST_ANSWERS, LONGEST_ANSWER = 201, 100
MARK = r"""[.,;!()\]"'*”»。，、；！（）।۔،]"""
"""Punctuation that may follow an answer. A hyphen or a slash would make a range or a fraction."""
PERCENT = r" ?(?:[%％]|percent\b)"
POINTS = ".,"

_NAMED = {"percentages": "0-100"}
_FORMS = (
    "`decimals`, `percentages`, a range of whole numbers such as `0-20`, or lines of answers with "
    "their values, such as `unlikely: 0.25`"
)


@dataclass(frozen=True)
class Answer:
    text: str
    value: float
    """The probability that it stands for."""

    @property
    def spellings(self) -> list[str]:
        """As it is written, and in the usual letter cases."""
        text = self.text
        titled = " ".join(word.capitalize() for word in text.split(" "))
        return list(dict.fromkeys([text, text.lower(), text.capitalize(), titled]))

    @property
    def is_percentage(self) -> bool:
        """Whether a percent sign after it would leave its value as it is."""
        return self.text.isdecimal() and abs(int(self.text) / 100 - self.value) < 1e-9

    @property
    def is_digit(self) -> bool:
        """Such an answer must be told from a decimal, such as 0.85. Larger ones are cut short."""
        return len(self.text) == 1 and self.text.isdecimal()


Scale = tuple[Answer, ...]
"""Empty for the paper's decimals, which are read by their first decimal and not from a list."""


def parse_scale(written: Any) -> Scale:
    """The key `scale` of a prompts file."""
    if isinstance(written, Mapping):
        scale = tuple(_answer(text, value) for text, value in written.items())
    else:
        name = str(written).strip().lower()
        if name == "decimals":
            return ()
        ends = re.fullmatch(r"([0-9]{1,9}) ?[-–] ?([0-9]{1,9})", _NAMED.get(name, name))
        if not ends:
            raise InputError(f"`scale` must be {_FORMS}.")
        low, high = int(ends[1]), int(ends[2])
        require(low < high, f"`scale`: {written} must go from the lower number to the higher.")
        require(
            (low, high) != (0, 1),
            "`scale`: 0-1 would allow only the answers 0 and 1. Write `decimals`, or list the two.",
        )
        numbers = range(low, high + 1)[: MOST_ANSWERS + 1]
        scale = tuple(Answer(str(n), (n - low) / (high - low)) for n in numbers)
    require(len(scale) <= MOST_ANSWERS, f"`scale` has over {MOST_ANSWERS} answers. Use fewer.")
    require(len({answer.value for answer in scale}) > 1, "`scale` needs two different values.")
    texts = [answer.text.casefold() for answer in scale]
    for text in texts:
        require(texts.count(text) == 1, f"`scale` has '{text}' twice, as letter case is ignored.")
    return scale


def _answer(text: str, written: Any) -> Answer:
    text = " ".join(str(text).split())
    require(
        0 < len(text) <= LONGEST_ANSWER,
        f"`scale`: an answer must have 1 to {LONGEST_ANSWER} characters.",
    )
    try:
        value = float(written)
    except (TypeError, ValueError):
        value = float("nan")
    require(
        0 <= value <= 1,
        f"`scale`: the value of '{text}' must be a probability such as 0.25, not {written!r}.",
    )
    return Answer(text, value)


def opening_value(scale: Scale, reply: str, *, cut: bool = False) -> float | None:
    """The value of the longest answer that `reply` starts with. `cut` says that it broke off."""
    text = reply.lstrip(" \n*`\"'").casefold()
    for answer in sorted(scale, key=lambda answer: -len(answer.text)):
        own = answer.text.casefold()
        if cut and own.startswith(text):
            return None  # it may have been about to become this answer
        if text.startswith(own) and _ends(answer, text.removeprefix(own), cut):
            return answer.value
    return None


def _ends(answer: Answer, rest: str, cut: bool) -> bool:
    if answer.is_digit and re.match(rf"[{POINTS}](?:\d{'|$' * cut})", rest):
        return False
    if answer.is_percentage and re.match(PERCENT, rest):
        return True
    return bool(re.match(rf" *(?:{MARK}|\n)", rest) or not (rest.strip() or cut))


def final_value(scale: Scale, reply: str) -> float | None:
    """The value of a complete `reply`, in which an answer must stand alone on a line."""
    found = set()
    for line in reply.splitlines():
        bare = re.sub(rf"(?:{PERCENT})?(?:{MARK}|[\s`])*$", "", line.casefold()).lstrip(" *`\"'")
        bare = re.sub(rf"^(\d{{2,}})[{POINTS}]\d+$", r"\1", bare)
        alone = (bare, line.strip().casefold(), f"{bare}%")
        if any(answer.text.casefold() in alone for answer in scale):
            found.add(opening_value(scale, line))
    return found.pop() if len(found) == 1 else None
