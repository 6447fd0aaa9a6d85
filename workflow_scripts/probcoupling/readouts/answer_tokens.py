"""Which tokens count as a letter or a digit, and where in a prompt the number starts."""

import re
from typing import Any

import numpy as np

from probcoupling.errors import InputError
from probcoupling.readouts.token_tree import Ints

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


class AnswerTokens:
    """Turns the probabilities of `watched` tokens into the columns of `readouts.parquet`."""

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
            if not members.size or not members.any(axis=0).all():
                raise InputError(
                    f"The tokenizer of {tokenizer.name_or_path} lacks the tokens for {column}. "
                    "Exact readouts need A, B and the digits as tokens; use sampled readouts."
                )

    def letters(self, probabilities: np.ndarray) -> dict[str, Any]:
        after_answer = probabilities[0]
        return {name: (after_answer @ self._members[name])[0] for name in ("p_a", "p_b")}

    def confidence(self, probabilities: np.ndarray) -> dict[str, Any]:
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
        merged = "0" in self._tokenizer.backend_tokenizer.id_to_token(int(tokens[last]))
        return last - (1 if merged else 2), last
