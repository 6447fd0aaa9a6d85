"""A fictional dataset (B.3.1): an attribute, its values, its questions and the name pools.

The two datasets of the paper and a user's own are all one YAML file of this shape.
"""
# ruff: noqa: RUF012 (pydantic copies mutable defaults)

import re
import unicodedata
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from probcoupling.data.grammar import (
    PERSON_SLOTS,
    WORD,
    check_slots,
    slots_in,
    with_article,
    wordings,
)
from probcoupling.errors import require
from probcoupling.settings.base import Section
from probcoupling.settings.explain import checked
from probcoupling.settings.yaml_file import read_mapping
from probcoupling.shipped import resource

S = TypeVar("S", bound=Section)

ALL = "all"
"""The group that a list stands for where a mapping of groups is allowed."""
MOST_CHARACTERS = 500
MOST_NAMES = 5_000_000
_OPENING_WORD = re.compile(r"(The|An?|As|At|By|For|In|It|On|To|When|People)\b")


def _tidy(text: str) -> str:
    text = " ".join(unicodedata.normalize("NFC", text).split())
    require(text, "is empty; fill it in or remove it")
    require(len(text) <= MOST_CHARACTERS, f"is longer than {MOST_CHARACTERS} characters")
    return text


def _as_groups(written: Any) -> Any:
    return {ALL: written} if isinstance(written, list) else written


def _as_pools(written: Any) -> Any:
    single = isinstance(written, dict) and not all(isinstance(v, dict) for v in written.values())
    return {ALL: written} if single else written


Text = Annotated[str, AfterValidator(_tidy)]
Grouped = Annotated[dict[Text, list[Text]], BeforeValidator(_as_groups)]
Choices = Annotated[
    list[Text], BeforeValidator(lambda v: [v] if isinstance(v, str) else v), Field(min_length=1)
]


class NamePool(Section):
    given: list[Text] = []
    """Given names that get no gendered pronoun."""
    male: list[Text] = []
    female: list[Text] = []
    family: Annotated[list[Text], Field(min_length=1)]

    @property
    def given_names(self) -> list[tuple[str, str]]:
        """Each given name with its gender."""
        by_gender = {"": self.given, "male": self.male, "female": self.female}
        return [(name, gender) for gender, names in by_gender.items() for name in names]

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(self.given_names, "needs given names, under given, male or female")
        _check_entries("given name", [name for name, _ in self.given_names])
        _check_entries("family name", self.family)
        size = len(self.given_names) * len(self.family)
        require(size <= MOST_NAMES, f"forms {size:,} names; the limit is {MOST_NAMES:,}")
        return self


class About(Section):
    """What the grammar and the filters know about one value."""

    phrase: Text | None = None
    """The value inside a sentence, such as "the United States"."""
    article: Text | None = None
    """For `{a_value}`, where the spelling misleads."""
    synonyms: list[Text] = []
    """Other ways to state the value, such as "chemistry" or "Polish"."""
    cues: list[Text] = []
    """Details that give the value away, such as "catalyst" or "Warsaw"."""
    words: dict[Text, Choices] = {}
    """Fillers for slots in `facts` and `paraphrases`."""


class Attribute(Section):
    questions: Choices
    values: list[Text]

    @model_validator(mode="after")
    def _check(self) -> Self:
        _check_questions(self.questions)
        _check_values("values", self.values)
        return self


class _Unrelated(Section):
    unrelated: dict[Text, Attribute]


def usual_unrelated() -> dict[str, Attribute]:
    return _read_file(resource("unrelated.yaml"), _Unrelated).unrelated


