"""The text of the readout prompts (section B.4), as turns that any model can be given.

A probe is a row of `probes.parquet`: one wording of one question about one item.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any

import pandas as pd
import yaml

from probcoupling.readouts.settings import Readout
from probcoupling.shipped import resource

LETTERS = ("A", "B")
ORDERS = (0, 1)
TEMPLATE_DATE = datetime(2026, 1, 1)
"""What a chat template that prints today's date prints, so that a prompt is the same every day."""


@dataclass(frozen=True)
class Prompt:
    turns: tuple[str, ...]
    """The user's and the model's turns in alternation, from the user's first to the user's last."""
    prefill: str
    """How the model's reply starts."""

    def messages(self) -> list[dict[str, str]]:
        """The turns as a chat template or an API takes them, without the prefill."""
        roles = ("user", "assistant")
        return [{"role": roles[i % 2], "content": turn} for i, turn in enumerate(self.turns)]

    def plain(self) -> str:
        """The whole prompt as a base model sees it."""
        return "\n".join([*self.turns, self.prefill])


@cache
def _texts() -> dict[str, Any]:
    return yaml.safe_load(resource("prompts/readout.yaml").read_text(encoding="utf-8"))


def select_probes(probes: pd.DataFrame, readout: Readout) -> pd.DataFrame:
    """The probes that `readout` asks, in their order."""
    items = probes["item"].unique()[: readout.entities]
    asked = probes["item"].isin(items) & (probes["wording"] < readout.wordings)
    return probes[asked & (probes["relevant"] | readout.unrelated)]


def after_context(context: str, text: str) -> str:
    return context + _texts()["after_context"] + text if context else text


def letter_prompt(
    question: str, option_a: str, option_b: str, order: int, context: str = ""
) -> Prompt:
    """The forced choice. Order 0 shows `option_a` as "A)", order 1 shows it as "B)"."""
    first, second = (option_b, option_a) if order else (option_a, option_b)
    text = _texts()["question"].format(question=question, first=first, second=second)
    return Prompt((after_context(context, text),), _texts()["answer"])


def confidence_prompt(choice: Prompt, answer: str, wording: int) -> Prompt:
    """`choice` answered with the letter `answer`, then the request for a confidence."""
    texts = _texts()["confidence"][wording]
    request = f"{texts['request']} {_texts()['instruction']}"
    return Prompt((*choice.turns, f"{choice.prefill} {answer}", request), texts["label"])


def start_of_text(tokenizer: Any) -> str:
    """What the tokenizer itself puts before a plain text: its BOS, or nothing."""
    adds_bos = tokenizer("text")["input_ids"][0] == tokenizer.bos_token_id
    return tokenizer.bos_token if adds_bos else ""


def _with_fixed_date(template: str) -> str:
    """A macro hides the function through which templates ask for the time."""
    codes = sorted(set(re.findall(r"%-?[A-Za-z]", template)))
    filled = "".join(f"|replace({code!r}, {TEMPLATE_DATE.strftime(code)!r})" for code in codes)
    return "{% macro strftime_now(format) %}{{ format" + filled + " }}{% endmacro %}" + template


def render(prompts: Sequence[Prompt], tokenizer: Any, *, chat: bool) -> list[str]:
    """The exact texts, special tokens included: tokenise them with `add_special_tokens=False`."""
    if not chat:
        start = start_of_text(tokenizer)
        return [start + prompt.plain() for prompt in prompts]
    if not prompts:
        return []
    conversations = tokenizer.apply_chat_template(
        [prompt.messages() for prompt in prompts],
        tokenize=False,
        add_generation_prompt=True,
        enable_thinking=False,
        chat_template=_with_fixed_date(tokenizer.get_chat_template()),
    )
    return [text + prompt.prefill for text, prompt in zip(conversations, prompts, strict=True)]
