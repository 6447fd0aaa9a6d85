"""A job's spec file and its receipt.

The head process writes an order: the spec, which says what to compute and holds no path, and the
paths to do it with. The job leaves a receipt beside its outputs, naming the spec that made them.
"""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from probcoupling.atomic import write_json
from probcoupling.workflow.store.fingerprint import content_digest, digest

STORED_STEPS = frozenset(
    {
        *("train_lora", "train_full", "train_and_read", "scratch"),
        *("read_untouched", "read_icl", "read_trained", "sample_local"),
    }
)
"""Steps whose results go into the store. Requests to a server are stored one by one instead."""


@dataclass(frozen=True, kw_only=True)
class Order:
    spec: Mapping[str, Any]
    """`step`, `settings`, and the hashes `code`, `resources`, `files` and `stamp`."""
    inputs: Mapping[str, str]
    """Outputs of other jobs, by role."""
    files: Mapping[str, str]
    """Files that no job makes, by role."""
    output: str
    """The job's first output, which names the job."""

    @property
    def spec_hash(self) -> str:
        return digest(self.spec)

    @property
    def stored(self) -> bool:
        return self.spec["step"] in STORED_STEPS

    def inputs_digest(self) -> str:
        return digest({role: content_digest(Path(path)) for role, path in self.inputs.items()})

    def store_key(self, inputs_digest: str) -> str | None:
        """`<step>/<work>/<code>`, where work covers the settings and the inputs' contents."""
        work = digest({**self.spec, "code": None, "inputs": inputs_digest})
        return f"{self.spec['step']}/{work}/{self.spec['code']}" if self.stored else None


def read_order(path: Path) -> Order:
    return Order(**json.loads(path.read_bytes())["order"])


@dataclass(frozen=True)
class Receipt:
    spec: Mapping[str, Any]
    inputs_digest: str
    store_key: str | None


RECEIPTS = ".*.receipt"


def _receipt_path(output: str) -> Path:
    return Path(output).with_name(RECEIPTS.replace("*", Path(output).name))


def write_receipt(order: Order, inputs_digest: str) -> None:
    receipt = Receipt(order.spec, inputs_digest, order.store_key(inputs_digest))
    write_json(_receipt_path(order.output), asdict(receipt))


def read_receipt(path: Path) -> Receipt:
    return Receipt(**json.loads(path.read_bytes()))


def last_receipt(order: Order) -> Receipt | None:
    """The receipt of whichever job last made this order's outputs."""
    path = _receipt_path(order.output)
    return read_receipt(path) if path.exists() else None


def is_fulfilled(order: Order) -> bool:
    """Whether this spec made the outputs, and any weights that it linked to are still there."""
    receipt = last_receipt(order)
    weights = Path(order.output).with_name("weights")
    lost = order.spec["step"] in ("train_lora", "train_full") and not weights.exists()
    return receipt is not None and receipt.spec == order.spec and not lost
