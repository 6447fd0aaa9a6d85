"""`snakemake check`: find what would fail later, before anything queues."""

import os
import shutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from huggingface_hub import constants

from probcoupling.endpoint.preflight import check_endpoint
from probcoupling.errors import InputError, require
from probcoupling.models.describing import describe, on_disk
from probcoupling.models.lock import RANDOM
from probcoupling.settings.cluster import Cluster
from probcoupling.settings.study import Site
from probcoupling.workflow.job import Job
from probcoupling.workflow.machines import (
    Allocation,
    cluster_has_bfloat16,
    fits,
    gpus_needed,
    require_device,
    this_machine,
)
from probcoupling.workflow.slurm_limits import FULL_QUEUE, ON_SLURM, Slurm, sbatch_flags
from probcoupling.workflow.store.status import FREE, statuses
from probcoupling.workflow.study import Study


def is_download(model_id: str, revision: str) -> bool:
    return not (model_id.startswith(RANDOM) or on_disk(model_id, revision))


def check_model(fetch: Job, store: Path) -> None:
    """A model on disk gets all of the checks of its fetch. Of another, the hub is asked."""
    model_id, revision = fetch.settings["model_id"], fetch.settings["revision"]
    if is_download(model_id, revision):
        describe(model_id, revision, fetch.settings.get("tokenizer"))
    else:
        from probcoupling.models.fetching import fetch_model  # imports torch

        fetch_model(**fetch.settings, store=store)


def check_disk(needs: dict[Path, float]) -> None:
    """`needs` is GB by folder. Folders on one file system add up."""
    by_device: dict[int, list[tuple[Path, float]]] = {}
    for folder, gb in needs.items():
        existing = next(p for p in (folder.absolute(), *folder.absolute().parents) if p.exists())
        by_device.setdefault(existing.stat().st_dev, []).append((existing, gb))
    for shares in by_device.values():
        folder, needed = shares[0][0], sum(gb for _, gb in shares)
        free = shutil.disk_usage(folder).free / 1e9
        require(free > needed, f"{folder} has {free:,.1f} GB free; about {needed:,.1f} are needed.")


def check_fit(jobs: list[Job], gpus: int, memory_gb: float, bfloat16: bool) -> None:
    """Name the models and methods that are too large for `gpus` GPUs of `memory_gb` each."""
    too_large = [
        job
        for job in jobs
        if job.cost.work
        and not fits(
            job.cost, gpus_needed(job.cost, memory_gb, bfloat16, gpus), memory_gb, bfloat16
        )
    ]
    names = sorted({f"{job.model or 'GPT-2'} ({job.cost.work})" for job in too_large})
    require(
        not too_large,
        f"{len(too_large)} jobs need more than {gpus} x {memory_gb:.0f} GB of GPU memory in "
        f"{'bfloat16' if bfloat16 else 'float32'}: {', '.join(names)}. Use larger GPUs, or leave "
        "these out with `models` or `fft_size_limit`. docs/cluster.md says how memory is planned.",
    )


def check_machine(site: Site, jobs: list[Job]) -> None:
    machine = this_machine(site, cores=1)
    require_device(site, machine)
    if machine.gpus:
        check_fit(jobs, len(machine.gpus), min(machine.gpus.values()), machine.bfloat16)


def check_slurm(site: Site, jobs: list[Job]) -> None:
    """Ask Slurm about every size of job, with the longest time limit that a job of that size has.

    First attempts are enough, as a retry asks for more only where Slurm would give it.
    """
    slurm = Slurm(site)
    by_size: dict[Allocation, list[tuple[Allocation, Job]]] = {}
    for job in jobs:
        allocation = slurm.allocation(job.cost)
        size = replace(allocation, minutes=None, checkpoint_gb=0)
        by_size.setdefault(size, []).append((allocation, job))
    refused = []
    for alike in by_size.values():
        allocation, job = max(alike, key=lambda pair: pair[0].minutes or 0)
        if reason := slurm.obstacle(allocation):
            require(
                not FULL_QUEUE.search(reason),
                f"The queue is full, so Slurm cannot be asked now; a run would wait. {reason}",
            )
            refused.append(f"{job.output} ({' '.join(sbatch_flags(allocation))}): {reason}")
    require(
        not refused,
        "\n        ".join(
            [
                "Slurm would not start these jobs or their like. See `cluster` in config.yaml.",
                *refused,
            ]
        ),
    )


def checks(study: Study, todo: list[Job]) -> Iterator[tuple[str, Callable[[], None]]]:
    settings = study.settings
    models_gb = 0.0
    for job in todo:
        if job.step == "fetch" and not (model_id := job.settings["model_id"]).startswith(RANDOM):
            models_gb += job.cost.disk_gb * is_download(model_id, job.settings["revision"])
            yield f"model {model_id}", partial(check_model, job, Path(settings.store))
    for endpoint in dict.fromkeys(j.settings["endpoint"] for j in todo if "endpoint" in j.settings):
        yield f"server for '{endpoint.model}'", partial(check_endpoint, endpoint)
    if any(job.step == "entities" for job in todo):
        yield "name check", settings.names.require_contact
    cluster = settings.cluster
    on_cluster = os.environ.get(ON_SLURM) or (cluster != Cluster() and shutil.which("sbatch"))
    checkpoints = [0.1, *(job.cost.checkpoint_gb for job in todo)]
    at_once = min(sum(checkpoints), cluster.checkpoint_gb) if on_cluster else 0
    needs = {
        Path(settings.store): max(at_once, *checkpoints)
        + sum(job.cost.disk_gb for job in todo if job.step != "fetch"),
        Path(study.layout.root): 0.1,
        Path(constants.HF_HUB_CACHE): models_gb,
    }
    yield "disk", partial(check_disk, needs)

    queued = [job for job in todo if job.cost.work or job.step == "summary"]
    if on_cluster:
        if settings.device != "cpu":
            gpus = cluster.gpus_per_node, cluster.gpu_memory_gb, cluster_has_bfloat16(settings)
            yield "GPU memory", partial(check_fit, queued, *gpus)
        yield "Slurm", partial(check_slurm, settings, queued)
    elif settings.device != "cpu":
        yield "device", partial(check_machine, settings, queued)


def run(study: Study) -> None:
    status = statuses(study)
    failures = 0
    for name, check in checks(study, [j for o, j in study.jobs.items() if status[o] not in FREE]):
        try:
            check()
            print(f"ok      {name}", flush=True)
        except InputError as error:
            failures += 1
            print(f"FAILED  {name}: {error}", flush=True)
    require(not failures, f"{failures} checks failed.")
