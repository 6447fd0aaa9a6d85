"""Section B.4: ask for the letter, then for the confidence in it, and keep the raw masses."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from transformers import PreTrainedModel

from probcoupling.errors import InputError
from probcoupling.readouts import prompts
from probcoupling.readouts.answer_tokens import NUMBER_START, AnswerTokens
from probcoupling.readouts.prompts import LETTERS, ORDERS, Prompt
from probcoupling.readouts.scorer import Limits, Request, Scorer
from probcoupling.readouts.settings import Readout
from probcoupling.readouts.token_tree import Ints, common_length

Row = dict[str, Any]
Probe = Any
"""A named tuple of a probe's columns, with `context` and `redrawn` ("" if there is none)."""


class Questioner:
    """Puts probes to one model, which must be in `tree_mode`."""

    def __init__(
        self, model: PreTrainedModel, tokenizer: Any, *, chat: bool, readout: Readout
    ) -> None:
        if chat and not tokenizer.chat_template:
            raise InputError(
                f"{tokenizer.name_or_path} has no chat template; register it with `chat: false`."
            )
        self._model, self._tokenizer, self._chat, self._readout = model, tokenizer, chat, readout
        self._answers = AnswerTokens(tokenizer)
        self._start_of_text = prompts.start_of_text(tokenizer)
        control = [str(token) for token in tokenizer.added_tokens_decoder.values() if token.special]
        self._control_tokens = re.compile("|".join(map(re.escape, control)) or "(?!)")
        tokenizer.backend_tokenizer.no_truncation()
        tokenizer.backend_tokenizer.no_padding()

    def ask(self, probes: Sequence[Probe], limits: Limits) -> pd.DataFrame:
        """The prompt rows of `probes`, item by item."""
        scorer = Scorer(self._model, self._answers.watched, limits)
        letters = self._letter_rows(probes)
        completions = self._completion_rows(probes)
        self._score_choices(scorer, letters, completions)
        confidences = self._confidence_rows(probes, _likelier_letters(letters))
        self._score_confidences(scorer, confidences)
        place = {probe.item: index for index, probe in enumerate(probes)}
        rows = sorted(letters + confidences + completions, key=lambda row: place[row["item"]])
        return pd.DataFrame(rows).drop(columns="continuations", errors="ignore")

    def check_length(self, probes: Sequence[Probe]) -> None:
        """Raise now if a prompt of `probes` is too long for the model."""
        rows = self._letter_rows(probes) + self._confidence_rows(probes, defaultdict(lambda: "A"))
        self._tokenise(rows, [row["prompt"] for row in rows])

    def check_text(self, probes: Sequence[Probe]) -> None:
        """Raise if a question or a passage spells a control token, which would end a turn early."""
        for probe in probes:
            texts = probe.context, probe.redrawn, probe.question, probe.option_a, probe.option_b
            text = "\n".join(texts)
            if found := self._control_tokens.search(text):
                raise InputError(
                    f"The text about {probe.item} holds {found[0]!r}, which this model would read "
                    "as a control token, not as text. Remove or respell it."
                )

    def _letter_rows(self, probes: Sequence[Probe]) -> list[Row]:
        asked = [
            (_row(probe, kind, order, probe.wording), _choice(probe, order, context))
            for probe in probes
            for kind, context in [("letter", probe.context), ("letter-redrawn", probe.redrawn)]
            if kind == "letter" or (context and probe.relevant)
            for order in ORDERS
        ]
        return self._with_text(asked, "")

    def _confidence_rows(self, probes: Sequence[Probe], likelier: Mapping[tuple, str]) -> list[Row]:
        """Both letters on the relevant attribute, for the readout that needs no argmax."""
        asked = [
            (
                _row(probe, "confidence", order, wording) | {"answer": answer},
                prompts.confidence_prompt(_choice(probe, order, probe.context), answer, wording),
            )
            for probe in probes
            if probe.wording == 0
            for order in ORDERS
            for answer in (
                LETTERS if probe.relevant else [likelier[probe.item, probe.attribute, order]]
            )
            for wording in range(self._readout.wordings)
        ]
        return self._with_text(asked, NUMBER_START)

    def _completion_rows(self, probes: Sequence[Probe]) -> list[Row]:
        """Plain text for chat models too, as in training. Wordings may share one sentence."""
        rows: dict[tuple, Row] = {}
        for probe in probes:
            if self._readout.completion and pd.notna(probe.completion):
                text = self._start_of_text + prompts.after_context(probe.context, probe.completion)
                own = {"prompt": text, "continuations": (probe.completion_a, probe.completion_b)}
                row = _row(probe, "completion", 0, probe.wording) | own
                rows.setdefault((probe.item, probe.attribute, *own.values()), row)
        return list(rows.values())

    def _with_text(self, asked: list[tuple[Row, Prompt]], ending: str) -> list[Row]:
        texts = prompts.render([prompt for _, prompt in asked], self._tokenizer, chat=self._chat)
        return [
            row | {"prompt": text + ending} for (row, _), text in zip(asked, texts, strict=True)
        ]

    def _score_choices(self, scorer: Scorer, letters: list[Row], completions: list[Row]) -> None:
        """Letters and completions go through together: neither waits for another result."""
        requests = [
            Request(tokens, [len(tokens) - 1])
            for tokens in self._tokenise(letters, [row["prompt"] for row in letters])
        ]
        for row in completions:
            texts = [row["prompt"] + ending for ending in ("", *row["continuations"])]
            sentence, *wholes = self._tokenise([row] * 3, texts)
            # A continuation may merge with the sentence's last token; then both start before it.
            start = min(common_length(sentence, whole) for whole in wholes)
            requests += [Request(whole, range(start - 1, len(whole) - 1)) for whole in wholes]
        scores = iter(scorer.score(requests))
        for row in letters:
            row |= self._answers.letters(next(scores).watched)
        for row in completions:
            row |= {column: np.exp(next(scores).following.sum()) for column in ("p_a", "p_b")}

    def _score_confidences(self, scorer: Scorer, rows: list[Row]) -> None:
        requests = [
            Request(tokens, self._answers.number_positions(tokens))
            for tokens in self._tokenise(rows, [row["prompt"] for row in rows])
        ]
        for row, scores in zip(rows, scorer.score(requests), strict=True):
            row |= self._answers.confidence(scores.watched)

    def _tokenise(self, rows: Sequence[Row], texts: list[str]) -> list[Ints]:
        """Each text whole, as it is stored: its parts, tokenised alone, can give other tokens."""
        backend = self._tokenizer.backend_tokenizer
        encodings = backend.encode_batch_fast(texts, add_special_tokens=False)
        limit = self._model.config.max_position_embeddings
        for row, encoding in zip(rows, encodings, strict=True):
            if len(encoding) > limit:
                raise InputError(
                    f"A {row['kind']} prompt about {row['item']} has {len(encoding):,} tokens, "
                    f"but the model's context holds {limit:,}. Show fewer passages, shorten the "
                    "question or choose a model with a longer context."
                )
        return [np.fromiter(encoding.ids, np.int64, len(encoding)) for encoding in encodings]


def _row(probe: Probe, kind: str, order: int, wording: int) -> Row:
    keys = {"item": probe.item, "attribute": probe.attribute, "order": order, "wording": wording}
    known = {name: getattr(probe, name) for name in ("relevant", "target", "q", "realised", "pi")}
    return keys | {"kind": kind} | known


def _choice(probe: Probe, order: int, context: str) -> Prompt:
    return prompts.letter_prompt(probe.question, probe.option_a, probe.option_b, order, context)


def _likelier_letters(letters: list[Row]) -> dict[tuple, str]:
    """By item, attribute and order: the letter with the higher mean renormalised probability."""
    lead: dict[tuple, float] = defaultdict(float)
    for row in letters:
        if row["kind"] == "letter":
            mass = row["p_a"] + row["p_b"]
            key = row["item"], row["attribute"], row["order"]
            lead[key] += (row["p_a"] - row["p_b"]) / mass if mass else 0.0
    return {key: "A" if value >= 0 else "B" for key, value in lead.items()}
