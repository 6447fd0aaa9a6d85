"""The gradients of the two readouts at the input of every layer, for the letter prompts' tokens.

Tokens that prompts share are one node of a token tree, and a push on a node reaches every prompt
that passes through it. A model whose layers cannot be pushed raises `NotImplementedError`.
"""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from probcoupling.readouts.logits import Lookup
from probcoupling.readouts.plain import inner_model, last_logits, watch
from probcoupling.readouts.token_tree import Ints, TokenTree
from probcoupling.readouts.tree import TreePasses, limits_for

Pushes = dict[int, list[Tensor]]
"""By layer, the zeros that were added to its input in each pass."""


@dataclass(frozen=True)
class Term:
    """What one prompt adds to a readout."""

    lookups: Sequence[Lookup]
    value: Callable[[Sequence[Tensor]], Tensor]
    """Takes the probabilities that are predicted for each lookup."""


@dataclass(frozen=True)
class Gradients:
    letter: Tensor
    """By layer, node and channel. So is `stated`."""
    stated: Tensor
    paths: list[Ints]
    """For each letter prompt, the node of each token. Nodes without a gradient are negative."""


class TreeGradients:
    """Each node is computed once, and there is one backward pass for each readout.

    The model must be in `tree_mode`.
    """

    def __init__(self, model: Any, watched: Ints) -> None:
        self._model, self._watched = model, watched
        self._openings: dict[bytes, TreePasses] = {}

    def __call__(self, opening: Ints, letters: Sequence[Term], stated: Sequence[Term]) -> Gradients:
        """All prompts start with `opening`, which gets no gradient and is kept for later calls."""
        passes = self._after(opening)
        with pushing(self._model) as pushes:
            parts, growth = passes.grow(_lookups(letters), self._watched)
        # The confidence prompts come in a later pass, which the letters' gradient need not cross.
        letter = _gradient(_sum(letters, parts), pushes, len(growth.tokens), keep=True)
        parts, _ = passes.grow(_lookups(stated), self._watched)
        return Gradients(
            letter,
            _gradient(_sum(stated, parts), pushes, len(growth.tokens)),
            [path - growth.start for path in growth.paths],
        )

    @torch.no_grad()
    def _after(self, opening: Ints) -> TreePasses:
        if (key := opening.tobytes()) not in self._openings:
            passes = self._openings[key] = TreePasses(
                self._model, limits_for(inner_model(self._model))
            )
            if len(opening):
                passes.grow([Lookup(opening, [len(opening) - 1])], self._watched)
        return self._openings[key].fork()


@dataclass(frozen=True)
class WholeGradients:
    """Each prompt is computed whole, for a model that no tree suits. It must be in `plain_mode`."""

    model: Any
    watched: Ints

    def __call__(self, opening: Ints, letters: Sequence[Term], stated: Sequence[Term]) -> Gradients:
        tree = TokenTree()
        paths = _added(tree, _lookups(letters))
        count = len(tree)
        letter = self._total(letters, paths, count)
        return Gradients(letter, self._total(stated, _added(tree, _lookups(stated)), count), paths)

    def _total(self, terms: Sequence[Term], paths: Sequence[Ints], count: int) -> Tensor:
        """The gradient of the sum of `terms` at the first `count` nodes."""
        lookups = _lookups(terms)
        # How much each prediction matters is found first, so that one prompt is held at a time.
        with torch.no_grad():
            parts = [self._predict(lookup) for lookup in lookups]
        weights = torch.autograd.grad(_sum(terms, [part.requires_grad_() for part in parts]), parts)
        total = torch.zeros(())
        for lookup, path, weight in zip(lookups, paths, weights, strict=True):
            with pushing(self.model) as pushes:
                effect = (self._predict(lookup) * weight)[weight != 0].sum()
            # An adapter may put tokens of its own before the prompt.
            gradient = _gradient(effect, pushes, pushes[0][0].shape[1])[:, -len(path) :].cpu()
            shared = torch.from_numpy(path[path < count])
            at_nodes = gradient.new_zeros(len(gradient), count, gradient.shape[-1])
            total = total + at_nodes.index_copy_(1, shared, gradient[:, : len(shared)])
        return total

    def _predict(self, lookup: Lookup) -> Tensor:
        ids = torch.tensor(lookup.needed[None], device=inner_model(self.model).device)
        first = lookup.positions[0]
        logits, _ = last_logits(self.model, ids, ids.shape[1] - first, use_cache=False)
        return watch(
            logits[0, [position - first for position in lookup.positions]],
            torch.tensor(self.watched, device=logits.device),
            torch.tensor(lookup.following, device=logits.device),
        )


