"""Other ways to read a model's next token after many prompts, all through transformers' own pass.

Each takes prompts as lists of tokens, and gives the probabilities of the `watched` tokens after
each prompt. All compute a start that prompts share only once.
"""

import numpy as np
import torch
from transformers import ContinuousBatchingConfig, DynamicCache, GenerationConfig

from probcoupling.readouts.logits import Lookup
from probcoupling.readouts.plain import CachedPasses, cache_name
from probcoupling.readouts.token_tree import common_length


def in_sorted_order(prompts):
    """Each prompt's index and tokens, and how many of them the one before it has computed."""
    before = np.array([-1])
    for index in sorted(range(len(prompts)), key=prompts.__getitem__):
        tokens = np.array(prompts[index])
        yield index, prompts[index], common_length(before, tokens[:-1])
        before = tokens


def probabilities(logits, watched):
    """`logits` holds a row for each prompt's index."""
    rows = torch.stack([logits[index] for index in sorted(logits)])
    return rows.float().softmax(-1)[:, watched].cpu().numpy()


@torch.inference_mode()
def cropped_cache(model, prompts, watched):
    """The short script: a pass for each prompt, from one cache that is cut back between them."""
    cache, logits = DynamicCache(), {}
    for index, tokens, shared in in_sorted_order(prompts):
        cache.crop(shared - cache.get_seq_length())
        ids = torch.tensor([tokens[shared:]], device=model.device)
        logits[index] = model(ids, logits_to_keep=1, **{cache_name(model): cache}).logits[0, 0]
    return probabilities(logits, watched)


def padded_batches(model, prompts, watched):
    """The ends of prompts with a common start, as a padded batch on copies of that start's cache.

    This is our engine for models that do not suit the tree, without our kernels.
    """
    lookups = [Lookup(np.array(tokens), [len(tokens) - 1]) for tokens in prompts]
    return np.exp(np.concatenate(CachedPasses(model).predict(lookups, np.array(watched)))[:, :-1])


@torch.inference_mode()
def masked_rows(model, prompts, watched, row_tokens):
    """The short script without its small passes: the new tokens of several prompts form one row.

    A mask lets each token see its own prompt alone. The cache keeps the last prompt of a row.
    """
    cache, logits, waiting = DynamicCache(), {}, list(in_sorted_order(prompts))
    while waiting:
        held = cache.get_seq_length()
        path, ids, positions, seen, ends = list(range(held)), [], [], [], {}
        while waiting and len(ids) < row_tokens:
            index, tokens, shared = waiting.pop(0)
            first = len(ids)
            ids += tokens[shared:]
            positions += range(shared, len(tokens))
            path = path[:shared] + list(range(held + first, held + len(ids)))
            seen.append((slice(first, len(ids)), path))
            ends[index] = len(ids) - 1
        mask = np.zeros((len(ids), held + len(ids)), bool)
        for rows, columns in seen:
            mask[rows, columns] = True
        inputs = {
            "input_ids": [ids],
            "position_ids": [positions],
            "attention_mask": np.tril(mask, held)[None, None],
            "logits_to_keep": list(ends.values()),
        }
        inputs = {name: torch.tensor(value, device=model.device) for name, value in inputs.items()}
        logits |= zip(ends, model(**inputs, **{cache_name(model): cache}).logits[0], strict=True)
        kept = torch.tensor(path, device=model.device)
        for layer in cache.layers:
            layer.keys, layer.values = layer.keys[:, :, kept], layer.values[:, :, kept]
    return probabilities(logits, watched)


def generate_batch(model, prompts, page_size, batch_tokens):
    """transformers' continuous batching. It gives only the likeliest token, so no readout."""
    batching = ContinuousBatchingConfig(
        page_size=page_size,
        num_blocks=sum(map(len, prompts)) // page_size + len(prompts),
        max_batch_tokens=batch_tokens,
        return_logprobs=True,
    )
    one_token = GenerationConfig(max_new_tokens=1, do_sample=False, eos_token_id=-1)
    replies = model.generate_batch(sorted(prompts), one_token, batching).values()
    assert [len(reply.logprobs) for reply in replies] == [1] * len(prompts)
