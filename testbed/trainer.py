"""Section B.5 as the paper ran it, with the Hugging Face Trainer and PEFT.

The tests hold our training loop to it, and the benchmarks time the two side by side.
"""

import tempfile
from dataclasses import replace

import torch
from peft import LoraConfig, get_peft_model, set_peft_model_state_dict
from torch.nn.utils.rnn import pad_sequence
from transformers import (
    DataCollatorWithFlattening,
    PrinterCallback,
    Trainer,
    TrainerCallback,
    TrainingArguments,
)

from probcoupling.training.lora import in_peft_format


def with_peft(model, recipe, adapters):
    """`model` with PEFT's adapters, starting from the same values as our `adapters`."""
    # "all-linear" would also adapt the stacked matrices of a mixture of experts.
    experts = any("experts" in name for name in model.state_dict())
    layers = "|".join(name.removesuffix(".lora_A") for name in adapters if "lora_A" in name)
    config = LoraConfig(
        r=recipe.rank,
        lora_alpha=recipe.alpha,
        target_modules=layers if experts else "all-linear",
        task_type="CAUSAL_LM",
    )
    model = get_peft_model(model, config)
    loaded = set_peft_model_state_dict(model, in_peft_format(adapters, recipe.rank))
    assert not loaded.unexpected_keys
    assert not any("lora" in name for name in loaded.missing_keys)
    return model


def pad(rows):
    """Labels follow the mask, since the stock collator would drop EOS where it is also the pad."""
    tokens = [torch.tensor(row["input_ids"]) for row in rows]
    labels = pad_sequence(tokens, batch_first=True, padding_value=-100)
    return {"input_ids": labels.clamp(min=0), "attention_mask": labels != -100, "labels": labels}


def make_trainer(
    model, recipe, batches, *, micro_batch=4, flatten=False, bfloat16=None, callbacks=()
):
    """A Trainer that takes a step on each of `batches`, in order. Only the last may be short.

    It computes in bfloat16 on a GPU and in float32 on a CPU, unless `bfloat16` says otherwise.
    """
    arguments = TrainingArguments(
        output_dir=tempfile.gettempdir(),
        per_device_train_batch_size=micro_batch,
        per_device_eval_batch_size=1,
        gradient_accumulation_steps=recipe.batch // micro_batch,
        num_train_epochs=1,
        train_sampling_strategy="sequential",
        learning_rate=recipe.learning_rate,
        weight_decay=recipe.weight_decay,
        lr_scheduler_type="cosine",
        warmup_steps=recipe.warmup,
        max_grad_norm=recipe.clip,
        bf16=model.device.type == "cuda" if bfloat16 is None else bfloat16,
        use_cpu=model.device.type == "cpu",
        dataloader_pin_memory=model.device.type == "cuda",
        logging_steps=1,
        logging_nan_inf_filter=False,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
        remove_unused_columns=False,
    )
    arguments._n_gpu = min(arguments.n_gpu, 1)  # more would multiply the batch
    model.config.use_cache = False  # with a cache, flattened passages would see each other
    trainer = Trainer(
        model=model,
        args=arguments,
        train_dataset=[{"input_ids": list(passage)} for batch in batches for passage in batch],
        data_collator=DataCollatorWithFlattening() if flatten else pad,
        callbacks=list(callbacks),
    )
    trainer.remove_callback(PrinterCallback)
    return trainer


def step_losses(trainer):
    return [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]


def trained_weights(model, pick):
    named = model.named_parameters()
    return {name.replace(".default", ""): pick(p) for name, p in named if p.requires_grad}


def trainer_step(model, recipe, batch):
    """The loss and unclipped gradients of the Trainer's 4 x 4 padded step."""
    gradients = {}

    class Watch(TrainerCallback):
        def on_pre_optimizer_step(self, *args, **kwargs):
            gradients.update(trained_weights(model, lambda weight: weight.grad.clone()))

    trainer = make_trainer(model, replace(recipe, clip=1e9), [batch], callbacks=[Watch()])
    trainer.train()
    return step_losses(trainer)[0], gradients
