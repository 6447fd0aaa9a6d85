"""What a step is handed besides its settings."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from probcoupling.models.hardware import Hardware

T = TypeVar("T")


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
    loaded: dict[Any, Any] = field(default_factory=dict)
    """What the jobs of its bundle have loaded so far."""

    def once(self, load: Callable[..., T], *arguments: Hashable) -> T:
        """`load(*arguments)`, shared with the other jobs of the bundle. It must not be changed."""
        if (load, arguments) not in self.loaded:
            self.loaded[load, arguments] = load(*arguments)
        return self.loaded[load, arguments]
