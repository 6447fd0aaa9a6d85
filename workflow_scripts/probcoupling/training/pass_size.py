"""How many tokens fit in one forward and backward pass."""

import os

import torch
from transformers import PreTrainedConfig

from probcoupling.training.packed_loss import LOGITS_AT_ONCE
from probcoupling.training.sharding import Workers

SMALLEST_PASS = 64
"""If not even this fits, splitting further would not help."""


def tokens_per_pass(config: PreTrainedConfig, workers: Workers, trained: int) -> int:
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
    heads = config.num_attention_heads
    attention = heads * (getattr(config, "head_dim", None) or config.hidden_size // heads)
    kept_per_layer = 4 * config.intermediate_size + 8 * config.hidden_size + 8 * attention
    return max(SMALLEST_PASS, int(room / (number * kept_per_layer * config.num_hidden_layers)))
