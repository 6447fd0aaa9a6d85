"""The stack against `GPT2LMHeadModel` and torch's AdamW."""

import pytest
import torch
from torch.testing import assert_close

from probcoupling.synthetic import readouts
from probcoupling.synthetic.model import POSITIONS, loss_and_gradients, parameter_count
from probcoupling.synthetic.settings import SIZES, Cell, Schedule, Trial
from probcoupling.synthetic.stack import Stack, update_in_turn, update_together
from testbed.plain_gpt2 import PlainRun, as_gpt2, by_gpt2_name, dropping, new_gpt2

CPU = torch.device("cpu")
RUNS = [Trial(seed=0, rate=1e-3), Trial(seed=0, rate=1e-4), Trial(seed=1, rate=1e-3)]


def perturbed_stack(size):
    """Fresh biases are 0, gains 1 and activations small, which would hide mistakes."""
    stack = Stack(Cell(size=size, events=10), RUNS[1:], Schedule(batch=7), CPU)
    random = torch.Generator().manual_seed(0)
    for weight in stack.weights.values():
        weight += 0.08 * torch.randn(weight.shape, generator=random)
    return stack


@pytest.mark.parametrize("size", ["S", "M", "L"])
def test_loss_and_gradients_with_dropout(size):
    stack = perturbed_stack(size)
    statements = stack.statements.at(stack.step)
    dropout = stack.masks.arrange(stack.masks.at(stack.step))
    loss, gradients = loss_and_gradients(
        stack.weights, statements, stack.size, stack.vocabulary, dropout
    )
    assert not gradients["tokens"][:, stack.vocabulary :].any()
    for run in range(2):
        model, batch = as_gpt2(stack, run).train(), statements[run].T.contiguous()
        with dropping(dropout, run):
            expected = model(input_ids=batch, labels=batch).loss
        expected.backward()
        assert_close(loss[run], expected.detach())
        found = by_gpt2_name(gradients, run, stack.size, stack.vocabulary)
        for name, parameter in model.transformer.named_parameters():
            used = len(found[name])
            assert_close(found[name], parameter.grad[:used], atol=2e-6, rtol=1e-4, msg=name)
            assert not parameter.grad[used:].any()


@pytest.mark.parametrize(("clip", "weight_decay"), [(1.0, 0.01), (1.6, 1.0)])
def test_each_run_of_a_stack_ends_where_a_plain_run_does(clip, weight_decay):
    schedule = Schedule(exposure=16, batch=16, clip=clip, weight_decay=weight_decay)
    stack, steps = Stack(Cell(size="S", events=10), RUNS, schedule, CPU), schedule.steps(10)
    plain = [PlainRun(stack, run) for run in range(len(RUNS))]
    stack.advance(steps)
    for run, reference in enumerate(plain):
        assert_close(stack.loss_sum[run].float(), reference.follow(steps).sum())
        found = by_gpt2_name(stack.weights, run, stack.size, stack.vocabulary)
        for name, parameter in reference.model.transformer.named_parameters():
            ours, expected = found[name], parameter[: len(found[name])]
            if name.endswith("c_attn.bias"):
                # The keys' bias cancels in the softmax, so Adam moves it by rounding noise alone.
                ours, expected = ours.view(3, -1)[::2], expected.view(3, -1)[::2]
            # Adam magnifies the rounding of the few gradients that are nearly zero.
            error = (ours - expected).abs() / RUNS[run].rate
            assert error.max() < 0.05 and error.mean() < 2e-4, name


def test_the_gpus_update_is_torchs_adamw():
    random = torch.Generator().manual_seed(0)
    weight = torch.randn(2, 5, 3, generator=random)
    ours, theirs = ([weight.clone(), 0 * weight, 0 * weight] for _ in range(2))
    rates, divisors = torch.tensor([0.1, 0.01]), torch.tensor([1.0, 3.0])
    for step in range(5):
        gradient = torch.randn(weight.shape, generator=random) * torch.tensor([1, 1e-3, 1e-8])
        for update, (w, first, second) in ((update_together, ours), (update_in_turn, theirs)):
            tensors = [[w], [gradient.clone()], [first], [second]]
            update(tensors, rates, divisors, torch.tensor(step), 0.1)
    assert_close(ours, theirs)


def test_initial_weights_are_distributed_as_gpt2s():
    stack = Stack(Cell(size="M", events=100), RUNS[:1], Schedule(), CPU)
    torch.manual_seed(0)
    model = new_gpt2(stack.size, stack.vocabulary)
    found = by_gpt2_name(stack.weights, 0, stack.size, stack.vocabulary)
    for name, parameter in model.transformer.named_parameters():
        if parameter.ndim == 1:
            assert torch.equal(found[name], parameter), name
        else:
            assert_close(found[name].std(), parameter.std(), rtol=0.1, atol=0, msg=name)
    unused = (model.config.n_positions - POSITIONS) * stack.size.width
    assert parameter_count(SIZES["M"], stack.vocabulary) == model.num_parameters() - unused


@pytest.mark.parametrize("values_at_once", [2**26, 2**14])
def test_readouts_are_those_of_a_plain_forward_pass(values_at_once, monkeypatch):
    monkeypatch.setattr(readouts, "VALUES_AT_ONCE", values_at_once)
    stack = perturbed_stack("S")
    found = readouts.read_events(stack.weights, stack.size, stack.vocabulary)
    for run in range(2):
        assert_close({name: found[name][run] for name in found}, PlainRun(stack, run).read())
