"""What the rules ask about their jobs: the spec, the resources, and inputs that vary by study.

Snakemake parses the rules again inside each cluster job. There `Queued` answers, from what the
head process fixed at its start, so that an edit to the settings cannot reach a waiting job.
"""

import os
import re
import shutil
import sys
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from probcoupling.errors import InputError
from probcoupling.settings.loading import load_settings
from probcoupling.workflow.bundles import Bundle, Dispatcher, plan_bundles, total_cost
from probcoupling.workflow.cost import Cost
from probcoupling.workflow.executor import install_executor
from probcoupling.workflow.job import Job
from probcoupling.workflow.launch import Launch, announce, current_launch, forced_outputs
from probcoupling.workflow.layout import Layout
from probcoupling.workflow.machines import (
    Allocation,
    Machine,
    local_allocation,
    require_device,
    this_machine,
)
from probcoupling.workflow.notes import Notes
from probcoupling.workflow.progress import Planned, plan_job
from probcoupling.workflow.slurm_limits import ON_SLURM, Slurm
from probcoupling.workflow.store.fingerprint import PACKAGE
from probcoupling.workflow.store.status import Specs
from probcoupling.workflow.study import Study
from probcoupling.workflow.terminal import Terminal, wants_detail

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
"""Snakemake's name for each field of an `Allocation`. With `gpu`, Slurm may start a job twice."""
ALLOCATOR = {
    "THP_MEM_ALLOC_ENABLE": "1",
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**40),
}
"""Jobs' tensors get huge pages and reuse freed memory, so each layer need not fault its own in.

Blocks of 32 MiB or more still go back to the system, as keeping them would raise a job's peak.
"""
FEW_CORES = 4
"""With more, figures are done sooner side by side, though each then loads its libraries."""
ECHO = "PROBCOUPLING_ECHO"
"""The variable that says where a job's output goes besides its log: stream 1, or /dev/null."""


def any_of(names: Iterable[str]) -> str:
    """A wildcard constraint that admits these names alone."""
    return "|".join(map(re.escape, sorted(names))) or "(?!)"


def _paths_like(pattern: str) -> re.Pattern[str]:
    """Each `{wildcard}` stands for one part of a path."""
    return re.compile("[^/]+".join(map(re.escape, re.split(r"\{\w+\}", pattern))))


class Wiring(ABC):
    """A rule names its jobs by its first output, wildcards and all."""

    layout: Layout
    figures: Sequence[str] = ()
    tables: Sequence[str] = ()
    """Those of pretrained models' runs that have a job of their own, unlike the summary's."""
    other_rules: Sequence[str] = ()
    """What the names of tables under the other confidence rule end in, if the study makes them."""
    question_sets: Sequence[str] = ()
    hosted_models: Sequence[str] = ()

    @abstractmethod
    def _spec(self, output: str) -> str: ...

    @abstractmethod
    def _inputs(self, output: str) -> Iterable[str]: ...

    @abstractmethod
    def _allocation(self, output: str, attempt: int) -> Allocation: ...

    def spec(self, output: str) -> Callable[..., str]:
        """The file that holds the job's settings, and is renewed when they or its code change."""
        return lambda wildcards: self._spec(output.format_map(wildcards))

    def needed(self, pattern: str, *, by: str) -> Callable[..., list[str]]:
        """The files like `pattern` that the job reads in this study: none, one or many."""
        like = _paths_like(pattern).fullmatch
        return lambda wildcards: list(filter(like, self._inputs(by.format_map(wildcards))))

    def threads(self, output: str) -> Callable[..., int]:
        return lambda wildcards: self._allocation(output.format_map(wildcards), 1).threads

    def resources(self, output: str) -> dict[str, Callable[..., Any]]:
        def getter(field: str) -> Callable[..., Any]:
            return lambda wildcards, attempt: getattr(
                self._allocation(output.format_map(wildcards), attempt), field
            )

        return {name: getter(field) for name, field in RESOURCES.items()}


class Queued(Wiring):
    """The answers inside a cluster job."""

    def __init__(self) -> None:
        self.launch = current_launch()
        self.layout = Layout(self.launch.folder)
        os.environ[ECHO] = "1"  # for Slurm's log, of which each attempt has its own

    def _spec(self, output: str) -> str:
        return self.launch.specs[output]

    def _inputs(self, output: str) -> Iterable[str]:
        return ()  # the head has waited for them, and the step finds them through its spec

    def _allocation(self, output: str, attempt: int) -> Allocation:
        return Allocation(**self.launch.requests[output])


