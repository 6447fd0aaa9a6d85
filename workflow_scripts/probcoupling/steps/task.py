"""What a step is handed besides its settings."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from probcoupling.models.hardware import Hardware


@dataclass(frozen=True, kw_only=True)
class Task:
    inputs: Mapping[str, Path]
    """Input files by role."""
    out: Path
    """An empty folder. What the step writes here is published once the step has succeeded."""
    store: Path
    """The store that all studies share."""
    checkpoints: Path
    """Survives a failure and goes on success. Only this spec with these inputs ever sees it."""
    threads: int
    hardware: Hardware
    spec: Mapping[str, Any]
    """The job's settings, its libraries' versions and the hash of its code, for the record."""
    spec_hash: str
