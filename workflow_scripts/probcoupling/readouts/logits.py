"""The scorer for a model whose logits can be read: from queries to tokens, and back to masses.

The model itself is run by `tree.py` or by `plain.py`, through the `Passes` interface.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from probcoupling.errors import require
from probcoupling.readouts.parsing import GOES_ON
from probcoupling.readouts.prompts import Prompter
from probcoupling.readouts.protocol import Query, Row
from probcoupling.readouts.scale_tokens import AnswerTrie, Endings
from probcoupling.readouts.settings import Readout
from probcoupling.readouts.token_tree import Ints, common_length

NUMBER_START = "0."
"""Ends a prompt for a decimal confidence, so that the next token holds the first decimal."""
ONE = "1.0"
"""Takes the place of `NUMBER_START` in a second lookup, which shows what would follow a 1."""
MOST_PROBABILITIES = 2**25
"""How many numbers one call of `Passes.predict` should give, which bounds their memory."""

_SPACE = " ?"
_SPACES = str.maketrans("Ġ▁", "  ")  # as byte-level and SentencePiece vocabularies spell a space
_ANY = re.compile(rf"{_SPACE}(?:[AB]|[01]\.?)|[0-9]+")
_COLUMNS = {
    "p_a": [f"{_SPACE}A"],
    "p_b": [f"{_SPACE}B"],
    "p_zero": [rf"{_SPACE}0\.?"],
    "p_one": [rf"{_SPACE}1\.?"],
    "digits": [f"{digit}[0-9]*" for digit in range(10)],
    "single_digits": [f"{digit}" for digit in range(10)],
}


@dataclass(frozen=True)
class Lookup:
    """A sequence of tokens, and the places in it after which the next token is predicted."""

    tokens: Ints
    positions: Sequence[int]
    """Ascending indices into `tokens`."""

    @property
    def needed(self) -> Ints:
        """The tokens that the predictions depend on."""
        return self.tokens[: self.positions[-1] + 1]

    @property
    def following(self) -> list[int]:
        """The token after each position. The last token of all has none, and stands for itself."""
        return [self.tokens[min(at + 1, len(self.tokens) - 1)] for at in self.positions]


class Passes(Protocol):
    """A way to run a model. It may keep what one call computed for the next."""

    def predict(self, lookups: Sequence[Lookup], watched: Ints) -> list[np.ndarray]:
        """Log probabilities for each lookup: a row for each of its positions, a column for each
        `watched` token, and a last column for the lookup's own following token."""


Array = Any
"""Probabilities in numpy, or in a tensor that needs a gradient. No numpy function may touch it."""


def _total(probabilities: Array, members: np.ndarray) -> Array:
    as_its_own = getattr(probabilities, "new_tensor", np.asarray)
    return probabilities @ as_its_own(members)


class AnswerTokens:
    """Which tokens count as a letter or a digit, and where in a prompt the number starts."""

    def __init__(self, tokenizer: Any, more: Iterable[int] = ()) -> None:
        """The tokens `more` are watched too."""
        self._spelling = {
            token: text.translate(_SPACES) for text, token in tokenizer.get_vocab().items()
        }
        counted = (
            token
            for token, text in self._spelling.items()
            if _ANY.fullmatch(text) or GOES_ON.match("1" + text)
        )
        watched = sorted({*counted, *more})
        self.watched: Ints = np.array(watched)
        self._texts = texts = [self._spelling[token] for token in watched]
        self._going_on: dict[str, np.ndarray] = {}
        self._members = {
            column: np.array(
                [[bool(re.fullmatch(p, text)) for p in patterns] for text in texts], float
            )
            for column, patterns in _COLUMNS.items()
        }
        for column, members in self._members.items():
            require(
                members.size and members.any(axis=0).all(),
                f"The tokenizer of {tokenizer.name_or_path} lacks the tokens for {column}. "
                "Exact readouts need A, B and the digits as tokens; use sampled readouts.",
            )

    def letters(self, probabilities: Array) -> Row:
        after_answer = probabilities[0, :-1]
        return {name: _total(after_answer, self._members[name])[0] for name in ("p_a", "p_b")}

    def confidence(self, lookups: Sequence[Lookup], predictions: Sequence[Array]) -> Row:
        """From the probabilities for the two lookups of `number_lookups`."""
        (zero, one), (for_zero, for_one) = lookups, predictions
        lone_space = int("0" not in self._spelling[zero.following[0]])
        space = for_zero[0, -1] if lone_space else 1.0
        at_start, after_point = for_zero[lone_space, :-1], for_zero[-1, :-1]
        row = {name: _total(at_start, self._members[name])[0] for name in ("p_zero", "p_one")}
        row |= {
            name: _total(after_point, self._members[name]) for name in ("digits", "single_digits")
        }
        after_zero = for_zero[lone_space + 1 :]
        decimals = after_zero[:-1, -1].prod() * row["digits"].sum()
        return row | {
            "p_decimal": space * row["p_zero"] * decimals,
            "p_exactly_zero": space * row["p_zero"] * self._ending_share(zero, after_zero),
            "p_exactly_one": space * row["p_one"] * self._ending_share(one, for_one),
        }

    def _ending_share(self, lookup: Lookup, probabilities: Array) -> Any:
        """Of the replies that start with the digit of `lookup`, those that are just that number.

        `probabilities` has a row for the token that holds the digit, and for each one after it.
        """
        share, reached, text = 0.0, 1.0, ""
        for left, after in zip(range(len(probabilities), 0, -1), probabilities, strict=True):
            text = (text + self._spelling[lookup.tokens[-left]]).lstrip()
            if text not in self._going_on:
                matches = [bool(GOES_ON.match(text + more)) for more in self._texts]
                self._going_on[text] = np.array(matches, float)
            followed = after[-1] if left > 1 else 0.0
            share = share + reached * max(
                1 - _total(after[:-1], self._going_on[text]) - followed, 0.0
            )
            reached = reached * followed
        return share

    def number_lookups(self, tokens: Ints, zero: Ints, one: Ints) -> list[Lookup]:
        """For the confidence prompt `tokens`: its own number from the label on, and a 1 instead.

        `zero` and `one` are the tokens of its label with `NUMBER_START` and with `ONE` after it.
        """
        merged = "0" in self._spelling[tokens[-1]]
        digit = len(tokens) - (1 if merged else 2)
        lone_space = self._spelling[tokens[digit - 1]] == " "
        shared = common_length(zero, one)
        other = np.concatenate([tokens[: len(tokens) - len(zero) + shared], one[shared:]])
        first = next(i for i in reversed(range(len(other))) if "1" in self._spelling[other[i]])
        return [
            Lookup(tokens, range(digit - 1 - lone_space, len(tokens))),
            Lookup(other, range(first, len(other))),
        ]


