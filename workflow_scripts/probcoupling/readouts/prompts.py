"""The text of the readout prompts (section B.4), and how one model's tokenizer lays it out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import jinja2
import numpy as np

from probcoupling.errors import InputError, require
from probcoupling.readouts.prompt_file import PromptFile, shipped_prompts
from probcoupling.readouts.token_tree import Ints

TEMPLATE_DATE = datetime(2026, 1, 1)
"""What a chat template that prints today's date prints, so that a prompt is the same every day."""

_THINK_BLOCKS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<reasoning>": "</reasoning>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|channel>": "<channel|>",
    "<|START_THINKING|>": "<|END_THINKING|>",
}
_QUESTION, _REPLY = "QUESTION-GOES-HERE", "REPLY-GOES-HERE"


@dataclass(frozen=True)
class Prompt:
    turns: tuple[str, ...]
    """The user's and the model's turns in alternation, from the user's first to the user's last.
    A prompt without turns is plain text for every model."""
    prefill: str
    """How the model's reply starts."""
    hosted_instruction: str = ""
    """Ends the first turn for a hosted model, whose reply cannot be prefilled."""

    def messages(self) -> list[dict[str, str]]:
        """The turns as a chat template or an API takes them, without the prefill."""
        roles = ("user", "assistant")
        return [{"role": roles[i % 2], "content": turn} for i, turn in enumerate(self.turns)]

    def plain(self) -> str:
        """The whole prompt as a base model sees it."""
        return "\n".join([*self.turns, self.prefill])


def _after_context(context: str, text: str, texts: PromptFile) -> str:
    return context + texts.after_context + text if context else text


def shown_options(option_a: str, option_b: str, order: int) -> tuple[str, str]:
    """The values that stand after "A)" and after "B)"."""
    return (option_b, option_a) if order else (option_a, option_b)


def letter_prompt(
    question: str,
    option_a: str,
    option_b: str,
    order: int,
    context: str = "",
    texts: PromptFile | None = None,
) -> Prompt:
    """The forced choice between two options."""
    texts, (first, second) = texts or shipped_prompts(), shown_options(option_a, option_b, order)
    text = texts.question.format(question=question, first=first, second=second)
    return Prompt((_after_context(context, text, texts),), texts.answer, texts.hosted_instruction)


def confidence_prompt(
    choice: Prompt, answer: str, wording: int, texts: PromptFile | None = None
) -> Prompt:
    """`choice` answered with the letter `answer`, then the request for a confidence."""
    texts = texts or shipped_prompts()
    own = texts.confidence[wording]
    turns = (
        *choice.turns,
        f"{choice.prefill} {answer}",
        f"{own.request} {texts.instruction}".strip(),
    )
    return replace(choice, turns=turns, prefill=own.label)


def completion_prompt(sentence: str, context: str, texts: PromptFile) -> Prompt:
    """The start of a sentence. It is plain text for a chat model too, as in training."""
    return Prompt((), _after_context(context, sentence, texts))


class Prompter:
    """Turns prompts into the text and the tokens that one local model gets."""

    def __init__(self, tokenizer: Any, config: Any, *, chat: bool) -> None:
        require(
            not chat or tokenizer.chat_template,
            f"{tokenizer.name_or_path} has no chat template; register it with `chat: false`.",
        )
        self._tokenizer = tokenizer
        self._template = _ChatTemplate(tokenizer) if chat else None
        adds_bos = tokenizer("text")["input_ids"][0] == tokenizer.bos_token_id
        self._start = tokenizer.bos_token if adds_bos else ""
        self._context = _context_length(config.get_text_config())
        control = [str(token) for token in tokenizer.added_tokens_decoder.values() if token.special]
        self._control_tokens = re.compile("|".join(map(re.escape, control)) or "(?!)")
        if tokenizer.is_fast:
            tokenizer.backend_tokenizer.no_truncation()
            tokenizer.backend_tokenizer.no_padding()

    def render(self, prompts: Sequence[Prompt]) -> list[str]:
        """The exact texts, special tokens included."""
        if self._template is None:
            return [self._start + prompt.plain() for prompt in prompts]
        chats = iter(self._template.up_to_reply([prompt for prompt in prompts if prompt.turns]))
        return [(next(chats) if p.turns else self._start) + p.prefill for p in prompts]

    def tokenise(self, texts: list[str]) -> list[Ints]:
        """Each text whole, as it is stored: its parts, tokenised alone, can give other tokens."""
        if self._tokenizer.is_fast:
            backend = self._tokenizer.backend_tokenizer
            ids = [text.ids for text in backend.encode_batch_fast(texts, add_special_tokens=False)]
        else:
            ids = self._tokenizer(texts, add_special_tokens=False)["input_ids"]
        return [np.fromiter(tokens, np.int64, len(tokens)) for tokens in ids]

    def require_room(self, tokens: Ints, what: str, reply: int = 0) -> None:
        """Raise unless the model's context holds the prompt `what` and `reply` more tokens."""
        if len(tokens) + reply > self._context:
            more = f", and sampling.tokens allows {reply:,} more" if reply else ""
            raise InputError(
                f"A {what} has {len(tokens):,} tokens{more}, but the model's context holds "
                f"{self._context:,}. Show fewer passages, shorten the question or choose a model "
                "with a longer context."
            )

    def require_no_control_tokens(self, items: Sequence[Sequence[Any]], texts: PromptFile) -> None:
        """Raise if the prompts or a probe spell a control token, which would end a turn early."""
        self._require_plain("The prompts file", repr(texts))
        for probe in (probe for item in items for probe in item):
            own = probe.context, probe.redrawn, probe.question, probe.option_a, probe.option_b
            self._require_plain(f"The text about {probe.item}", "\n".join(own))

    def _require_plain(self, what: str, text: str) -> None:
        if found := self._control_tokens.search(text):
            raise InputError(
                f"{what} holds {found[0]!r}, which this model would read as a control token, not "
                "as text. Remove or respell it."
            )

    def example(self) -> Ints:
        """The tokens of an ordinary prompt, on which ways of running a model can be compared."""
        choice = letter_prompt("What was the occupation of her uncle?", "Baker", "Judge", 0)
        return self.tokenise([self._start + confidence_prompt(choice, "A", 0).plain()])[0]


