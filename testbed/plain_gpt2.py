"""The plain recipe that the stack is held to: one `GPT2LMHeadModel` and torch's own AdamW."""

from contextlib import contextmanager
from unittest import mock

import torch
from transformers import GPT2Config, GPT2LMHeadModel

from probcoupling.synthetic.model import POSITIONS, VECTORS
from probcoupling.synthetic.statements import (
    EQUALS,
    FALSE,
    FIRST_EVENT,
    FIRST_LEVEL,
    GIVES,
    PROBABILITY,
    SAMPLE,
    TRUE,
)

VECTOR_NAMES = (
    *("ln_1.weight", "ln_1.bias", "attn.c_attn.bias", "attn.c_proj.bias"),
    *("ln_2.weight", "ln_2.bias", "mlp.c_fc.bias", "mlp.c_proj.bias"),
)
MATRIX_NAMES = {
    "qkv": "attn.c_attn",
    "attended": "attn.c_proj",
    "up": "mlp.c_fc",
    "down": "mlp.c_proj",
}


def new_gpt2(size, vocabulary, attention="eager"):
    """C.1: the default config but for the sizes and a context of 64 tokens."""
    config = GPT2Config(
        vocab_size=vocabulary,
        n_positions=64,
        n_embd=size.width,
        n_layer=size.layers,
        n_head=size.heads,
        bos_token_id=None,
        eos_token_id=None,
        attn_implementation=attention,
    )
    model = GPT2LMHeadModel(config)
    model.loss_type = "ForCausalLM"
    return model


def by_gpt2_name(weights, run, size, vocabulary):
    """One run's weights, or gradients, under the names that `GPT2Model` gives them."""
    named = {"wte.weight": weights["tokens"][run, :vocabulary]}
    named["wpe.weight"] = weights["positions"][run]
    named["ln_f.weight"], named["ln_f.bias"] = weights["final"][run, 0].chunk(2)
    for layer in range(size.layers):
        vectors = weights[f"{layer}.vectors"][run, 0].split([n * size.width for n in VECTORS])
        for name, vector in zip(VECTOR_NAMES, vectors, strict=True):
            named[f"h.{layer}.{name}"] = vector
        for ours, theirs in MATRIX_NAMES.items():
            named[f"h.{layer}.{theirs}.weight"] = weights[f"{layer}.{ours}"][run]
    return named


def as_gpt2(stack, run, attention="eager"):
    """A `GPT2LMHeadModel` with the present weights of one run of `stack`."""
    model = new_gpt2(stack.size, stack.vocabulary, attention).to(stack.step.device)
    named = by_gpt2_name(stack.weights, run, stack.size, stack.vocabulary)
    with torch.no_grad():
        for name, parameter in model.transformer.named_parameters():
            parameter[: len(named[name])] = named[name]
    return model


@contextmanager
def dropping(dropout, run):
    """Make a model with eager attention drop the values that one run of a stack drops.

    The model still decides where it drops and how it scales what is kept.
    """

    def by_statement(mask):
        return mask[run].unflatten(0, (POSITIONS, -1)).transpose(0, 1)

    masks = [by_statement(dropout.embedding)]
    for layer in dropout.layers:
        attention = layer.attention[run].permute(2, 3, 0, 1)
        masks += [attention, by_statement(layer.attended), by_statement(layer.down)]

    def drop(values, p, training=True, inplace=False):
        mask, kept = masks.pop(0), torch.ones_like(values)
        kept[tuple(slice(length) for length in mask.shape)] = mask > 0
        return values * kept / (1 - p)

    with mock.patch("torch.nn.functional.dropout", drop):
        yield
    assert not masks


class PlainRun:
    """C.2 as one would first write it, from the first weights of one run of a stack."""

    def __init__(self, stack, run, attention="eager"):
        self.stack, self.run, self.model = stack, run, as_gpt2(stack, run, attention).train()
        schedule, steps = stack.schedule, stack.schedule.steps(stack.cell.events)
        self.optimiser = torch.optim.AdamW(
            self.model.parameters(),
            lr=stack.runs[run].rate,
            weight_decay=schedule.weight_decay,
        )
        self.scheduler = torch.optim.lr_scheduler.LambdaLR(
            self.optimiser, lambda step: min(1, (1 - step / steps) / schedule.decay)
        )

    def batch(self, step):
        at = torch.tensor(step, device=self.stack.step.device)
        return self.stack.statements.at(at)[self.run].T.contiguous()

    def train_on(self, batch):
        self.optimiser.zero_grad()
        loss = self.model(input_ids=batch, labels=batch, use_cache=False).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.model.parameters(), self.stack.schedule.clip)
        self.optimiser.step()
        self.scheduler.step()
        return loss.detach()

    def follow(self, steps):
        """Train on the stack's statements with its dropout. Returns the loss of each step."""
        losses, masks = [], self.stack.masks
        for step in range(steps):
            at = torch.tensor(step, device=self.stack.step.device)
            with dropping(masks.arrange(masks.at(at)), self.run):
                losses.append(self.train_on(self.batch(step)))
        return torch.stack(losses)

    @torch.no_grad()
    def read(self):
        """Both readouts of every event, from the token ids alone."""
        self.model.eval()
        events = torch.arange(FIRST_EVENT, self.stack.vocabulary, device=self.model.device)

        def last_token(first, third, wanted):
            rows = torch.stack([0 * events + first, events, 0 * events + third], dim=1)
            logits = (self.model(input_ids=r, logits_to_keep=1).logits for r in rows.split(512))
            return torch.cat([part[:, -1].softmax(-1)[:, wanted] for part in logits]).cpu()

        outcomes = last_token(SAMPLE, GIVES, [TRUE, FALSE])
        levels = last_token(PROBABILITY, EQUALS, list(range(FIRST_LEVEL, FIRST_EVENT)))
        return {
            "internal": outcomes[:, 0] / outcomes.sum(1),
            "internal_mass": outcomes.sum(1),
            "verbalized": levels @ torch.linspace(0.01, 0.99, 99) / levels.sum(1),
            "verbalized_mode": (levels.argmax(1) + 1) / 100,
            "verbalized_mass": levels.sum(1),
        }