class Head(Wiring):
    """The answers in the process that the user started, which plans the study."""

    def __init__(self, workflow: "Workflow", command_line: Mapping[str, Any]) -> None:
        self.workflow = workflow
        self.study = study = Study(load_settings(command_line))
        self.layout = study.layout
        self.figures = study.figures
        self.tables = [Path(path).stem for path, job in study.jobs.items() if job.step == "table"]
        self.other_rules = [study.settings.analysis.other_suffix] * study.settings.both_rules
        self.question_sets = [d.name for d in study.datasets.values() if not d.fictional]
        self.hosted_models = [s for s, model in study.settings.registry.items() if model.endpoint]
        self.specs = Specs(study)
        self.allocations: dict[tuple[str, int], Allocation] = {}
        self.led_by: dict[str, Bundle] = {}
        """Once it is known which jobs must run: each with those after it in its bundle."""
        self.core_seconds = 0.0
        """Those of the jobs that must run."""
        self.notes = Notes(f".snakemake/notes/{uuid.uuid4().hex}")
        self.terminal = Terminal(workflow, study)

    @cached_property
    def host(self) -> Machine | Slurm:
        """What runs the jobs. The executor is known only once the rules have been parsed."""
        settings = self.study.settings
        self._limit(servers=1)
        if self.workflow.non_local_exec:
            self._limit(checkpoint_gb=settings.cluster.checkpoint_gb)
            if qos := self.workflow.executor_settings.qos:  # for `check` and the limits to see
                os.environ["SBATCH_QOS"] = qos
            return Slurm(settings, self.workflow.resource_settings.max_threads)
        machine = this_machine(settings, self.workflow.global_resources["_cores"].value or 1)
        self._limit(mem_mb=int(1024 * machine.memory_gb), gpu_slots=len(machine.gpus))
        return machine

    def _limit(self, **limits: int) -> None:
        for name, limit in limits.items():
            if name not in self.workflow.global_resources:
                self.workflow.register_resource(name, limit)

    def _job(self, output: str) -> Job:
        from snakemake.exceptions import WorkflowError

        if output not in self.study.jobs:
            raise WorkflowError(f"Study {self.study.settings.study} has no job for {output}.")
        return self.study.jobs[output]

    def _spec(self, output: str) -> str:
        self._allocation(output, 1)  # sets the limits on resources before any is evaluated
        with _stopping_on_bad_input():
            return str(self.specs.place(output))

    def _inputs(self, output: str) -> Iterable[str]:
        return self._job(output).inputs.values()

    def _allocation(self, output: str, attempt: int) -> Allocation:
        if (output, attempt) not in self.allocations:
            # A job may come to lead the rest of its bundle, but it is tried again alone.
            bundle = self.led_by.get(output) if attempt == 1 else None
            cost = total_cost(bundle or [self._job(output)])
            with _stopping_on_bad_input():
                self.allocations[output, attempt] = (
                    local_allocation(cost, self.host, self.core_seconds - cost.core_seconds)
                    if isinstance(self.host, Machine)
                    else self.host.allocation(cost, attempt)
                )
        return self.allocations[output, attempt]

    def _bundle(self, to_run: Collection[str]) -> list[Bundle]:
        host, jobs = self.host, self.study.jobs
        seconds = sum(jobs[output].cost.seconds for output in to_run if jobs[output].cost.work)

        def may_join(leader: Cost, bundle: Cost) -> bool:
            if isinstance(host, Slurm):
                return bool(bundle.work) and host.may_join(leader, bundle)
            if not bundle.work:
                return host.cores <= FEW_CORES
            return bundle.seconds * len(host.gpus) <= seconds  # or it would leave GPUs idle

        bundles = plan_bundles(self.study, to_run, may_join)
        self.led_by = {job.output: each[n:] for each in bundles for n, job in enumerate(each)}
        self.core_seconds = sum(jobs[output].cost.core_seconds for output in to_run)
        self.allocations.clear()
        return bundles

    def _plans(self, bundles: Iterable[Bundle], machine: Machine | None) -> dict[str, Planned]:
        slowdown = self.study.settings.cluster.slowdown
        return {
            job.output: plan_job(job, self._allocation(each[0].output, 1), machine, slowdown, n > 0)
            for each in bundles
            for n, job in enumerate(each)
        }

    def start(self) -> None:
        """Fix what this run's jobs will see. A dry run never gets here, and so disturbs none."""
        settings = self.study.settings
        machine = self.host if isinstance(self.host, Machine) else None
        files = {str(file) for job in self.workflow.dag.needrun_jobs() for file in job.output}
        to_run = dict.fromkeys(output for output in self.study.jobs if output in files)
        bundles = self._bundle(to_run)
        try:
            if machine and any(leader.cost.work for leader, *_ in bundles):
                require_device(settings, machine)
            self.specs.start()
        except InputError as error:
            sys.exit(f"Error: {error}")  # on its way out, Snakemake unlocks the folder
        placed = self.specs.placed
        announce(
            Launch(
                folder=self.layout.root,
                settings=settings.model_dump(mode="json"),
                specs={output: str(path) for output, path in placed.items()},
                requests={output: asdict(self._allocation(output, 1)) for output in placed},
                local_gpus=list(machine.gpus) if machine else [],
                forced=forced_outputs(self.workflow),
                notes=self.notes.folder,
            )
        )
        os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        os.environ["PROBCOUPLING_CODE"] = str(PACKAGE.parent)
        os.environ[ON_SLURM] = "" if machine else "1"
        os.environ[ECHO] = "1" if wants_detail(self.workflow) else os.devnull
        for name, value in ALLOCATOR.items():
            os.environ.setdefault(name, value)
        dispatcher = Dispatcher(self.workflow, bundles, self.notes)
        self.terminal.start(self._plans(bundles, machine), self.notes, dispatcher.under_way)

    def end(self, *, succeeded: bool) -> None:
        self.terminal.end(succeeded=succeeded)
        shutil.rmtree(self.notes.folder, ignore_errors=True)


@contextmanager
def _stopping_on_bad_input() -> Iterator[None]:
    """End with the message alone, where Snakemake would wrap it in a traceback of the rules."""
    try:
        yield
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr, flush=True)
        os._exit(2)


def wire(workflow: "Workflow", command_line: Mapping[str, Any]) -> Wiring:
    """Plan the study, or stop with a message, before any job starts."""
    if not workflow.is_main_process:
        return Queued()
    install_executor()
    with _stopping_on_bad_input():
        return Head(workflow, command_line)
