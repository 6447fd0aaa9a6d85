"""How many tokens fit in one forward and backward pass."""

import os

import torch
from transformers import PreTrainedConfig

from probcoupling.training.packed_loss import LOGITS_AT_ONCE
from probcoupling.training.sharding import Workers

SMALLEST_PASS = 64
"""If not even this fits, splitting further would not help."""


def tokens_per_pass(config: PreTrainedConfig, workers: Workers, trained: int, engine: str) -> int:
    """An estimate, to be asked once the weights and the optimiser are in place.

    `trained` is the number of weights that this process will hold gradients for.
    """
    device, number = workers.device, workers.hardware.dtype.itemsize
    if device.type == "cuda":
        torch.cuda.empty_cache()
        # Still to come: gradients, bfloat16 copies of the trained weights, a chunk of logits.
        room = 0.9 * (torch.cuda.mem_get_info(device)[0] - 6 * trained - 12 * LOGITS_AT_ONCE)
    else:
        # A fixed share, since a split that followed the machine's load would move the rounding.
        room = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 4
    config = config.get_text_config()
    width = getattr(config, "hidden_size", None) or 4096
    heads = getattr(config, "num_attention_heads", None) or 1
    attention = heads * (getattr(config, "head_dim", None) or width // heads)
    inner = getattr(config, "intermediate_size", None)
    kept_per_layer = 4 * (inner if isinstance(inner, int) else 4 * width) + 8 * (width + attention)
    per_token = number * kept_per_layer * getattr(config, "num_hidden_layers", 32)
    if engine == "plain":  # it keeps all logits, and also computes what fills up its rows
        per_token = 2 * (per_token + 12 * config.vocab_size)
    return max(SMALLEST_PASS, int(room / per_token))
