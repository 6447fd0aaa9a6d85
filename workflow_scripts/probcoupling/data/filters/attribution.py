"""Whether a sentence really says a value of the entity: it may deny it, or say it of another.

There is no parser. Both tests read the words around the value, by the lists in filters.yaml.
"""

import re
from collections.abc import Iterable, Mapping, Sequence

NAME = "_"
"""Stands in for the entity's name, which may itself hold a cue: Rosario, Sofía."""
LISTS = ("denials", "other_people", "dealings")
CONJUNCTIONS = frozenset(("and", "but", "before", "after", "until", "while", "when", "then"))

_POSSESSIVES = frozenset(("his", "her", "their", "whose", "s"))  # "Eva's" is the words Eva and s
_ARTICLES = frozenset(("a", "an", "the"))
_APPOSITIONS = _ARTICLES | {"who", "himself", "herself"}
_NEW_STATEMENT = frozenset(("that", ";", ":"))
_AFTER_THE_ENTITY = _ARTICLES | {"as", "to", "into", "being", "having", "chance", "chances"}
_PRONOUNS = {"he": "male", "she": "female"}

_REPORTS = re.compile(r"[\"“‘]|\b(?:that|claims?|story|rumou?rs?|calls?|calling|describ\w+)\b")
_COMMENTS = re.compile(r"\b(?:which|that|this|it) (?:is|was|has|turn\w+|prove\w+)\b")
_UNDENIED = re.compile(r"\b(?:nobody|no one|none|few|cannot|not)(?: \w+)? den(?:y|ie[sd])\b")
_SUPPOSING = re.compile(
    rf"(?:\bif (?:he|she|{NAME}) (?:had|were)|^had (?:he|she|{NAME}))\b[^,;:]*$"
)
_YET = r"(?:(?:but|yet|however|in fact|alas|no),? )?"
_REPLY = re.compile(rf"{_YET}(?:this|that|it|such)\b")
_WAS_NOT = rf"\b(?:he|she|{NAME}) (?:never (?:was|did)|(?:was|did|is)(?: not|n['’]t))\W*$"
_NO = re.compile(rf"{_YET}(?:(?:no|never|(?:\w+ ){{0,2}}not(?: at all| so)?)\W*$|{_WAS_NOT})")
_IS_NOT = re.compile(rf"^\w* (?:was|is)(?: not(?! only| just)| never|n['’]t)\b|{_WAS_NOT}")
"""What may follow a value to deny it: "Peru was not her birthplace", "an actor she was not"."""

_A_ROLE = re.compile(r"(?:^|(.*) )an?(?: (?!(?:as|of|in|an?) )\w+){0,3}")
_WITH = re.compile(r"\b(?:by|with|for|to|from|beside|alongside|under|(?!be)\w\w\w+ing)$")
_BEING = re.compile(
    r"\b(?:was|is|were|be|been|being|bec[ao]m\w+|remain\w*|stay\w*|called|considered)\b[^,;:]*$"
    rf"|(?:[,;:]|\b(?:as|of|and|but|than|{NAME}|him|her|\w+self|\w+ly|also|once|now|then|later"
    r"|still|first|already|profession|trade|training))$"
)


class Attribution:
    def __init__(self, lists: Mapping[str, Sequence[str]], own_wording: str) -> None:
        """What occurs in the dataset's `own_wording` is left out: its claim may be "_ married"."""
        denials, nouns, verbs = (absent_from(own_wording, lists[kind]) for kind in LISTS)
        self._denials = _any_of(denials)
        self._others = {form for noun in nouns for form in (noun, f"{noun}s")}
        self._dealings = set(verbs)

    def denies(self, sentence: str, value: str, following: str) -> bool:
        """Whether the statement of `value` is called false, there or in the `following` one."""
        before, _, after = sentence.lower().partition(value.lower())
        if self._denials.search(re.split(r"[;:]|\bbut\b", _UNDENIED.sub("", before))[-1]):
            return True
        if self._denials.search(after) and (_REPORTS.search(before) or _COMMENTS.search(after)):
            return True
        if _SUPPOSING.search(before):
            return True
        reply = following.lower()
        if _REPLY.match(reply) and self._denials.search(reply):
            return True
        return bool(_NO.match(reply) or _IS_NOT.search(after))

    def of_another(
        self, words: Sequence[str], start: int, end: int, gender: str, *, role: bool
    ) -> bool:
        """Whether `words[start:end]` describe someone else, judged by the nearest person before.

        `role` says that they are a noun for a person, such as "actor".
        """
        words = [word.lower() for word in words]
        following = words[end + 1 : end + 2] if words[end : end + 1] == ["s"] else words[end:][:1]
        if self._others.intersection(following):  # "Polish parents", "an actor's daughter"
            return True
        if role and _brings_someone_in(words, start, end):
            return True
        opening = 0
        for at in reversed(range(start)):
            word, after = words[at], words[at + 1]
            if word in _NEW_STATEMENT:
                opening = at
                break
            if word == "," and after not in _APPOSITIONS:
                break
            if word in CONJUNCTIONS and after not in _ARTICLES:
                break
            described = after in ("of", "to", "who")
            if word in self._dealings or (word in self._others and described):
                return True
            if word == "him" or (word == "her" and after in _AFTER_THE_ENTITY):
                return False
            if (another := self._is_another(words, at, gender)) is not None:
                return another
        # The clause names nobody, so it is about the subject of its statement, or of the sentence.
        places = [*range(opening, len(words)), *range(opening)]
        people = (self._is_another(words, at, gender) for at in places)
        return next((another for another in people if another is not None), False)

    def _is_another(self, words: Sequence[str], at: int, gender: str) -> bool | None:
        """False if this word is the entity, True if it is another person, and else None."""
        word, before = words[at], words[max(at - 2, 0) : at]
        if word == NAME:
            if before[-1:] == ["of"] and before[0] in self._others:
                return True
            owns = words[at + 1 : at + 2] == ["s"] and self._others & {*words[at + 2 : at + 4]}
            return None if owns else False
        if word in _PRONOUNS:
            return bool(gender) and _PRONOUNS[word] != gender
        if word in self._others and _POSSESSIVES.intersection(before):
            return f"{NAME} and" not in " ".join(words[max(at - 4, 0) : at])  # "_ and her sister"
        return None


def absent_from(text: str, phrases: Iterable[str]) -> list[str]:
    return [each for each in phrases if each not in text or not _any_of([each]).search(text)]


def _brings_someone_in(words: Sequence[str], start: int, end: int) -> bool:
    """Whether "an actor" is a further person, as in "lived with an actor" or "an actor met _"."""
    found = _A_ROLE.fullmatch(" ".join(words[:start]))
    if not found:
        return False
    if leading := found[1]:
        return bool(_WITH.search(leading) or not _BEING.search(leading))
    rest = words[end:]
    return NAME in rest[1:] and {",", ":", "is", "was"}.isdisjoint(rest[: rest.index(NAME)])


def _any_of(phrases: Iterable[str]) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(re.escape(each.lower()) for each in phrases)})\b")
