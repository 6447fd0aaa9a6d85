"""The loss of a pack by the model's own forward pass, and the check that packing agrees with it."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, Literal

import torch
from torch import nn
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from transformers import PreTrainedModel

from probcoupling.errors import InputError
from probcoupling.models.causality import require_causal
from probcoupling.models.hardware import CPU, Hardware
from probcoupling.models.kernels import use_faster_forwards
from probcoupling.models.twin import VOCABULARY, tiny_twin
from probcoupling.training.packed_model import PackedModel, mixed_precision
from probcoupling.training.packing import NO_TARGET, Pack, count_targets, pack
from probcoupling.training.passages import Passage

Engine = Literal["plain", "packed", "packed, no graphs"]

LOSS_TOLERANCE = {"float32": 1e-4, "bfloat16": 2e-2}
GRADIENT_TOLERANCE = {"float32": 2e-3, "bfloat16": 0.15}
"""Relative. Rounding alone moves a real model's gradients by a few percent in bfloat16."""
CAUSAL_TOLERANCE = {"float32": 1e-4, "bfloat16": 0.2}
SAMPLED = 4096
"""How many numbers of each gradient are compared, so that no second copy of all is needed."""


class PlainModel(nn.Module):
    """Each passage is a row of its own. What fills up a row comes last, so no passage sees it."""

    def __init__(self, model: PreTrainedModel, hardware: Hardware) -> None:
        super().__init__()
        self.model, self.hardware, self._undo = model, hardware, ExitStack()
        use_faster_forwards(model, hardware.place(), self._undo, norms=False)
        self.eval()

    def release(self) -> None:
        self._undo.close()

    def forward(self, pack: Pack) -> torch.Tensor:
        with mixed_precision(self.model, self.hardware):
            logits = self.model(input_ids=pack.tokens[pack.grid], use_cache=False).logits
        losses = nn.functional.cross_entropy(
            logits.flatten(0, 1).float(),
            pack.targets.flatten(),
            ignore_index=NO_TARGET,
            reduction="sum",
        )
        return losses / pack.total


def choose_engine(
    model: PreTrainedModel, hardware: Hardware, passages: Sequence[Passage]
) -> Engine:
    """`packed` only if that gives this model the loss and the gradients of its own forward pass.

    It does not if tokens meet outside attention, for example, or if the model scales its logits.
    """
    longest, shortest = max(passages, key=len), min(passages, key=len)
    # The longest passage reaches every position in use, and the last shares its start.
    probe = [shortest, longest, [*longest[:2], *shortest[::-1]][: len(longest)]]
    engine, reason = _compare(model, hardware, probe)
    if engine != "plain" and hardware.precision != "float32":
        # A small leak between passages hides in bfloat16's rounding, but not in a float32 twin.
        try:
            small = [[3 + token % (VOCABULARY - 3) for token in passage] for passage in probe]
            on_twin, why = _compare(tiny_twin(model.config), CPU, small)
        except InputError:
            on_twin, why = "plain", "no such twin can be built"
        if on_twin == "plain":
            engine, reason = "plain", f"it needs a check on a tiny float32 twin, and {why}"
    print(f"Training engine: {engine}, as {reason.splitlines()[0]}.", file=sys.stderr)
    return engine


def _compare(
    model: PreTrainedModel, hardware: Hardware, probe: Sequence[Passage]
) -> tuple[Engine, str]:
    sample = pack(probe, count_targets(probe)).to(model.device)
    plain = PlainModel(model, hardware)
    _require_causal(plain, probe[1])
    loss, gradients = _loss_and_gradients(plain, sample)
    plain.release()
    packed = PackedModel(model, hardware)
    try:
        # With gradients on, as a mixture of experts picks its kernels by that.
        short = pack([probe[0][:3]], 1).to(model.device)
        with _HostReads() as reads:
            packed(short)
        packed_loss, packed_gradients = _loss_and_gradients(packed, sample)
        loss_error = abs(packed_loss / loss - 1)
        error = ((packed_gradients - gradients).norm() / gradients.norm()).item()
        reason = f"packing moves the loss by {loss_error:.1e} and the gradients by {error:.1e}"
        agrees = loss_error < LOSS_TOLERANCE[hardware.precision]
        agrees &= error < GRADIENT_TOLERANCE[hardware.precision]
    except torch.OutOfMemoryError:
        raise
    except Exception as failure:  # a model may object to packing in any way
        reason, agrees = f"it cannot be packed ({type(failure).__name__}: {failure})", False
    finally:
        packed.release()
        model.zero_grad()
    return "plain" if not agrees else "packed, no graphs" if reads.found else "packed", reason


@torch.no_grad()
def _require_causal(plain: PlainModel, passage: Passage) -> None:
    """Two rows that differ only in their last token must predict the others alike."""
    start = list(passage[:3])
    rows = [[*start, last] for last in (start[0], start[0] - 1 if start[0] else 1)]
    with mixed_precision(plain.model, plain.hardware):
        tokens = torch.tensor(rows, device=plain.model.device)
        logits = plain.model(input_ids=tokens, use_cache=False).logits[:, :-1].float()
    tolerance = CAUSAL_TOLERANCE[plain.hardware.precision]
    require_causal(plain.model, logits.log_softmax(-1).cpu().numpy(), tolerance)


def _loss_and_gradients(model: nn.Module, sample: Pack) -> tuple[float, torch.Tensor]:
    model.zero_grad()
    loss = model(sample)
    loss.backward()
    parts = [
        weight.grad.to_dense().flatten()[:: weight.numel() // SAMPLED | 1].float().cpu().clone()
        for weight in model.parameters()
        if weight.grad is not None
    ]
    return loss.item(), torch.cat(parts)


class _HostReads(TorchDispatchMode, TorchFunctionMode):
    """Notices Python reading a tensor's values, as routers do. A CUDA graph cannot hold that."""

    found = False

    def __enter__(self) -> "_HostReads":
        TorchFunctionMode.__enter__(self)
        return TorchDispatchMode.__enter__(self)

    def __exit__(self, *error: Any) -> None:
        TorchDispatchMode.__exit__(self, *error)
        TorchFunctionMode.__exit__(self, *error)

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        tags = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
        reading = bool(tags & set(op.tags))
        if op is torch.ops.aten.index.Tensor:
            reading = any(index is not None and index.dtype == torch.bool for index in args[1])
        self.found |= reading or "grouped_mm" in str(op)
        return op(*args, **(kwargs or {}))

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        """These reads take no kernel on a CPU."""
        self.found |= getattr(func, "__name__", "") in ("tolist", "cpu", "numpy")
        return func(*args, **(kwargs or {}))
