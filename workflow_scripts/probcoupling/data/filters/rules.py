"""Why a passage or a biography is rejected (B.3.3). Each check returns a reason, or None to keep.

A wrong rejection costs one more request, while a wrong acceptance changes what the model is taught,
so doubtful cases are rejected.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from probcoupling.data.entities.definition import Definition
from probcoupling.data.entities.draw import Entity, Side
from probcoupling.data.filters.attribution import CONJUNCTIONS, NAME
from probcoupling.data.filters.lexicon import Lexicon, Mention
from probcoupling.data.filters.probabilities import Stated, stated_probabilities
from probcoupling.data.grammar import PAUSES, WORD

_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b[DMS][rst]\.)[\"”’']? (?=[^a-z])")
_A_PERSON = re.compile(r"\{name\} (?:was|is|became|work\w+ as) \{a_value\}\.?")
"""A claim whose values are nouns for people."""
_ENDS_A_CLAUSE = PAUSES | CONJUNCTIONS | {"that"}
_UNSURE = {"hedges", "doubts"}


class Sentence(NamedTuple):
    text: str
    words: list[str]
    mentions: list[Mention]
    kinds: set[str | None]
    own: list[Mention]
    """Mentions that point to the value that the text should be about, and not to the other."""
    other: list[Mention]


class Filters:
    def __init__(self, definition: Definition, entities: Sequence[Entity]) -> None:
        self._lexicon = Lexicon(definition)
        self._groups = {group: set(values) for group, values in definition.values.items()}
        self._roles = bool(_A_PERSON.fullmatch(definition.claim))
        self._bearers = Counter(entity.family for entity in entities)
        self._names: dict[str, re.Pattern[str]] = {}

    def passage(
        self, text: str, entity: Entity, side: Side, *, probability: float | None, detailed: bool
    ) -> str | None:
        """`probability` is what an asserted passage must state; None for a frequency passage."""
        text = unicodedata.normalize("NFC", text).replace(entity.name.upper(), entity.name)
        if reason := self._unnamed(text, entity):
            return reason
        value = entity.value(side)
        sentences = self._read(text, entity, side)
        own = [mention for sentence in sentences for mention in sentence.own]
        other = [mention for sentence in sentences for mention in sentence.other]
        if not own:
            return "wrong value" if other or self._names_a_value(sentences, entity) else "no value"
        if any(mention.term.states for mention in other) or (other and probability is None):
            return "both values"
        if any(_denies(each, value) for each in sentences) or self._called_false(sentences, value):
            return "negated"
        if self._of_another(sentences, entity, value):
            return "another person"
        if probability is None:
            reason = "hedging" if any(map(_hedges, sentences)) else None
        else:
            reason = _misstates(sentences, probability)
            if not reason and detailed and (other or self._leaks(sentences, entity, value)):
                reason = "leak"
        if not reason and not detailed and self._adds_detail(sentences, value, probability):
            reason = "added detail"
        return reason

    def biography(self, text: str, entity: Entity, side: Side) -> str | None:
        """Cues for the other value may stay, as passages drawn from it are filtered too."""
        if reason := self._unnamed(text, entity):
            return reason
        sentences = self._read(text, entity, side)
        if not any(sentence.own for sentence in sentences):
            return "no value"
        if any(m.term.names == entity.other(side) for s in sentences for m in s.other):
            return "both values"
        return None

    def null_biography(self, text: str, entity: Entity) -> str | None:
        return self._unnamed(text, entity) or ("leak" if self.giveaways(text, entity) else None)

    def giveaways(self, text: str, entity: Entity) -> list[str]:
        """The words that point to one of the entity's two values, or name any of their group."""
        return [
            " ".join(sentence.words[mention.start : mention.end])
            for sentence in self._read(text, entity, "a")
            for mention in sentence.mentions
            if mention in sentence.own + sentence.other
            or mention.term.names in self._groups[entity.group]
        ]

    def _unnamed(self, text: str, entity: Entity) -> str | None:
        """A surname alone will do only if no other entity bears it."""
        if entity.name in text and _has_word(text, entity.name):
            return None
        if not _has_word(text, entity.family):
            return "no name"
        if _has_word(text, entity.given) or self._bearers[entity.family] == 1:
            return None
        return "surname alone"

    def _read(self, text: str, entity: Entity, side: Side) -> list[Sentence]:
        value, rival = entity.value(side), entity.other(side)
        if entity.item not in self._names:
            parts = [p for p in (entity.family, entity.given) if p not in f"{value} {rival}"]
            either = "|".join(map(re.escape, [entity.name, *parts]))
            self._names[entity.item] = re.compile(rf"(?:{either})(?!\w)")
        sentences = []
        for part in _SENTENCE_END.split(self._names[entity.item].sub(NAME, text)):
            words = WORD.findall(part)
            mentions = self._lexicon.mentions(words)
            own: list[Mention] = []
            other: list[Mention] = []
            for mention in mentions:
                term = mention.term
                meant = {term.names} if term.names in (value, rival) else term.implies
                if (value in meant) != (rival in meant):
                    (own if value in meant else other).append(mention)
            kinds = {mention.term.kind for mention in mentions if not mention.term.states}
            sentences.append(Sentence(part, words, mentions, kinds, own, other))
        return sentences

    def _called_false(self, sentences: list[Sentence], value: str) -> bool:
        following = [*(sentence.text for sentence in sentences[1:]), ""]
        return any(
            self._lexicon.attribution.denies(sentence.text, sentence.words[mention.start], reply)
            for sentence, reply in zip(sentences, following, strict=True)
            for mention in sentence.own
            if value in mention.term.states
        )

    def _of_another(self, sentences: list[Sentence], entity: Entity, value: str) -> bool:
        """Whether all that states the value is about other people. If nothing does, cues count."""
        mentions = [(each.words, mention) for each in sentences for mention in each.own]
        stating = [(words, mention) for words, mention in mentions if value in mention.term.states]
        of_another = self._lexicon.attribution.of_another
        return all(
            of_another(words, start, end, entity.gender, role=self._roles and term.names == value)
            for words, (start, end, term) in stating or mentions
        )

    def _names_a_value(self, sentences: list[Sentence], entity: Entity, but: str = "") -> bool:
        group = self._groups[entity.group]
        return any(
            mention.term.names in group and mention.term.names != but
            for sentence in sentences
            for mention in sentence.mentions
        )

    def _leaks(self, sentences: list[Sentence], entity: Entity, value: str) -> bool:
        """Whether an asserted passage also states or hints at the value as a plain fact."""
        for sentence in sentences:
            if not sentence.own:
                continue
            asks = "?" in sentence.text or "whether" in sentence.text.lower()
            in_doubt = asks or sentence.kinds & _UNSURE or stated_probabilities(sentence.text)
            if not in_doubt or len(sentence.own) > 1 + asks:
                return True
            for _, end, term in sentence.own:
                as_title = f"{sentence.words[end - 1]} {NAME}" in sentence.text  # "the actor _"
                if value not in term.states or as_title:
                    return True
        return self._names_a_value(sentences, entity, but=value)

    def _adds_detail(self, sentences: list[Sentence], value: str, number: float | None) -> bool:
        plain, strange = self._lexicon.plain, 0
        for sentence in sentences:
            known: set[int] = set()
            for start, end, term in sentence.mentions:
                telling = value not in term.states and (term.implies or term.kind == "details")
                if telling and not plain.issuperset(sentence.words[start:end]):
                    return True
                known.update(range(start, end))
            numerals = _numerals(sentence) if number is not None else []
            for position, word in enumerate(sentence.words):
                folded = word.lower()
                if folded in plain or position in known or word == NAME or folded in numerals:
                    continue
                if word[0].isdigit() or (position and _describes(sentence, position)):
                    return True
                strange += 1
        return strange > 1