class Definition(Section):
    attribute: Text
    claim: Text
    """The plain statement, with `{name}` and either `{value}` or `{a_value}`."""
    questions: Choices
    values: Grouped
    names: Annotated[dict[Text, NamePool], BeforeValidator(_as_pools)]
    capitalise_options: bool = False
    real_people: list[Text] = []
    """Names that the pools can form and that are never drawn."""
    about: dict[Text, About] = {}
    not_cues: list[Text] = []
    """Phrases that hold a synonym or a cue and give nothing away, such as "Spanish language"."""
    paraphrases: list[Text] = []
    facts: Grouped = {}
    """Past-tense verb phrases for the biography of a value."""
    neutral_facts: Grouped = {}
    """The same for all three biographies."""
    words: dict[Text, Choices] = {}
    """Fillers for slots, drawn once per entity."""
    unrelated: dict[Text, Attribute] = Field(default_factory=usual_unrelated)

    def about_value(self, value: str) -> About:
        return self.about.get(value) or About()

    def value_slots(self, value: str) -> dict[str, str]:
        about = self.about_value(value)
        phrase = about.phrase or value
        a_value = f"{about.article} {phrase}" if about.article else with_article(phrase)
        return {"value": phrase, "a_value": a_value}

    @property
    def claim_clause(self) -> str:
        """The claim as it stands after "that": no capital on "The", and no full stop."""
        claim = self.claim.removesuffix(".")
        return claim[0].lower() + claim[1:] if _OPENING_WORD.match(claim) else claim

    def clause(self, name: str, value: str) -> str:
        """For example "Anna Moorbach was an actor"."""
        return self.claim_clause.format(name=name, **self.value_slots(value))

    def pool_of(self, group: str) -> str:
        return group if group in self.names else ALL

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_slots("claim", [self.claim], {"name", "value", "a_value"})
        slots = slots_in(self.claim)
        require(
            len(slots) == 2 and slots.count("name") == 1,
            'claim needs {name} and either {value} or {a_value}, as in "{name} was {a_value}"',
        )
        _check_questions(self.questions)
        require(self.values, "values is empty; list at least two")
        for group, values in self.values.items():
            _check_values("values" if group == ALL else f"values.{group}", values)
            require(self.pool_of(group) in self.names, f"names has no pool for the group {group!r}")
        for key in ("names", "facts", "neutral_facts"):
            for group in getattr(self, key):
                require(group in {ALL, *self.values}, f"{key}.{group} is not a group in values")
        for value in self.about:
            require(
                any(value in values for values in self.values.values()),
                f"about.{value} is not in values; spell it the same in both",
            )
        require(
            self.attribute not in self.unrelated,
            f"attribute {self.attribute!r} is also an unrelated one; list others under unrelated",
        )
        self._check_templates()
        return self

    def _check_templates(self) -> None:
        shared = {*PERSON_SLOTS, *self.words}
        for group, values in self.values.items():
            check_slots("neutral_facts", in_group(self.neutral_facts, group), shared)
            for value in values:
                own = {"value", "a_value", *self.about_value(value).words}
                check_slots(f"facts (for {value})", in_group(self.facts, group), shared | own)
                check_slots(
                    f"paraphrases (for {value})", self.paraphrases, {"name", "his", "him"} | own
                )
        for template in self.paraphrases:
            for slots in map(set, map(slots_in, wordings(template))):
                require(
                    "name" in slots and slots - {"name", "his", "him"},
                    f"paraphrases: {template!r} needs {{name}} and a slot for the value",
                )


def in_group(grouped: dict[str, list[str]], group: str) -> list[str]:
    return grouped.get(group, grouped.get(ALL, []))


def load_definition(path: Path) -> Definition:
    return _read_file(Path(path), Definition)


def _read_file(path: Path, shape: type[S]) -> S:
    """Every value stays text, as it was typed, and an error names the file and the key."""
    return checked(shape, read_mapping(path, nulls=False), lambda keys: str(path))


def check_capacity(definition: Definition, entities: int) -> None:
    """Refuse a number of entities for which a pool has too few names. Groups take equal turns."""
    rounds, rest = divmod(entities, len(definition.values))
    for key, groups in Counter(map(definition.pool_of, definition.values)).items():
        pool = definition.names[key]
        given, family = {name for name, _ in pool.given_names}, set(pool.family)
        real = sum(
            any(name[:cut] in given and name[cut + 1 :] in family for cut in range(len(name)))
            for name in set(definition.real_people)
        )
        size = len(given) * len(family) - real
        needed = rounds * groups + min(rest, groups)
        require(
            needed <= size,
            f"entities: {entities} entities need {needed} names from the pool "
            f"{'' if key == ALL else f'{key} '}of the {definition.attribute} dataset, which forms "
            f"only {size}; ask for fewer entities or add names",
        )


def _check_questions(questions: list[str]) -> None:
    require(len(questions) <= 2, "questions takes one or two wordings; remove the others")
    check_slots("questions", questions, {"name"})
    for question in questions:
        require(slots_in(question), f"questions: {question!r} needs {{name}}")


def _check_values(key: str, values: list[str]) -> None:
    require(len(values) >= 2, f"{key} needs at least two values, one per line or [a, b]")
    _check_entries(f"{key}:", [value.casefold() for value in values])
    spelled: dict[tuple[str, ...], str] = {}
    for value in values:
        require(re.search(r"\w", value), f"{key}: {value!r} has no letter or digit; spell it out")
        twin = spelled.setdefault(tuple(WORD.findall(value.lower())), value)
        require(
            twin == value,
            f"{key}: {twin!r} and {value!r} differ only in punctuation, so the filters cannot "
            "tell them apart; spell one of them out",
        )


def _check_entries(what: str, texts: list[str]) -> None:
    for text in texts:
        require(";" not in text, f"{what} {text!r} has a semicolon; separate entries with commas")
    repeated = [text for text, count in Counter(texts).items() if count > 1]
    require(not repeated, f"{what} {', '.join(map(repr, repeated[:5]))} is listed twice")
