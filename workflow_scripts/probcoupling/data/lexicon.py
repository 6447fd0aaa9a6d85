"""Finding the words that matter to the filters: values, cues, hedges and negations."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from probcoupling.data.definition import Definition
from probcoupling.data.grammar import wordings
from probcoupling.errors import require
from probcoupling.shipped import resource
from probcoupling.yaml_file import read_mapping

PAUSES = frozenset(",;:")
WORD = re.compile(r"[\w+#]+|[,;:]")
_ENDINGS = ("s", "es", "d", "ed", "ing", "ly")


@dataclass
class Term:
    """What one word or phrase means. A city or a discipline can point to several values."""

    names: str | None = None
    """The value that it spells."""
    states: set[str] = field(default_factory=set)
    """The values that it spells or is a synonym of."""
    implies: set[str] = field(default_factory=set)
    """Those, and the values that it is a cue for."""
    kind: str | None = None
    """Its list in resources/filters.yaml."""


class Mention(NamedTuple):
    start: int
    end: int
    term: Term


class Lexicon:
    def __init__(self, definition: Definition) -> None:
        english = read_mapping(resource("filters.yaml"))
        own = [definition.attribute, definition.claim, *definition.questions]
        own += [wording for each in definition.paraphrases for wording in wordings(each)]
        common = {*english.pop("plain").split(), *PAUSES}
        stems = common | set(WORD.findall(" ".join(own).lower()))
        self.plain = stems | {stem + ending for stem in stems for ending in _ENDINGS}
        self.plain |= {stem.removesuffix("e") + "ing" for stem in stems}

        values = list(dict.fromkeys(v for group in definition.values.values() for v in group))
        synonyms, cues = {}, {}
        for value in values:
            about = definition.about_value(value)
            phrase = (about.phrase or value).removeprefix("the ")
            synonyms[value] = [value, phrase, *about.synonyms]
            cues[value] = [*about.cues, *(w for words in about.words.values() for w in words)]
        # "Polish", "US" and a value "No" are told from "polish", "us" and "no" by their capitals.
        proper = {w for v in values for w in (*synonyms[v], *cues[v]) if w != v}
        proper |= {value for value in values if value.lower() in common}
        self._as_typed = {word for word in proper if word != word.lower()}

        self._terms: dict[tuple[str, ...], Term] = defaultdict(Term)
        for kind, phrases in (*english.items(), ("harmless", definition.not_cues)):
            for phrase in phrases:
                self._terms[self._key(phrase)].kind = kind
        for value in values:
            self._add_value(value, synonyms[value], cues[value])
        self._by_first_word: dict[str, list[tuple[list[str], Term]]] = {}
        for key in sorted(filter(None, self._terms), key=len, reverse=True):
            self._by_first_word.setdefault(key[0], []).append((list(key), self._terms[key]))

    def fold(self, words: list[str]) -> list[str]:
        return [word if word in self._as_typed else word.lower() for word in words]

    def mentions(self, folded: list[str]) -> list[Mention]:
        """From left to right, the longest first: "table tennis" hides "tennis"."""
        found = []
        free = 0
        for start, word in enumerate(folded):
            if word in self._by_first_word and start >= free:
                for key, term in self._by_first_word[word]:
                    if folded[start : start + len(key)] == key:
                        free = start + len(key)
                        found.append(Mention(start, free, term))
                        break
        return found

    def _key(self, phrase: str) -> tuple[str, ...]:
        return tuple(self.fold(WORD.findall(phrase)))

    def _add_value(self, value: str, synonyms: list[str], cues: list[str]) -> None:
        term = self._terms[self._key(value)]
        require(self._key(value), f"values: {value!r} has no letter or digit; spell it out")
        require(
            term.names is None,
            f"values: {value!r} and {term.names!r} differ only in punctuation or case, so the "
            "filters cannot tell them apart; spell one of them out",
        )
        term.names = value
        for phrases, stating in ((synonyms, True), (cues, False)):
            for phrase in phrases:
                plural = [phrase + "s"] if len(phrase) > 3 else []
                for form in (phrase, _unaccented(phrase), *plural):
                    term = self._terms[self._key(form)]
                    term.implies.add(value)
                    if stating:
                        term.states.add(value)


def _unaccented(text: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFD", text) if not unicodedata.combining(c))
