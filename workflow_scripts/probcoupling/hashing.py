"""The hash by which settings, requests and results are named."""

import hashlib
import json
from typing import Any


def digest(value: Any, length: int = 20) -> str:
    """The first `length` digits of a JSON value's SHA-256, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:length]
