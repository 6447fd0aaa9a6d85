"""GPU memory and speed by method and model size: `python -m benchmarks.training_memory`.

Random models of Qwen3's shapes train on detailed passages, the longest. The last case is the
largest of the paper's, which has to split its steps to fit 80 GB.
"""

import gc

import torch
from transformers import AutoModelForCausalLM, Qwen3Config

from benchmarks.measure import timed
from benchmarks.models import HARDWARE
from benchmarks.training_data import template_batches
from probcoupling.errors import InputError
from probcoupling.training.learner import Learner
from probcoupling.training.lora import add_adapters
from probcoupling.training.packing import count_targets
from probcoupling.training.recipe import Full, Lora
from probcoupling.training.sharding import Workers

SHAPES = {  # width, feed-forward width, layers, heads
    "0.6B": (1024, 3072, 28, 16),
    "1.7B": (2048, 6144, 28, 16),
    "4B": (2560, 9728, 36, 32),
    "8B": (4096, 12288, 36, 32),
    "32B": (5120, 25600, 64, 64),
}
CASES = [(Full(), "0.6B"), (Full(), "1.7B"), (Full(), "4B")]
CASES += [(Lora(), "0.6B"), (Lora(), "8B"), (Lora(), "32B")]


def measure(recipe, size):
    keys = ("hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads")
    config = Qwen3Config(
        num_key_value_heads=8,
        tie_word_embeddings=size not in ("8B", "32B"),
        **dict(zip(keys, SHAPES[size], strict=True)),
    )
    with torch.device("cuda"):
        dtype = torch.bfloat16 if isinstance(recipe, Lora) else torch.float32
        model = AutoModelForCausalLM.from_config(config, dtype=dtype)
    if isinstance(recipe, Lora):
        add_adapters(model, recipe, seed=0)
    learner = Learner(model, recipe, Workers(hardware=HARDWARE))
    batches = template_batches("frequency-detailed", 20)
    for batch in batches[:1] + batches:
        learner.update(batch, recipe.learning_rate)
    seconds, _ = timed(lambda: [learner.update(batch, recipe.learning_rate) for batch in batches])
    learner.validation_loss([passage for batch in batches for passage in batch])
    learner.update(batches[0], recipe.learning_rate)
    print(
        f"{type(recipe).__name__} {size}: {torch.cuda.max_memory_allocated() / 1e9:.1f} GB used, "
        f"{torch.cuda.max_memory_reserved() / 1e9:.1f} GB reserved, "
        f"{sum(map(count_targets, batches)) / seconds:,.0f} tokens/s, "
        f"{len(learner.packs(batches[0], 1))} pass(es) of at most {learner.limit} tokens",
        flush=True,
    )


if __name__ == "__main__":
    if not torch.cuda.is_available():
        raise SystemExit("This benchmark needs a GPU with 80 GB.")
    for case in CASES:
        try:
            measure(*case)
        except (torch.OutOfMemoryError, InputError) as error:
            print(f"{type(case[0]).__name__} {case[1]} does not fit: {error}")
        gc.collect()
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