@contextmanager
def differentiating(model: Any) -> Iterator[None]:
    """Inside this block gradients are on, but no weight of `model` gets one."""
    with ExitStack() as undo, torch.enable_grad(), warnings.catch_warnings():
        # Torch only warns of a kernel without a gradient, and leaves its part out of the result.
        warnings.filterwarnings("error", ".*autograd kernel was not registered")
        for weight in model.parameters():
            if weight.requires_grad:
                undo.callback(weight.requires_grad_(False).requires_grad_, True)
        yield


@contextmanager
def pushing(model: Any) -> Iterator[Pushes]:
    """Add zeros to each layer's input. The gradient of those is the effect of a push there."""
    pushes: Pushes = defaultdict(list)

    def push(index: int, _: nn.Module, args: tuple, options: dict) -> tuple[tuple, dict]:
        states = args[0] if args else options["hidden_states"]
        if states.ndim != 3:
            raise NotImplementedError("its layers pass on several hidden states for each token")
        pushes[index].append(states.new_zeros(()).expand(states.shape).requires_grad_())
        pushed = states + pushes[index][-1]
        return ((pushed, *args[1:]), options) if args else ((), options | {"hidden_states": pushed})

    with ExitStack() as undo:
        layers = layers_of(model)
        for index, layer in enumerate(layers):
            hook = layer.register_forward_pre_hook(partial(push, index), with_kwargs=True)
            undo.enter_context(hook)
        yield pushes
    if len(pushes) != len(layers):
        raise NotImplementedError("it does not call each of its layers")


def layers_of(model: Any) -> nn.ModuleList:
    """The layers that read text, from the first to the last."""
    inner = inner_model(model)
    count = getattr(inner.config.get_text_config(), "num_hidden_layers", 0)
    for part in (*inner.get_decoder().modules(), *inner.modules()):
        if isinstance(part, nn.ModuleList) and len(part) == count > 1:
            return part
    raise NotImplementedError("it has no single list of two or more layers")


def _lookups(terms: Sequence[Term]) -> list[Lookup]:
    return [lookup for term in terms for lookup in term.lookups]


def _added(tree: TokenTree, lookups: Sequence[Lookup]) -> list[Ints]:
    first_reads = [lookup.positions[0] for lookup in lookups]
    return tree.add([lookup.needed for lookup in lookups], first_reads).paths


def _sum(terms: Sequence[Term], parts: Sequence[Tensor]) -> Tensor:
    """The readout, from the log probabilities of its lookups in `parts`."""
    sizes = [len(lookup.positions) for lookup in _lookups(terms)]
    predictions = iter(torch.cat(list(parts)).cpu().double().exp().split(sizes))
    values = [term.value([next(predictions) for _ in term.lookups]) for term in terms]
    return torch.stack(values).sum()


def _gradient(readout: Tensor, pushes: Pushes, nodes: int, *, keep: bool = False) -> Tensor:
    """By layer, node and channel, in float32."""
    flat = [push for own in pushes.values() for push in own]
    found = iter(torch.autograd.grad(readout, flat, retain_graph=keep))
    by_layer = [torch.cat([next(found)[0] for _ in own]) for own in pushes.values()]
    if any(layer.shape != (nodes, by_layer[0].shape[1]) for layer in by_layer):
        raise NotImplementedError("its layers do not each get every token once, at one width")
    return torch.stack([layer.to(by_layer[0].device, torch.float32) for layer in by_layer])
