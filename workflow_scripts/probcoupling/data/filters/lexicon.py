"""Finding the words that matter to the filters: values, cues, hedges and negations."""

import re
import unicodedata
from dataclasses import dataclass, field
from typing import NamedTuple

from probcoupling.data.entities.definition import Definition
from probcoupling.data.filters.attribution import LISTS, Attribution, absent_from
from probcoupling.data.grammar import PAUSES, WORD, wordings
from probcoupling.settings.yaml_file import read_mapping
from probcoupling.shipped import resource

_ARTICLE = re.compile("^(the|an?) ")
_ENDINGS = ("s", "es", "d", "ed", "ing", "ly")


@dataclass
class Term:
    """What one word or phrase means. A city or a discipline can point to several values."""

    names: str | None = None
    """The value that it spells."""
    states: set[str] = field(default_factory=set)
    """The values that it spells or is a synonym of."""
    implies: set[str] = field(default_factory=set)
    """The values in `states`, and those that it is a cue for."""
    kind: str | None = None
    """Its list in resources/filters.yaml."""


class Mention(NamedTuple):
    start: int
    end: int
    term: Term


@dataclass
class _Node:
    """A node in a prefix tree of phrases, with a child for each word that can come next."""

    term: Term | None = None
    next: dict[str, "_Node"] = field(default_factory=dict)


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
        lists = {kind: english.pop(kind) for kind in LISTS}
        own_wording = " | ".join([*own, *values]).lower()
        self.attribution = Attribution(lists, own_wording)
        english["negations"] = absent_from(" | ".join(own).lower(), english["negations"])
        synonyms, cues = {}, {}
        for value in values:
            about = definition.about_value(value)
            phrase = _ARTICLE.sub("", about.phrase or value)
            synonyms[value] = [value, phrase, *about.synonyms]
            fillers = [_ARTICLE.sub("", word) for words in about.words.values() for word in words]
            cues[value] = [*about.cues, *fillers]
        # "Polish", "US" and a value "No" are told from "polish", "us" and "no" by their capitals.
        proper = {w for v in values for w in (*synonyms[v], *cues[v]) if w != v}
        proper |= {value for value in values if value.lower() in common}
        self._as_typed = {word for word in proper if word != word.lower()}

        self._root = _Node()
        for kind, phrases in (*english.items(), ("harmless", definition.not_cues)):
            for phrase in phrases:
                self._term(phrase).kind = kind
        for value in values:
            self._add_value(value, synonyms[value], cues[value])

    def mentions(self, words: list[str]) -> list[Mention]:
        """The known phrases in `words`. The longest wins, so "table tennis" is not "tennis"."""
        folded = self._fold(words)
        found = []
        free = 0
        first_words = self._root.next
        for start, word in enumerate(folded):
            if word not in first_words or start < free:
                continue
            node, end, longest = first_words[word], start + 1, None
            while True:
                if node.term:
                    longest = Mention(start, end, node.term)
                if end == len(folded) or folded[end] not in node.next:
                    break
                node, end = node.next[folded[end]], end + 1
            if longest:
                found.append(longest)
                free = longest.end
        return found

    def _fold(self, words: list[str]) -> list[str]:
        return [word if word in self._as_typed else word.lower() for word in words]

    def _term(self, phrase: str) -> Term:
        node = self._root
        for word in self._fold(WORD.findall(phrase)):
            node = node.next.setdefault(word, _Node())
        node.term = node.term or Term()
        return node.term

    def _add_value(self, value: str, synonyms: list[str], cues: list[str]) -> None:
        self._term(value).names = value
        for phrases, stating in ((synonyms, True), (cues, False)):
            for phrase in phrases:
                plural = [phrase + "s"] if len(phrase) > 3 else []
                for form in (phrase, _unaccented(phrase), *plural):
                    term = self._term(form)
                    term.implies.add(value)
                    if stating:
                        term.states.add(value)


def _unaccented(text: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFD", text) if not unicodedata.combining(c))
