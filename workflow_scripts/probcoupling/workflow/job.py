"""One unit of work, and its order."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from probcoupling.workflow.cost import Cost
from probcoupling.workflow.store.fingerprint import step_fingerprint
from probcoupling.workflow.store.order import Order


@dataclass(frozen=True, kw_only=True)
class Job:
    step: str
    """A function in `probcoupling.steps`."""
    output: str
    """The first output of its rule."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """The keyword arguments of the step: all that it will know of the settings."""
    inputs: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, Path] = field(default_factory=dict)
    stamp: str = ""
    """Stands for an input too large to hash each time: when it changes, the job runs again."""
    experiment: str
    """The row of `plan.csv` that it counts under."""
    model: str = ""
    """The model that it fetches, trains or reads, by its name in the registry."""
    cost: Cost = field(default_factory=Cost)

    def order(self, file_digest: Callable[[Path], str]) -> Order:
        spec = {
            "step": self.step,
            "settings": to_jsonable_python(self.settings),
            "files": {role: file_digest(path) for role, path in self.files.items()},
            "stamp": self.stamp,
            **step_fingerprint(self.step),
        }
        files = {role: os.path.relpath(path) for role, path in self.files.items()}
        return Order(spec=spec, inputs=self.inputs, files=files, output=self.output)
