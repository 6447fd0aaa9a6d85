"""`snakemake check`: find what would fail later, before anything queues."""

import shutil
import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from huggingface_hub import constants, get_hf_file_metadata, hf_hub_url, try_to_load_from_cache
from huggingface_hub.errors import GatedRepoError

from probcoupling.endpoint.preflight import check_endpoint
from probcoupling.errors import InputError, require
from probcoupling.settings.cluster import Cluster
from probcoupling.workflow.job import Job
from probcoupling.workflow.machines import cluster_request, gpus_needed
from probcoupling.workflow.store.status import FREE, statuses
from probcoupling.workflow.study import Study


def is_download(model_id: str, revision: str) -> bool:
    if model_id.startswith("random/") or Path(model_id).expanduser().is_dir():
        return False
    return not isinstance(try_to_load_from_cache(model_id, "config.json", revision=revision), str)


def check_model(model_id: str, revision: str) -> None:
    try:
        get_hf_file_metadata(hf_hub_url(model_id, "config.json", revision=revision))
    except GatedRepoError:
        raise InputError(
            f"{model_id} is gated. Accept its licence on its hub page, then run `hf auth login`."
        ) from None
    except Exception as error:  # the hub's errors and those of its HTTP client share no base
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"{model_id} is no folder, and the hub does not serve it: {cause}"
        ) from None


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


def check_slurm(cluster: Cluster, job: Job) -> None:
    """Ask Slurm whether it would accept this job."""
    gpus = gpus_needed(job.cost, cluster.gpu_memory_gb)
    require(
        gpus <= cluster.gpus_per_node,
        f"{job.output} needs {gpus} GPUs of {cluster.gpu_memory_gb:g} GB, but "
        f"cluster.gpus_per_node is {cluster.gpus_per_node}.",
    )
    request = cluster_request(job.cost, cluster, attempt=1)
    options = {
        "account": request.account,
        "partition": request.partition,
        "gres": request.gres,
        "mem": request.mem_mb,
        "time": request.minutes,
        "cpus-per-task": request.threads,
    }
    flags = [f"--{name}={value}" for name, value in options.items() if value]
    test = ["sbatch", "--test-only", *flags, "--wrap=true"]
    answer = subprocess.run(test, capture_output=True, text=True)
    require(
        answer.returncode == 0,
        f"Slurm refuses {' '.join(flags)}: {' '.join(answer.stderr.split())}. "
        "See `cluster` in config.yaml.",
    )


def checks(study: Study, todo: list[Job]) -> Iterator[tuple[str, Callable[[], None]]]:
    settings = study.settings
    models_gb = 0.0
    for job in todo:
        if job.step == "fetch":
            model = job.settings["model_id"], job.settings["revision"]
            if is_download(*model):
                models_gb += job.cost.disk_gb
                yield f"model {model[0]}", partial(check_model, *model)
    for endpoint in dict.fromkeys(j.settings["endpoint"] for j in todo if "endpoint" in j.settings):
        yield f"server for '{endpoint.model}'", partial(check_endpoint, endpoint)
    if any(job.step == "entities" for job in todo):
        yield "name check", settings.names.require_contact
    on_cluster = settings.cluster != Cluster() and shutil.which("sbatch")
    checkpoints = [0.1, *(job.cost.checkpoint_gb for job in todo)]
    at_once = min(sum(checkpoints), settings.cluster.checkpoint_gb) if on_cluster else 0
    needs = {
        Path(settings.store): max(at_once, *checkpoints)
        + sum(job.cost.disk_gb for job in todo if job.step != "fetch"),
        Path(study.layout.root): 0.1,
        Path(constants.HF_HUB_CACHE): models_gb,
    }
    yield "disk", partial(check_disk, needs)

    if on_cluster:
        queued = [job for job in todo if job.cost.gpu_memory_gb or job.step == "summary"]
        extremes = {
            "largest": lambda job: (job.cost.gpu_memory_gb, job.cost.memory_gb),
            "longest": lambda job: job.cost.seconds,
            "smallest": lambda job: -job.cost.gpu_memory_gb,
        }
        for name, key in extremes.items() if queued else ():
            yield f"Slurm, {name} job", partial(check_slurm, settings.cluster, max(queued, key=key))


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
