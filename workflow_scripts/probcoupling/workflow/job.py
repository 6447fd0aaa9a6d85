"""One unit of work, and its spec."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from probcoupling.models.hardware import Precision
from probcoupling.workflow.cost import Cost
from probcoupling.workflow.store.fingerprint import (
    content_digest,
    library_versions,
    step_fingerprint,
)
from probcoupling.workflow.store.specs import Spec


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
    precision: Precision | None = None
    """The setting of that name, for a job that runs a pretrained model."""
    stamp: str = ""
    """Stands for an input too large to hash each time: when it changes, the job runs again."""
    experiment: str
    """The row of `plan.csv` that it counts under."""
    model: str = ""
    """The model that it fetches, trains or reads, by its name in the registry."""
    cost: Cost = field(default_factory=Cost)

    def spec(self, file_digest: Callable[[Path], str] = content_digest) -> Spec:
        return Spec(
            step=self.step,
            settings=to_jsonable_python(self.settings),
            precision=self.precision,
            file_digests={role: file_digest(path) for role, path in self.files.items()},
            stamp=self.stamp,
            code=step_fingerprint(self.step),
            libraries=library_versions(),
            inputs=dict(self.inputs),
            files={role: os.path.relpath(path) for role, path in self.files.items()},
            output=self.output,
        )