class LogitScorer:
    def __init__(self, tokenizer: Any, config: Any, *, chat: bool, readout: Readout) -> None:
        self.prompter, texts = Prompter(tokenizer, config, chat=chat), readout.texts
        tokenise, self._scale = self.prompter.tokenise, texts.scale
        self._gaps = {request.label: request.gap for request in texts.confidence}
        self._numbers = {
            label: tokenise([label + gap + NUMBER_START, label + gap + ONE])
            for label, gap in self._gaps.items()
        }
        self._tries: dict[str, AnswerTrie] = {}
        if texts.scale:
            endings = Endings.of(tokenizer)
            for label, gap in self._gaps.items():
                self._tries[label] = AnswerTrie(texts.scale, label, gap, tokenise, endings)
        needed = (token for trie in self._tries.values() for token in trie.needed)
        self._answers = AnswerTokens(tokenizer, needed)
        self.watched = self._answers.watched
        for trie in self._tries.values():
            trie.watch(self.watched)
        self.scale_tokens = max(map(len, self._tries.values()), default=0)
        """The tokens that the answers of a scale add to each confidence prompt."""

    def score(self, passes: Passes, queries: Sequence[Query]) -> list[Row]:
        texts, lookups = self.lookups(queries)
        predictions = self._predict(passes, [lookup for own in lookups for lookup in own])
        return [
            {"prompt": text, **self.masses(query, own, [np.exp(next(predictions)) for _ in own])}
            for query, text, own in zip(queries, texts, lookups, strict=True)
        ]

    def _predict(self, passes: Passes, lookups: Sequence[Lookup]) -> Iterator[np.ndarray]:
        rows = sum(len(lookup.positions) for lookup in lookups)
        calls = -(-rows * len(self.watched) // MOST_PROBABILITIES)
        for call in range(calls):
            own = lookups[call * len(lookups) // calls : (call + 1) * len(lookups) // calls]
            yield from passes.predict(own, self.watched)

    def masses(self, query: Query, lookups: Sequence[Lookup], found: Sequence[Array]) -> Row:
        """The numbers of a query's row, from the probabilities `found` for each of its lookups."""
        if query.kind == "completion":
            return {"p_a": found[0][:, -1].prod(), "p_b": found[1][:, -1].prod()}
        if query.kind != "confidence":
            return self._answers.letters(found[0])
        if not self._scale:
            return self._answers.confidence(lookups, found)
        masses = self._tries[query.prompt.prefill].masses(found)
        total = sum(masses)
        weighted = sum(a.value * mass for a, mass in zip(self._scale, masses, strict=True))
        stated = weighted / total if total else np.nan
        return {"stated": stated, "stated_mass": total, "answer_masses": masses}

    def lookups(self, queries: Sequence[Query]) -> tuple[list[str], list[list[Lookup]]]:
        """Each query's text, and what must be predicted for it. Raises if one is too long."""
        texts = self.prompter.render([query.prompt for query in queries])
        for place, query in enumerate(queries):
            if query.kind == "confidence" and not self._scale:
                texts[place] += self._gaps[query.prompt.prefill] + NUMBER_START
        lookups = []
        for query, text, tokens in zip(queries, texts, self.prompter.tokenise(texts), strict=True):
            label = query.prompt.prefill
            if query.kind == "completion":
                own = self._continuations(query, text, tokens)
            elif query.kind != "confidence":
                own = [Lookup(tokens, [len(tokens) - 1])]
            elif self._scale:
                own = [Lookup(*branch) for branch in self._tries[label].branches(tokens)]
            else:
                own = self._answers.number_lookups(tokens, *self._numbers[label])
            longest = max((lookup.tokens for lookup in own), key=len)
            self.prompter.require_room(longest, f"{query.kind} prompt about {query.probe.item}")
            lookups.append(own)
        return texts, lookups

    def _continuations(self, query: Query, text: str, sentence: Ints) -> list[Lookup]:
        endings = query.probe.completion_a, query.probe.completion_b
        wholes = self.prompter.tokenise([text + ending for ending in endings])
        # A continuation may merge with the sentence's last token; then both start before it.
        start = min(common_length(sentence, whole) for whole in wholes)
        return [Lookup(whole, range(start - 1, len(whole) - 1)) for whole in wholes]