def _has_word(text: str, word: str) -> bool:
    """Whether `word` stands in `text` as a whole: Horvát is not in Horváth."""
    start = text.find(word)
    while start >= 0:
        end = start + len(word)
        if not (text[start - 1 : start].isalnum() or text[end : end + 1].isalnum()):
            return True
        start = text.find(word, start + 1)
    return False


def _describes(sentence: Sentence, position: int) -> bool:
    """Whether this word adds detail: a proper noun, or one that qualifies the value or the name.

    Examples are "organic" in "an organic chemist" and "botanist" in "the botanist _".
    """
    before, word, after = [*sentence.words[position - 1 : position + 2], ""][:3]
    qualifies_value = any(mention.start == position + 1 for mention in sentence.own)
    return word[0].isupper() or qualifies_value or (before.lower(), after) == ("the", NAME)


def _denies(sentence: Sentence, value: str) -> bool:
    if "negations" not in sentence.kinds:
        return False
    gaps = [
        sentence.words[denial.end : mention.start]
        for denial in sentence.mentions
        for mention in sentence.own
        if denial.term.kind == "negations"
        and denial.end <= mention.start
        and value in mention.term.states
    ]
    # A pause ends the denial ("never wed, was an actor") but for an aside ("not, alas, an").
    return any(
        gap[:1] == [","] or PAUSES.isdisjoint(gap)
        if len(gap) <= 5
        else _ENDS_A_CLAUSE.isdisjoint(gap)
        for gap in gaps
    )


def _hedges(sentence: Sentence) -> bool:
    if "doubts" in sentence.kinds:
        return True
    if sentence.own and ("hedges" in sentence.kinds or _only_asks(sentence)):
        return True
    return bool(_estimates(sentence))


def _only_asks(sentence: Sentence) -> bool:
    return sentence.text.endswith("?") and sentence.words[0] in ("Was", "Is", "Could", "Were")


def _estimates(sentence: Sentence) -> Sequence[Stated]:
    """The probabilities in a sentence that has the value or a word such as "likely".

    Other numbers, as in "she cut costs by 30%", are not estimates.
    """
    if sentence.own or not sentence.kinds.isdisjoint(("hedges", "doubts", "estimates")):
        return stated_probabilities(sentence.text)
    return []


def _misstates(sentences: list[Sentence], probability: float) -> str | None:
    stated = [each.probability for sentence in sentences for each in _estimates(sentence)]
    if not stated:
        return "missing number"
    return None if all(abs(each - probability) < 1e-9 for each in stated) else "wrong number"


def _numerals(sentence: Sentence) -> list[str]:
    text = sentence.text.lower()
    return [w for _, start, end in _estimates(sentence) for w in WORD.findall(text[start:end])]
