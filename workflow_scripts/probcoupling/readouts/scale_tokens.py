"""The mass on each answer of a scale, from the probabilities along a trie of their tokens."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from probcoupling.readouts.scale import MARK, PERCENT, POINTS, Scale
from probcoupling.readouts.token_tree import Ints, common_length

Path = tuple[int, ...]
"""The tokens that follow the label of a confidence prompt."""


@dataclass(frozen=True)
class Endings:
    """The tokens of a vocabulary that decide whether an answer is over."""

    marks: frozenset[int]
    """Punctuation, line breaks and the end of a turn."""
    percent: frozenset[int]
    digits: frozenset[int]

    @classmethod
    def of(cls, tokenizer: Any) -> "Endings":
        tokens = sorted(tokenizer.get_vocab().values())
        texts = tokenizer.batch_decode([[t] for t in tokens], clean_up_tokenization_spaces=False)

        def matching(pattern: str) -> frozenset[int]:
            fits = re.compile(pattern).fullmatch
            return frozenset(t for t, text in zip(tokens, texts, strict=True) if fits(text))

        control = {t for t, added in tokenizer.added_tokens_decoder.items() if added.special}
        rest = rf"{MARK}{{0,3}} ?\r?\n{{0,3}}"
        return cls(matching(rf" ?{rest}") | control, matching(PERCENT + rest), matching("[0-9]+"))


@dataclass
class _Node:
    children: set[int] = field(default_factory=set)
    spelt: int | None = None
    """The answer whose last token this is. It is given if an ending follows."""
    ended: int | None = None
    """The answer that has had its ending. It is given unless a longer one follows."""
    is_point: bool = False
    """Whether this is a point or comma after a digit, so that another digit undoes `ended`."""


class AnswerTrie:
    """The answers of a scale, as they are cut into tokens after one label."""

    def __init__(self, scale: Scale, label: str, gap: str, tokenise: Any, endings: Endings) -> None:
        self._scale, self._endings = scale, endings
        written = [(i, text, "") for i, answer in enumerate(scale) for text in answer.spellings]
        written += [(i, a.text, mark) for i, a in enumerate(scale) if a.is_digit for mark in POINTS]
        alone, *wholes = tokenise(
            [label, *(label + gap + text + mark for _, text, mark in written)]
        )
        shared = min(common_length(alone, whole) for whole in wholes)
        self._merged = len(alone) - shared
        """How many of the label's tokens an answer can merge with."""

        nodes: dict[Path, _Node] = {}
        for (index, _, mark), whole in zip(written, wholes, strict=True):
            path = tuple(whole[shared:].tolist())
            for depth, token in enumerate(path):
                nodes.setdefault(path[:depth], _Node()).children.add(token)
            node = nodes.setdefault(path, _Node())
            if mark:
                node.ended, node.is_point = index, True
            else:
                node.spelt = index
        self._nodes = dict(sorted(nodes.items()))  # each node comes before those below it
        for path, node in self._nodes.items():
            for token in node.children:
                if not (child := nodes[(*path, token)]).is_point:
                    child.ended = self._ended_by(node, token)

    def __len__(self) -> int:
        return len(self._nodes)

    def _ending_tokens(self, answer: int) -> frozenset[int]:
        marks, percent = self._endings.marks, self._endings.percent
        return marks | percent if self._scale[answer].is_percentage else marks

    def _ended_by(self, node: _Node, token: int) -> int | None:
        if node.spelt is not None:
            return node.spelt if token in self._ending_tokens(node.spelt) else None
        return None if node.is_point and token in self._endings.digits else node.ended

    def _deciding(self, node: _Node) -> set[int]:
        """The next tokens that give the answer `spelt`, or else those that undo `ended`."""
        if node.spelt is not None:
            return set(self._ending_tokens(node.spelt) - node.children)
        return node.children | (self._endings.digits if node.is_point else set())

    @property
    def needed(self) -> set[int]:
        """The tokens whose probabilities `masses` reads."""
        return set().union(*(node.children | self._deciding(node) for node in self._nodes.values()))

    def watch(self, watched: Ints) -> None:
        """Say which tokens, in ascending order, the columns of the probabilities stand for."""
        self._column = {token: column for column, token in enumerate(watched.tolist())}
        self._deciding_columns = [
            np.searchsorted(watched, sorted(self._deciding(node))) for node in self._nodes.values()
        ]

    def branches(self, prompt: Ints) -> list[tuple[Ints, range]]:
        """`prompt` with each path to a leaf, and positions in it that read every node just once."""
        stem, branches, first = prompt[: len(prompt) - self._merged], [], None
        for path, node in self._nodes.items():
            first = len(path) if first is None else first
            if not node.children:
                tokens = np.concatenate([stem, np.array(path, np.int64)])
                branches.append((tokens, range(len(stem) - 1 + first, len(tokens))))
                first = None
        return branches

    def masses(self, probabilities: Sequence[Any]) -> list[Any]:
        """The mass on each answer, from an array or a tensor for each of the `branches`."""
        rows = (row for branch in probabilities for row in branch)
        reached: dict[Path, Any] = {(): 1.0}
        masses: list[Any] = [0.0] * len(self._scale)
        for (path, node), columns, row in zip(
            self._nodes.items(), self._deciding_columns, rows, strict=True
        ):
            for token in node.children:
                reached[(*path, token)] = reached[path] * row[self._column[token]]
            if node.spelt is not None:
                masses[node.spelt] = masses[node.spelt] + reached[path] * row[columns].sum()
            elif node.ended is not None:
                left = max(1 - row[columns].sum(), 0.0)
                masses[node.ended] = masses[node.ended] + reached[path] * left
        return masses
