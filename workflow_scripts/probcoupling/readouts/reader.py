"""Read a model on any number of probes, in chunks of items whose memory is bounded."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from transformers import PreTrainedModel

from probcoupling.errors import require
from probcoupling.models.widening import precision_of
from probcoupling.readouts.prompts import select_probes
from probcoupling.readouts.questioning import Probe, Questioner
from probcoupling.readouts.readout_file import SCHEMA
from probcoupling.readouts.scorer import Limits, limits_for
from probcoupling.readouts.settings import Readout
from probcoupling.readouts.tree_model import readable, tree_mode

_BYTES_PER_TOKEN = 4
_TOKENS_PER_CHOICE = 20
_TOKENS_PER_CONFIDENCE = 45


class Reader:
    """A model, with or without a PEFT adapter, and the way in which it is asked."""

    def __init__(
        self,
        model: PreTrainedModel,
        tokenizer: Any,
        *,
        chat: bool,
        readout: Readout,
        limits: Limits | None = None,
    ) -> None:
        self._model = readable(model)
        self._readout = readout
        self._on_gpu = self._model.device.type == "cuda"
        self._limits = limits or limits_for(self._model)
        self._questioner = Questioner(self._model, tokenizer, chat=chat, readout=readout)

    def chunks(self, probes: pd.DataFrame, shown: pd.DataFrame | None = None) -> list[list[Probe]]:
        """The probes that are asked, with what was `shown` of their items, cut between items.

        `shown` has one row per item and any of `context`, `redrawn` (the context of the
        independent draw), `realised` and `pi`.
        """
        table = _with_shown(select_probes(probes, self._readout), shown)
        asked = list(table.itertuples())
        items = [list(rows) for _, rows in groupby(asked, lambda probe: probe.item)]
        self._questioner.check_text(asked)
        self._questioner.check_length(max(items, key=_longest_text))
        capacity = self._limits.memory_bytes // _bytes_per_token(self._model)
        chunks: list[list[Probe]] = []
        room = 0
        for item in items:
            size = self._estimate_tokens(item)
            if size > room:
                chunks.append([])
                room = capacity
            chunks[-1] += item
            room -= size
        return chunks

    def read(
        self, chunks: Sequence[list[Probe]], *, overlap: bool | None = None
    ) -> Iterator[pd.DataFrame]:
        """The prompt rows of each chunk in turn.

        With `overlap`, the default on a GPU, one chunk is tokenised while another is computed.
        """
        with tree_mode(self._model), ThreadPoolExecutor(2) as pool:
            if not (self._on_gpu if overlap is None else overlap):
                yield from map(self._ask, chunks)
                return
            running: deque[Future[pd.DataFrame]] = deque()
            for chunk in chunks:
                running.append(pool.submit(self._ask, chunk))
                if len(running) > 2:
                    yield running.popleft().result()
            yield from (future.result() for future in running)

    def _ask(self, chunk: list[Probe]) -> pd.DataFrame:
        return self._questioner.ask(chunk, self._limits).reindex(columns=SCHEMA.names)

    def _estimate_tokens(self, item: list[Probe]) -> int:
        """Roughly the tokens that an item adds to a tree, without the cost of tokenising it."""
        # The completion readout shows the context a second time, outside the chat template.
        text = item[0].context * (1 + self._readout.completion) + item[0].redrawn
        tokens = 0
        for probe in item:
            text += probe.question + 2 * (probe.option_a + probe.option_b)
            tokens += 2 * _TOKENS_PER_CHOICE
            if probe.wording == 0:
                requests = 2 * (2 if probe.relevant else 1) * self._readout.wordings
                tokens += requests * _TOKENS_PER_CONFIDENCE
        return tokens + len(text.encode()) // _BYTES_PER_TOKEN


def read_probes(
    model: PreTrainedModel,
    tokenizer: Any,
    probes: pd.DataFrame,
    *,
    chat: bool,
    readout: Readout | None = None,
    shown: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """The rows of `readouts.parquet` for `probes`, in memory. See `Reader.chunks` for `shown`."""
    reader = Reader(model, tokenizer, chat=chat, readout=readout or Readout())
    return pd.concat(reader.read(reader.chunks(probes, shown)), ignore_index=True)


def _with_shown(probes: pd.DataFrame, shown: pd.DataFrame | None) -> pd.DataFrame:
    """Every column that a `Probe` has, with the rows of an item next to each other."""
    require(len(probes), "There is nothing to ask: no probe is left under the readout settings.")
    table = probes.iloc[np.argsort(pd.factorize(probes["item"])[0], kind="stable")]
    if shown is not None:
        missing = table["item"][~table["item"].isin(shown["item"])].unique()
        require(
            not len(missing),
            f"No passages were shown for {len(missing)} of the items asked about, such as "
            f"{', '.join(missing[:3])}. Ask about fewer entities, or show passages for all.",
        )
        columns = shown.columns.intersection(["item", "context", "redrawn", "realised", "pi"])
        table = table.merge(shown[columns], on="item", how="left", validate="many_to_one")
    defaults: dict[str, Any] = {"context": "", "redrawn": "", "completion": None}
    defaults |= dict.fromkeys(["target", "q", "realised", "pi"], np.nan)
    return table.assign(**{name: value for name, value in defaults.items() if name not in table})


def _longest_text(item: list[Probe]) -> int:
    question = max(len(probe.question + probe.option_a + probe.option_b) for probe in item)
    return question + max(len(item[0].context), len(item[0].redrawn))


def _bytes_per_token(model: PreTrainedModel) -> int:
    """The size of one token's keys and values over all layers."""
    config = model.config
    heads = getattr(config, "num_key_value_heads", None) or config.num_attention_heads
    width = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    return 2 * config.num_hidden_layers * heads * width * precision_of(model).itemsize
