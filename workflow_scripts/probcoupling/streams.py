"""Random streams keyed by name, so that adding a model, seed or entity moves no other draw."""

import hashlib
import json

import numpy as np


def stream_seed(*names: str | int) -> int:
    """A 63-bit seed that depends on `names` alone, e.g. (seed, dataset, item, purpose)."""
    digest = hashlib.sha256(json.dumps([str(name) for name in names]).encode()).digest()
    return int.from_bytes(digest[:8], "big") >> 1


def stream(*names: str | int) -> np.random.Generator:
    return np.random.default_rng(stream_seed(*names))
