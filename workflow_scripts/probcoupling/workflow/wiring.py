"""What the rules ask about their jobs.

Snakemake parses the rules again inside each cluster job. There `Queued` answers, from what the
head process fixed at its start, so that an edit to the settings cannot reach a waiting job.
"""

import os
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from probcoupling.errors import InputError
from probcoupling.settings.loading import load_settings
from probcoupling.workflow.launch import Launch, announce, current_launch
from probcoupling.workflow.layout import Layout
from probcoupling.workflow.machines import (
    Machine,
    Request,
    cluster_request,
    local_request,
    this_machine,
)
from probcoupling.workflow.store.entries import Store
from probcoupling.workflow.store.fingerprint import PACKAGE
from probcoupling.workflow.store.specs import place_spec, remove_other_specs
from probcoupling.workflow.study import Study

if TYPE_CHECKING:
    from snakemake.workflow import Workflow

RESOURCES = {
    "mem_mb": "mem_mb",
    "checkpoint_gb": "checkpoint_gb",
    "runtime": "minutes",
    "slurm_partition": "partition",
    "slurm_account": "account",
    "gres": "gres",
    "gpu_slots": "gpus",
    "cpus_per_task": "threads",
}
"""Snakemake's name for each field of a `Request`. With `gpu`, Slurm may start a job twice."""
ALLOCATOR = {
    "THP_MEM_ALLOC_ENABLE": "1",
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**40),
}
"""Jobs' tensors get huge pages and reuse freed memory, so each layer need not fault its own in.

Blocks of 32 MiB or more still go back to the system, as keeping them would raise a job's peak.
"""


def any_of(names: Iterable[str]) -> str:
    """A wildcard constraint that admits these names alone."""
    return "|".join(map(re.escape, sorted(names))) or "(?!)"


class Wiring(ABC):
    """The public methods take a rule's first output, wildcards and all, and give a directive."""

    layout: Layout
    question_sets: str = any_of([])
    hosted_models: str = any_of([])

    @abstractmethod
    def _inputs(self, output: str) -> dict[str, Any]: ...

    @abstractmethod
    def _request(self, output: str, attempt: int) -> Request: ...

    def inputs(self, pattern: str) -> Callable[..., dict[str, Any]]:
        return lambda wildcards: self._inputs(pattern.format_map(wildcards))

    def threads(self, pattern: str) -> Callable[..., int]:
        return lambda wildcards: self._request(pattern.format_map(wildcards), 1).threads

    def resources(self, pattern: str) -> dict[str, Callable[..., Any]]:
        def getter(field: str) -> Callable[..., Any]:
            return lambda wildcards, attempt: getattr(
                self._request(pattern.format_map(wildcards), attempt), field
            )

        return {name: getter(field) for name, field in RESOURCES.items()}


class Queued(Wiring):
    def __init__(self) -> None:
        self.launch = current_launch()
        self.layout = Layout(self.launch.folder)

    def _inputs(self, output: str) -> dict[str, Any]:
        return {"spec": self.launch.specs[output]}

    def _request(self, output: str, attempt: int) -> Request:
        return Request(**self.launch.requests[output])


class Head(Wiring):
    def __init__(self, workflow: "Workflow", command_line: Mapping[str, Any]) -> None:
        self.workflow = workflow
        self.study = study = Study(load_settings(command_line))
        self.layout = study.layout
        self.question_sets = any_of(d.name for d in study.datasets.values() if not d.fictional)
        self.hosted_models = any_of(s for s, m in study.settings.registry.items() if m.endpoint)
        self.specs: dict[str, Path] = {}
        self.requests: dict[tuple[str, int], Request] = {}

    @cached_property
    def machine(self) -> Machine | None:
        """None on a cluster. The executor is known only once the rules have been parsed."""
        if self.workflow.non_local_exec:
            self._limit(checkpoint_gb=self.study.settings.cluster.checkpoint_gb)
            return None
        machine = this_machine(self.workflow.global_resources["_cores"].value or 1)
        self._limit(mem_mb=int(1024 * machine.memory_gb), gpu_slots=len(machine.gpus))
        return machine

    def _limit(self, **limits: int) -> None:
        for name, limit in limits.items():
            if name not in self.workflow.global_resources:
                self.workflow.register_resource(name, limit)

    def _inputs(self, output: str) -> dict[str, Any]:
        from snakemake.exceptions import WorkflowError

        if output not in self.study.jobs:
            raise WorkflowError(f"Study {self.study.settings.study} has no job for {output}.")
        job = self.study.jobs[output]
        if output not in self.specs:
            self._limit(servers=1)
            self._request(output, 1)
            self.specs[output] = place_spec(Path(self.layout.specs(output)), self.study.order(job))
        return {"spec": str(self.specs[output]), "made": list(job.inputs.values())}

    def _request(self, output: str, attempt: int) -> Request:
        if (output, attempt) not in self.requests:
            cost = self.study.jobs[output].cost
            self.requests[output, attempt] = (
                local_request(cost, self.machine)
                if self.machine
                else cluster_request(
                    cost, self.study.settings.cluster, attempt, self.study.settings.device
                )
            )
        return self.requests[output, attempt]

    def start(self) -> None:
        """Fix what this run's jobs will see. A dry run never gets here, and so disturbs none."""
        settings = self.study.settings
        Store(Path(settings.store)).register(Path(self.layout.root))
        for path in self.specs.values():
            remove_other_specs(path)
        announce(
            Launch(
                folder=self.layout.root,
                settings=settings.model_dump(mode="json"),
                specs={output: str(path) for output, path in self.specs.items()},
                requests={output: asdict(self._request(output, 1)) for output in self.specs},
                local_gpus=list(self.machine.gpus) if self.machine else [],
            )
        )
        os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        os.environ["PROBCOUPLING_CODE"] = str(PACKAGE.parent)
        for name, value in ALLOCATOR.items():
            os.environ.setdefault(name, value)


def wire(workflow: "Workflow", command_line: Mapping[str, Any]) -> Wiring:
    """Plan the study, or stop with a message, before any job starts."""
    if not workflow.is_main_process:
        return Queued()
    try:
        return Head(workflow, command_line)
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr, flush=True)
        os._exit(2)  # Snakemake would wrap any exception in a traceback of the rules
