"""Read a local model's logits on any number of probes, in chunks of items of bounded memory."""

import sys
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

import pandas as pd
from transformers import PreTrainedModel

from probcoupling.models.widening import precision_of
from probcoupling.readouts import protocol
from probcoupling.readouts.agreement import CACHED, TREE, WHOLE, choose_engine
from probcoupling.readouts.logits import LogitScorer, Passes
from probcoupling.readouts.plain import CachedPasses, WholePasses, inner_model
from probcoupling.readouts.protocol import Probe
from probcoupling.readouts.readout_file import SCHEMA, Output, read_resuming, write_run
from probcoupling.readouts.settings import Readout
from probcoupling.readouts.tree import TreeLimits, TreePasses, limits_for

_BYTES_PER_TOKEN = 4
_TOKENS_PER_CHOICE = 20
_TOKENS_PER_CONFIDENCE = 48
_PLAIN_CHUNK_TOKENS = 32768
"""Plain passes keep nothing for a whole chunk, so this bounds only what a killed job loses."""


class Reader:
    """A model, with or without a PEFT adapter, and the way in which it is asked."""

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        *,
        chat: bool,
        readout: Readout,
        limits: TreeLimits | None = None,
    ) -> None:
        self._model, self._inner, self._readout = model, inner_model(model), readout
        self._limits = limits or limits_for(self._inner)
        self._scorer = LogitScorer(tokenizer, model.config, chat=chat, readout=readout)
        self._prompter = self._scorer.prompter
        self.engine = WHOLE
        """How the model is run. `chunks` chooses it, as it can depend on the longest prompt."""
        self.reasons: list[str] = []
        """Why no faster engine is used."""

    def chunks(self, probes: pd.DataFrame, shown: pd.DataFrame | None = None) -> list[list[Probe]]:
        """The checked probes of `protocol.probes_by_item`, cut between items."""
        items = protocol.probes_by_item(probes, self._readout, shown)
        self._prompter.require_no_control_tokens(items, self._readout.texts)
        self._longest_prompt(max(items, key=_longest_text))
        self.engine, self.reasons = choose_engine(
            self._model,
            self._prompter.example(),
            [TREE, CACHED],
            lambda: max(map(self._longest_prompt, items)),
        )
        protocol.require_answers_on_scale(items, self.read, self._readout)
        capacity = _PLAIN_CHUNK_TOKENS
        if self.engine is TREE:
            capacity = self._limits.memory_bytes // _bytes_per_token(self._inner)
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

        With `overlap`, the default for a tree on a GPU, one chunk is tokenised while another is
        computed.
        """
        if overlap is None:
            overlap = self.engine is TREE and self._inner.device.type == "cuda"
        with self.engine.mode(self._model), ThreadPoolExecutor(2) as pool:
            if not overlap:
                yield from map(self._ask, chunks)
                return
            running: deque[Future[pd.DataFrame]] = deque()
            for chunk in chunks:
                running.append(pool.submit(self._ask, chunk))
                if len(running) > 2:
                    yield running.popleft().result()
            yield from (future.result() for future in running)

    def _ask(self, chunk: list[Probe]) -> pd.DataFrame:
        score = partial(self._scorer.score, self._new_passes())
        rows = protocol.ask(chunk, score, self._readout)
        return rows.reindex(columns=list(dict.fromkeys([*SCHEMA.names, *rows])))

    def _new_passes(self) -> Passes:
        if self.engine is TREE:
            return TreePasses(self._model, self._limits)
        return CachedPasses(self._model) if self.engine is CACHED else WholePasses(self._model)

    def _longest_prompt(self, item: list[Probe]) -> int:
        """In tokens. Raises if it is too long for the model."""
        _, lookups = self._scorer.lookups(protocol.foreseen_queries(item, self._readout))
        return max(len(lookup.tokens) for own in lookups for lookup in own)

    def _estimate_tokens(self, item: list[Probe]) -> int:
        """Roughly the tokens that an item adds to a tree, without the cost of tokenising it."""
        # The completion readout shows the context a second time, outside the chat template.
        text = item[0].context * (1 + self._readout.completion) + item[0].redrawn
        tokens = 0
        for probe in item:
            text += probe.question + 2 * (probe.option_a + probe.option_b)
            tokens += 2 * _TOKENS_PER_CHOICE
            if probe.wording == 0:
                requests = 2 * (2 if probe.relevant else 1) * self._readout.requests
                tokens += requests * (_TOKENS_PER_CONFIDENCE + self._scorer.scale_tokens)
        return tokens + len(text.encode()) // _BYTES_PER_TOKEN


def read_probes(
    model: Any,
    tokenizer: Any,
    probes: pd.DataFrame,
    *,
    chat: bool,
    readout: Readout | None = None,
    shown: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """The rows of `readouts.parquet` for `probes`, in memory. `attrs["engine"]` says what ran.

    `shown` has one row per item and any of `context`, `redrawn`, `realised` and `pi`.
    """
    reader = Reader(model, tokenizer, chat=chat, readout=readout or Readout())
    rows = pd.concat(reader.read(reader.chunks(probes, shown)), ignore_index=True)
    rows.attrs["engine"] = reader.engine.name
    return rows


def write_exact(
    reader: Reader, probes: pd.DataFrame, shown: pd.DataFrame | None, output: Output
) -> None:
    """Read `probes` into the file of `output`. A job that was killed goes on where it was."""
    chunks = reader.chunks(probes, shown)
    print(f"Readout engine: {reader.engine.name}.", *reader.reasons, sep="\n", file=sys.stderr)
    files = read_resuming(reader.read, chunks, output, reader.engine.name)
    write_run(map(pd.read_parquet, files), output, reader.engine.name)


def _longest_text(item: list[Probe]) -> int:
    question = max(len(probe.question + probe.option_a + probe.option_b) for probe in item)
    return question + max(len(item[0].context), len(item[0].redrawn))


def _bytes_per_token(model: PreTrainedModel) -> int:
    """The size of one token's keys and values over all layers, if all are like the usual one."""
    config = model.config.get_text_config()
    sizes = config.to_dict()
    heads = sizes.get("num_key_value_heads") or config.num_attention_heads
    width = sizes.get("head_dim") or config.hidden_size // config.num_attention_heads
    return 2 * config.num_hidden_layers * heads * width * precision_of(model).itemsize
