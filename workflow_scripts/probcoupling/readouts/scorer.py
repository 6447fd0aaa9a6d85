"""Next-token probabilities of many prompts, with every token that they share computed once."""

from collections.abc import Sequence
from dataclasses import dataclass
from threading import Lock

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedModel

from probcoupling.errors import require
from probcoupling.models.kernels import product, soft_cap
from probcoupling.readouts.token_tree import Growth, Ints, TokenTree
from probcoupling.readouts.tree_attention import Memory, TreeAttention, upload
from probcoupling.readouts.tree_model import read_nodes


@dataclass(frozen=True, kw_only=True)
class Limits:
    """The sizes that bound memory. They change results by rounding only."""

    memory_bytes: int
    """The keys and values that one scorer should hold."""
    pass_tokens: int
    """Tokens in one forward pass."""
    block: int
    """Tokens that attend together."""
    pass_pairs: int = 2**24
    """Tokens in one pass times the longest prompt, which is what attention needs room for."""
    logit_rows: int = 512
    """Positions whose logits exist at once."""


CPU_LIMITS = Limits(memory_bytes=2**29, pass_tokens=1024, block=64)
_launching = Lock()  # threads that take turns at every small operation slow each other down


def limits_for(model: PreTrainedModel) -> Limits:
    """From the size of the GPUs, not from what is free on them, so that results can be repeated."""
    if model.device.type != "cuda":
        return CPU_LIMITS
    devices = {weight.device for weight in model.parameters() if weight.is_cuda}
    total = sum(torch.cuda.get_device_properties(device).total_memory for device in devices)
    spare = total - sum(weight.nbytes for weight in model.parameters())
    memory_bytes = min(max(spare // 8, 2**27), 2**32)
    return Limits(
        memory_bytes=memory_bytes, pass_tokens=32768, pass_pairs=memory_bytes // 128, block=128
    )


@dataclass(frozen=True)
class Request:
    tokens: Ints
    positions: Sequence[int]
    """Ascending indices into `tokens`. The prediction that follows each of them is read."""


@dataclass(frozen=True)
class Scores:
    watched: np.ndarray
    """(position, watched token): its probability."""
    following: np.ndarray
    """(position): the log-probability of the request's own next token; NaN at its end."""


class Scorer:
    """Scores requests on a model in `tree_mode`. Later calls reuse the tokens of earlier ones."""

    def __init__(self, model: PreTrainedModel, watched: Ints, limits: Limits) -> None:
        self._model, self._watched, self._limits = model, watched, limits
        self._tree = TokenTree()
        self._memory: Memory = {}

    @torch.inference_mode()
    def score(self, requests: Sequence[Request]) -> list[Scores]:
        if not requests:
            return []
        growth = self._tree.add(
            [request.tokens[: request.positions[-1] + 1] for request in requests],
            [request.positions[0] for request in requests],
        )
        nodes, following = [], []
        for request, path in zip(requests, growth.paths, strict=True):
            for position in request.positions:
                nodes.append(path[position] - growth.start)
                at_end = position + 1 == len(request.tokens)
                following.append(-1 if at_end else request.tokens[position + 1])
        read, rows = np.unique(nodes, return_inverse=True)
        hidden = self._forward(growth, read)
        log_p = self._log_probabilities(hidden, rows, np.array(following))
        require(
            np.isfinite(np.exp(log_p)).all(),
            f"{self._model.name_or_path or 'The model'} gave probabilities that are not finite. "
            "Check its weights; if they were trained here, lower the learning rate.",
        )
        log_p[np.array(following) < 0, -1] = np.nan
        ends = np.cumsum([len(request.positions) for request in requests])
        return [Scores(np.exp(part[:, :-1]), part[:, -1]) for part in np.split(log_p, ends[:-1])]

    def _forward(self, growth: Growth, read: Ints) -> Tensor:
        """The final hidden states of the new nodes `read`, from passes of a bounded size."""
        limits, count = self._limits, len(growth.tokens)
        longest = max(map(len, growth.paths))
        most = max(min(limits.pass_tokens, limits.pass_pairs // longest), limits.block)
        blocks = -(-count // limits.block)
        passes = -(-blocks // (most // limits.block))
        size = -(-blocks // passes) * limits.block  # equal passes: a short last one would be slow
        hidden = []
        for start in range(0, count, size):
            span = slice(start, min(start + size, count))
            here = read[(read >= span.start) & (read < span.stop)] - start
            # A mixture-of-experts layer cannot take zero tokens.
            arrays = (
                growth.tokens[span],
                growth.depths[growth.start :][span],
                here if len(here) else np.zeros(1, np.int64),
            )
            tokens, depths, wanted = (upload(array, self._model.device) for array in arrays)
            attention = TreeAttention(growth, span, limits.block, self._memory)
            with _launching:
                hidden.append(
                    read_nodes(self._model, tokens, depths, attention, wanted)[: len(here)]
                )
        return torch.cat(hidden)

    def _log_probabilities(self, hidden: Tensor, rows: Ints, following: Ints) -> np.ndarray:
        """For each of `rows` of `hidden`: the watched tokens, then its `following` token."""
        weight = self._model.get_output_embeddings().weight
        softcap = getattr(self._model.config, "final_logit_softcapping", None)
        hidden = hidden.to(weight.device)[upload(rows, weight.device)]
        watched, own = upload(self._watched, weight.device), upload(following, weight.device)
        parts = []
        step = self._limits.logit_rows
        for states, tokens in zip(hidden.split(step), own.clamp(min=0).split(step), strict=True):
            log_p = soft_cap(_float32_product(states, weight), softcap).log_softmax(-1)
            parts.append(torch.cat([log_p[:, watched], log_p.gather(1, tokens[:, None])], 1))
        return torch.cat(parts).cpu().numpy().astype(np.float64)


def _float32_product(states: Tensor, weight: Tensor) -> Tensor:
    """Logits near 20 that were rounded to bfloat16 would be off by up to 6% in probability."""
    if weight.is_cuda and states.dtype != torch.float32:
        return torch.mm(states, weight.T, out_dtype=torch.float32)
    return product(states.float(), weight.T)