def _context_length(config: Any) -> float:
    """Recurrent models have no limit."""
    names = ("max_position_embeddings", "max_seq_len", "max_target_positions")
    limits = (getattr(config, name, None) or 0 for name in names)
    return next((limit for limit in limits if limit > 0), np.inf)


class _ChatTemplate:
    """Renders a conversation up to where the text of the model's next reply would stand.

    A template's generation prompt may end elsewhere: before gpt-oss names its channel, or inside
    the think block that R1 opens. So the place is taken from a finished reply. Only a generation
    prompt that adds a think block to that is kept, with the block closed, because such a model
    expects one.
    """

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self._source = _with_fixed_date(tokenizer.get_chat_template())
        example = [Prompt((_QUESTION,), "")]
        started, finished = self._started(example)[0], self._finished(example)[0]
        require(
            _QUESTION in finished,
            f"The chat template of {tokenizer.name_or_path} leaves out the user's text. Repair it, "
            "or register the model with `chat: false`.",
        )
        added = started.removeprefix(finished)
        thinks = started.startswith(finished) and any(mark in added for mark in _THINK_BLOCKS)
        self._render = self._started if thinks or started == finished else self._finished
        self._closing = _closing(self._render(example)[0].rpartition(_QUESTION)[2])

    def up_to_reply(self, prompts: Sequence[Prompt]) -> list[str]:
        return [text + self._closing for text in self._render(prompts)] if prompts else []

    def _started(self, prompts: Sequence[Prompt]) -> list[str]:
        return self._apply([prompt.messages() for prompt in prompts], add_generation_prompt=True)

    def _finished(self, prompts: Sequence[Prompt]) -> list[str]:
        reply = {"role": "assistant", "content": _REPLY}
        texts = self._apply([[*prompt.messages(), reply] for prompt in prompts])
        require(
            all(_REPLY in text for text in texts),
            f"The chat template of {self._tokenizer.name_or_path} leaves out the model's reply, so "
            "there is no place for an answer. Repair it, or register the model with `chat: false`.",
        )
        return [text.rpartition(_REPLY)[0] for text in texts]

    def _apply(self, conversations: list[list[dict[str, str]]], **options: bool) -> list[str]:
        try:
            return self._tokenizer.apply_chat_template(
                conversations,
                tokenize=False,
                enable_thinking=False,
                chat_template=self._source,
                **options,
            )
        except (jinja2.TemplateError, TypeError) as error:
            raise InputError(
                f"The chat template of {self._tokenizer.name_or_path} fails on a plain "
                f"conversation: {error}. Repair it, or register the model with `chat: false`."
            ) from None


def _closing(opening: str) -> str:
    """What ends the think block that the `opening` of a reply leaves open, if it leaves one."""
    for start, end in _THINK_BLOCKS.items():
        if opening.rfind(start) > opening.rfind(end):
            return f"\n{end}\n\n" if opening.endswith("\n") else end
    return ""


def _with_fixed_date(template: str) -> str:
    """A macro hides the function through which templates ask for the time."""
    codes = sorted(set(re.findall(r"%-?[A-Za-z]", template)))
    filled = "".join(f"|replace({code!r}, {TEMPLATE_DATE.strftime(code)!r})" for code in codes)
    return "{% macro strftime_now(format) %}{{ format" + filled + " }}{% endmacro %}" + template
