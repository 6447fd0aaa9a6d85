"""Models and passages on which a wrong training step would show."""

import numpy as np
import torch

from probcoupling.models.tiny import tiny_model
from probcoupling.training.lora import add_adapters
from probcoupling.training.recipe import Lora

VOCABULARY, EOS = 61, 2
QUIRKS = {
    "gemma2": {"sliding_window": 5},
    "llama": {"tie_word_embeddings": True},
    "mistral": {"sliding_window": 5},
    "qwen3": {"head_dim": 16, "tie_word_embeddings": True},
}


def small_model(family):
    """EOS is also the pad, windows are shorter than passages, and no norm or bias is trivial."""
    model = tiny_model(family, vocab_size=VOCABULARY, pad_token_id=EOS, **QUIRKS.get(family, {}))
    model.set_attn_implementation("eager")
    generator = torch.Generator().manual_seed(0)
    for weight in model.parameters():
        weight.data += 0.1 * torch.randn(weight.shape, generator=generator)
    return model


def random_passages(count, seed=0):
    """Of 2 to 14 tokens, many with a common start; the last two are a twin and a prefix."""
    random = np.random.default_rng(seed)
    passages = [
        [*random.integers(3, 5, 3), *random.integers(3, VOCABULARY, 10)][: random.integers(1, 14)]
        for _ in range(count - 2)
    ]
    passages += [passages[0], passages[1][:2]]
    return [[*map(int, passage), EOS] for passage in passages]


def trainable(model, recipe):
    """Ready `model` for `recipe`; adapters start off zero, or A would have no gradient to check."""
    if isinstance(recipe, Lora):
        add_adapters(model, recipe, seed=0)
        generator = torch.Generator().manual_seed(1)
        for name, weight in model.named_parameters():
            if name.endswith("lora_B"):
                noise = torch.randn(len(weight), recipe.rank, generator=generator)
                weight.data[:, : recipe.rank] = 0.02 * noise
    return {name: p.detach() for name, p in model.named_parameters() if p.requires_grad}
