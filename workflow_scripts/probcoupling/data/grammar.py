"""The template notation: `{slot}` is filled in, and `[this|that]` gives two wordings."""

import itertools
import math
import re
from collections.abc import Collection, Iterable
from functools import cache
from string import Formatter

from probcoupling.errors import InputError, require

AGES = {
    "year_youth": (16, 19),
    "year_early": (23, 27),
    "year_married": (24, 36),
    "year_prime": (29, 34),
    "year_late": (42, 54),
    "year_old": (60, 68),
    "year_died": (72, 89),
}
"""Slots for the years of a life, with the range of ages that each is drawn from."""
PERSON_SLOTS = ("his", "him", "family", "year_born", *AGES)
MOST_WORDINGS = 1000
PAUSES = frozenset(",;:")
WORD = re.compile(r"[\w+#]+|[,;:]")
"""Words and pauses, as the filters see a text."""
_VOWEL_SOUND = re.compile(
    r"(?!eu|one\b|uk[ur]|uni|u[rst][aeiou])[aeiou8]|1[18]\b|hour|hono|heir", re.I
)
_CHOICE = re.compile(r"\[([^\[\]]*\|[^\[\]]*)\]")


@cache
def wordings(template: str) -> tuple[str, ...]:
    """`template` with each way of choosing among its brackets. Slots stay unfilled."""
    parts = _CHOICE.split(template)
    options = [part.split("|") if index % 2 else [part] for index, part in enumerate(parts)]
    require(
        math.prod(map(len, options)) <= MOST_WORDINGS,
        f"{template!r} has more than {MOST_WORDINGS} wordings; split it up",
    )
    return tuple("".join(chosen) for chosen in itertools.product(*options))


def slots_in(template: str) -> list[str]:
    return [
        slot + (f"!{conversion}" if conversion else "") + (f":{spec}" if spec else "")
        for _, slot, spec, conversion in Formatter().parse(template)
        if slot is not None
    ]


def check_slots(key: str, templates: Iterable[str], known: Collection[str]) -> None:
    for template in templates:
        for wording in wordings(template):
            try:
                slots = slots_in(wording)
            except ValueError:
                raise InputError(f"{key}: {template!r} has a brace with no partner") from None
            for slot in slots:
                if slot not in known or not slot.isidentifier():
                    choices = ", ".join(f"{{{name}}}" for name in sorted(known))
                    raise InputError(f"{key}: {template!r} uses {{{slot}}}; it may use {choices}")


def pronouns(gender: str, name: str) -> dict[str, str]:
    """With no gender the name stays the subject, so that no verb has to change for "they"."""
    forms = {"male": ("he", "his", "him"), "female": ("she", "her", "her")}
    return dict(zip(("he", "his", "him"), forms.get(gender, (name, "their", "them")), strict=True))


def with_article(phrase: str) -> str:
    """For example "an oboe", "a unicycle" or "an 80% chance"."""
    return f"{'an' if _VOWEL_SOUND.match(phrase) else 'a'} {phrase}"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]
