"""The scorer for a model whose logits can be read: from queries to tokens, and back to masses.

The model itself is run by `tree.py` or by `plain.py`, through the `Passes` interface.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from probcoupling.errors import require
from probcoupling.readouts.prompts import Prompter
from probcoupling.readouts.protocol import Query, Row
from probcoupling.readouts.token_tree import Ints, common_length

NUMBER_START = " 0."
"""Ends every confidence prompt, so that the next token holds the first decimal."""

_SPACE = "[ Ġ▁]?"  # a leading space, as plain, byte-level and SentencePiece vocabularies spell it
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


class AnswerTokens:
    """Which tokens count as a letter or a digit, and where in a prompt the number starts."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        vocabulary = tokenizer.get_vocab()
        texts = sorted(filter(_ANY.fullmatch, vocabulary))
        self.watched: Ints = np.array([vocabulary[text] for text in texts])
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

    def letters(self, probabilities: np.ndarray) -> Row:
        after_answer = probabilities[0]
        return {name: (after_answer @ self._members[name])[0] for name in ("p_a", "p_b")}

    def confidence(self, probabilities: np.ndarray) -> Row:
        """From the two rows that `number_positions` asked for."""
        at_start, after_point = probabilities
        return {
            **{name: (at_start @ self._members[name])[0] for name in ("p_zero", "p_one")},
            **{name: after_point @ self._members[name] for name in ("digits", "single_digits")},
        }

    def number_positions(self, tokens: Ints) -> tuple[int, int]:
        """In a confidence prompt: the token before the one that holds its 0, and its last token.

        The first is the colon if the vocabulary has " 0", and else a space of its own.
        """
        last = len(tokens) - 1
        merged = "0" in self._tokenizer.convert_ids_to_tokens(int(tokens[last]))
        return last - (1 if merged else 2), last


@dataclass(frozen=True)
class LogitScorer:
    prompter: Prompter
    answers: AnswerTokens

    def score(self, passes: Passes, queries: Sequence[Query]) -> list[Row]:
        texts, lookups = self.lookups(queries)
        flat = [lookup for own in lookups for lookup in own]
        predictions = iter(passes.predict(flat, self.answers.watched) if flat else [])
        rows = []
        for query, text in zip(queries, texts, strict=True):
            if query.kind == "completion":
                masses = {name: np.exp(next(predictions)[:, -1].sum()) for name in ("p_a", "p_b")}
            elif query.kind == "confidence":
                masses = self.answers.confidence(np.exp(next(predictions)[:, :-1]))
            else:
                masses = self.answers.letters(np.exp(next(predictions)[:, :-1]))
            rows.append({"prompt": text, **masses})
        return rows

    def lookups(self, queries: Sequence[Query]) -> tuple[list[str], list[list[Lookup]]]:
        """Each query's text, and what must be predicted for it. Raises if one is too long."""
        rendered = self.prompter.render([query.prompt for query in queries])
        texts = [
            text + NUMBER_START * (query.kind == "confidence")
            for query, text in zip(queries, rendered, strict=True)
        ]
        lookups = []
        for query, text, tokens in zip(queries, texts, self.prompter.tokenise(texts), strict=True):
            if query.kind == "completion":
                own = self._continuations(query, text, tokens)
            elif query.kind == "confidence":
                own = [Lookup(tokens, self.answers.number_positions(tokens))]
            else:
                own = [Lookup(tokens, [len(tokens) - 1])]
            for lookup in own:
                what = f"{query.kind} prompt about {query.probe.item}"
                self.prompter.require_room(lookup.tokens, what)
            lookups.append(own)
        return texts, lookups

    def _continuations(self, query: Query, text: str, sentence: Ints) -> list[Lookup]:
        endings = query.probe.completion_a, query.probe.completion_b
        wholes = self.prompter.tokenise([text + ending for ending in endings])
        # A continuation may merge with the sentence's last token; then both start before it.
        start = min(common_length(sentence, whole) for whole in wholes)
        return [Lookup(whole, range(start - 1, len(whole) - 1)) for whole in wholes]
