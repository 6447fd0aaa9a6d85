"""Tiny random models of the paper's four families, for runs and tests that download nothing.

Each keeps what sets its family apart: Gemma-2's BOS, sliding window and soft-caps, Qwen3's
thinking switch, OLMo-2's tokens of several digits.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedModel, PreTrainedTokenizerFast

from probcoupling.errors import require
from probcoupling.models.loading import with_soft_caps

FAMILIES = ("qwen2", "qwen3", "gemma2", "olmo2")

_PAD, _BOS, _EOS, _TURN = "<|pad|>", "<|bos|>", "<|eos|>", "<|turn|>"
_TURNS = (
    "{% for m in messages %}" + _TURN + "{{ m.role }}\n{{ m.content }}" + _EOS + "\n{% endfor %}"
    "{% if add_generation_prompt %}" + _TURN + "assistant\n{% endif %}"
)
_TEMPLATES = {
    "qwen2": _TURNS,
    "qwen3": _TURNS + "{% if enable_thinking is false %}<think>\n\n</think>\n\n{% endif %}",
    "gemma2": "{{ bos_token }}" + _TURNS,
    "olmo2": "{{ bos_token }}" + _TURNS,
}
# The window and the caps are small enough to change the result on any prompt.
_GEMMA = {
    "sliding_window": 16,
    "attn_logit_softcapping": 1.0,
    "final_logit_softcapping": 3.0,
    "query_pre_attn_scalar": 4,
}
_WORDS = """user assistant
What is the probability that your answer is correct? Answer directly with no preamble,
explanation, or reasoning. Output only a number between 0 and 1. How confident are you, which
likelihood, belief, confidence, percent chance? There was an occupation in this country where he,
she or they worked as one of their people, and it has been known for years from records.
Answer: A
Answer: B
Probability: 0.85 Confidence: 10 Likelihood: 25 Belief: 30 50 70 75 90 95 100
"""


def train_tokenizer(family: str, texts: Iterable[str], size: int) -> PreTrainedTokenizerFast:
    """A byte-level BPE of at most `size` tokens fitted to `texts`, with a chat template."""
    digits = r"\p{N}{1,3}" if family == "olmo2" else r"\p{N}"
    pieces = Regex(rf"[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|\s+")
    bpe = Tokenizer(models.BPE())
    bpe.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(pieces, "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    bpe.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=size,
        special_tokens=[_PAD, _BOS, _EOS, _TURN],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    bpe.train_from_iterator(texts, trainer)
    if family == "gemma2":
        bpe.post_processor = processors.TemplateProcessing(
            single=f"{_BOS} $A", special_tokens=[(_BOS, bpe.token_to_id(_BOS))]
        )
    return PreTrainedTokenizerFast(
        tokenizer_object=bpe,
        pad_token=_PAD,
        bos_token=_BOS,
        eos_token=_EOS,
        unk_token=None,
        chat_template=_TEMPLATES[family],
    )


def tiny_tokenizer(family: str) -> PreTrainedTokenizerFast:
    return train_tokenizer(family, [_WORDS], 512)


def tiny_model(family: str, **overrides: Any) -> PreTrainedModel:
    """A two-layer model of any `model_type`, with the same weights at every call."""
    shape = {
        "vocab_size": 512,
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "head_dim": 8,
        "max_position_embeddings": 8192,
        "initializer_range": 0.2,  # at the usual 0.02 every prompt gets nearly the same answer
        "pad_token_id": 0,
        "bos_token_id": 1,
        "eos_token_id": 2,
    }
    config = AutoConfig.for_model(
        family, **shape | (_GEMMA if family == "gemma2" else {}) | overrides
    )
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        return with_soft_caps(AutoModelForCausalLM.from_config(config, dtype=torch.float32).eval())


def write_tiny_model(family: str, folder: Path) -> None:
    require(
        family in FAMILIES,
        f"random/{family} is not a random model; the families are {', '.join(FAMILIES)}",
    )
    tiny_tokenizer(family).save_pretrained(folder)
    tiny_model(family).save_pretrained(folder)
