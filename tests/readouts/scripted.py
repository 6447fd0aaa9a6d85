"""A model whose replies to a confidence request are listed, so that the right reading is known."""

from collections import Counter, defaultdict

import numpy as np
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import PretrainedConfig, PreTrainedTokenizerFast

from probcoupling.readouts import protocol
from probcoupling.readouts.logits import LogitScorer
from probcoupling.readouts.settings import Readout
from tests.readouts import examples

WORDS = [" A", " %", " in", " out", " of", " percent", " because", " likely", " not", " un", "hood"]
VOCABULARIES = {
    "single digits": (WORDS, True),
    "long numbers": ([*WORDS, "10", "100", "85", "05", "00"], True),
    "space and digit": ([*WORDS, " 0", " 1", " 10", " 100", "85"], True),
}


def fitted_tokenizer(words, split):
    bpe = Tokenizer(models.BPE())
    bytewise = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=split)
    bpe.pre_tokenizer, bpe.decoder = bytewise, decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    bpe.train_from_iterator(words, trainers.BpeTrainer(initial_alphabet=alphabet))
    return PreTrainedTokenizerFast(tokenizer_object=bpe)


class ScriptedPasses:
    """After the last colon it writes one of `replies` and a line break, with its probability."""

    def __init__(self, tokenizer, replies):
        self._colon, self._next = tokenizer.convert_tokens_to_ids(":"), defaultdict(Counter)
        for reply, p in replies.items():
            ids = tuple(tokenizer(f"{reply}\n")["input_ids"])
            for at, token in enumerate(ids):
                self._next[ids[:at]][token] += p

    def predict(self, lookups, watched):
        return [
            np.array([self._row(lookup.tokens[: at + 1].tolist(), [*watched, following])
                      for at, following in zip(lookup.positions, lookup.following, strict=True)])
            for lookup in lookups
        ]  # fmt: skip

    def _row(self, tokens, wanted):
        counts = self._next[tuple(tokens[len(tokens) - tokens[::-1].index(self._colon) :])]
        return np.log([max(counts[token] / (counts.total() or 1), 1e-300) for token in wanted])


def scripted_row(vocabulary, replies, readout=None):
    """What the exact scorer reads from such a model."""
    tokenizer, readout = fitted_tokenizer(*vocabulary), readout or Readout()
    (probes,) = protocol.probes_by_item(examples.probes(1), readout)
    query = protocol.foreseen_queries(probes, readout)[-1]
    scorer = LogitScorer(tokenizer, PretrainedConfig(), chat=False, readout=readout)
    return scorer.score(ScriptedPasses(tokenizer, replies), [query])[0]
