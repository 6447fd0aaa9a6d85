"""What the head process fixes for its jobs, so that none of them reads the configuration."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from probcoupling.atomic import write_json
from probcoupling.hashing import digest

if TYPE_CHECKING:
    from snakemake.workflow import Workflow

VARIABLE = "PROBCOUPLING_LAUNCH"


@dataclass(frozen=True, kw_only=True)
class Launch:
    folder: str
    """The study's results folder."""
    settings: dict[str, Any]
    """All settings, with every layer applied."""
    specs: dict[str, str]
    """Each job's spec file, by the job's first output."""
    requests: dict[str, dict[str, Any]]
    """Each job's threads, GPUs and memory, likewise."""
    local_gpus: list[str]
    """The GPUs that jobs on this machine share; empty on a cluster, where Slurm assigns them."""
    forced: list[str] = field(default_factory=list)
    """The outputs that are to be computed again even if the store has them."""
    notes: str = ""
    """The folder of this command's `Notes`."""


def forced_outputs(workflow: "Workflow") -> list[str]:
    """The outputs that the user named in `--forcerun`, `--force` or `--forceall`.

    Snakemake's own list will not do: it also holds interrupted jobs, whose work may be stored.
    """
    asked = workflow.dag_settings
    names = {*asked.forcerun, *(asked.targets if asked.forcetargets else ())}
    paths = {Path(name).resolve() for name in names}
    return sorted(
        str(output)
        for job in workflow.dag.jobs
        for output in job.output
        if asked.forceall or job.rule.name in names or Path(output).resolve() in paths
    )


def announce(launch: Launch) -> None:
    """Make `launch` the one that every job started from this process will see."""
    path = Path(launch.folder, "specs", "launches", f"{digest(asdict(launch))}.json")
    write_json(path, asdict(launch))
    os.environ[VARIABLE] = str(path)


def current_launch() -> Launch:
    return Launch(**json.loads(Path(os.environ[VARIABLE]).read_bytes()))
