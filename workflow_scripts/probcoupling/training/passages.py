"""Training passages as tokens, and the batches of an epoch."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from transformers import PreTrainedTokenizerBase

from probcoupling.errors import require
from probcoupling.streams import stream

Passage = Sequence[int]


@dataclass(frozen=True, kw_only=True)
class Passages:
    train: Sequence[Passage]
    validation: Sequence[Passage]


def tokenize(texts: Sequence[str], tokenizer: PreTrainedTokenizerBase) -> list[Passage]:
    """Plain text, after the model's BOS if it has one, then EOS. Text makes no control tokens."""
    end = tokenizer.eos_token_id
    require(end is not None, "the model's tokenizer has no EOS token; set its eos_token")
    encoded = tokenizer(list(texts), split_special_tokens=True)["input_ids"]
    return [tokens if tokens[-1:] == [end] else [*tokens, end] for tokens in encoded]


def read_passages(path: Path, entities: int, tokenizer: PreTrainedTokenizerBase) -> Passages:
    """The passages of the first `entities` entities of a training set."""
    rows = pd.read_parquet(path, columns=["item", "split", "text"])
    items = rows["item"].unique()
    require(
        1 <= entities <= len(items),
        f"entities is {entities}, but {path} holds {len(items)}; choose from 1 to {len(items)}",
    )
    rows = rows[rows["item"].isin(items[:entities])]
    require(rows["text"].str.len().gt(0).all(), f"{path} holds an empty passage; remove it")

    def split(name: str) -> list[Passage]:
        texts = rows.loc[rows["split"] == name, "text"].tolist()
        require(texts, f"{path} has no {name} passages; generate more passages per entity")
        return tokenize(texts, tokenizer)

    return Passages(train=split("train"), validation=split("validation"))


def batches(passages: Sequence[Passage], size: int, seed: int, epoch: int) -> list[list[Passage]]:
    """An epoch's batches. They depend on the seed and the epoch alone; the last may be short."""
    order = stream(seed, "batches", epoch).permutation(len(passages)).tolist()
    return [[passages[i] for i in order[at : at + size]] for at in range(0, len(order), size)]
