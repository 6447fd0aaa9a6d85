"""From a job's cost to what it asks of this machine, or of Slurm."""

import math
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from probcoupling.errors import require
from probcoupling.models.hardware import cpu_has_bfloat16
from probcoupling.settings.study import Site
from probcoupling.workflow.cost import Cost
from probcoupling.workflow.gpus import have_bfloat16, visible_gpus

USABLE = 0.95
"""The share of a device's memory that a job can count on."""
THREADS_PER_GPU = 4
SMALL_MODEL_THREADS, LARGE_MODEL_THREADS = 4, 16
"""On a cluster, for a model that runs on CPUs."""
FLOAT32_SLOWDOWN = 8
"""An allowance for a GPU's float32 products, from its peak rates. It has not been measured."""
BFLOAT16_GPU_TYPE = re.compile(
    r"(?<![a-z0-9])(a|b|h|l|gb|gh)\d+|rtx.?a\d|[345]0[6-9]0|ampere|ada|hopper|blackwell", re.I
)
"""Names of NVIDIA's Ampere cards and later ones, such as `a100-sxm4-80gb` and `nvidia_l40s`."""
CGROUP_LIMITS = {"": "memory.max", "memory": "memory.limit_in_bytes"}
"""The file with the memory limit, by controller, in versions 2 and 1 of Linux's control groups."""
BRIEF_CORE_SECONDS = 20
"""With less to do, more threads gain nothing, and on a busy machine they wait for each other."""
FOLLOWERS_SECONDS = 3600
"""The most planned time that a bundle's followers add to a Slurm job."""


@dataclass(frozen=True, kw_only=True)
class Allocation:
    """What one attempt at a job asks for. The last five fields are for Slurm alone."""

    threads: int = 1
    gpus: int = 0
    mem_mb: int
    checkpoint_gb: int = 0
    minutes: int | None = None
    partition: str | None = None
    account: str | None = None
    gres: str | None = None


def fits(cost: Cost, gpus: int, memory_gb: float, bfloat16: bool) -> bool:
    """Whether the job can run on this many GPUs of `memory_gb` each."""
    return cost.gpu_gb(gpus, bfloat16) <= USABLE * memory_gb


def gpus_needed(cost: Cost, memory_gb: float, bfloat16: bool, most: int) -> int:
    """The fewest GPUs that the job fits. If even `most` are too few, it gets them all."""
    if cost.work in (None, "scratch"):  # from-scratch models are never sharded
        return int(cost.work is not None)
    return next((n for n in range(1, most) if fits(cost, n, memory_gb, bfloat16)), most)


def gpu_seconds(cost: Cost, slowdown: float, bfloat16: bool) -> float:
    """From-scratch models take no notice of `precision`."""
    as_measured = (bfloat16 and not cost.float32) or cost.work == "scratch"
    return cost.seconds * slowdown * (1 if as_measured else FLOAT32_SLOWDOWN)


def planned_seconds(cost: Cost, given: Allocation, slowdown: float, bfloat16: bool) -> float:
    if given.gpus:
        return gpu_seconds(cost, slowdown, bfloat16)
    # Each further thread adds less.
    return cost.core_seconds / given.threads**0.8 if cost.work else cost.seconds


def _is_small(cost: Cost) -> bool:
    """Small models start slowly and gain little from many threads."""
    return cost.work == "scratch" or cost.weights_gb(bfloat16=False) <= 2.5


@dataclass(frozen=True, kw_only=True)
class Machine:
    """This computer, as far as the settings let jobs use it."""

    cores: int
    memory_gb: float
    gpus: dict[str, float]
    """The memory in GB of each, by its UUID."""
    bfloat16: bool
    """Whether models will run in it."""


def memory_bytes(root: Path = Path("/")) -> int:
    """The machine's memory, or less if a container or a Slurm job limits this process to less."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    listing = root / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else []:
        _, controller, group = line.split(":", 2)
        if name := CGROUP_LIMITS.get(controller):
            own = Path(group.lstrip("/"))
            files = [root / "sys/fs/cgroup" / controller / f / name for f in (own, *own.parents)]
            texts = [file.read_text().strip() for file in files if os.access(file, os.R_OK)]
            limits += [int(text) for text in texts if text.isdigit()]
    return min(limits)


def this_machine(site: Site, cores: int) -> Machine:
    gpus = {} if site.device == "cpu" else visible_gpus()
    native = have_bfloat16(gpus) if gpus else cpu_has_bfloat16()
    return Machine(
        cores=cores,
        memory_gb=USABLE * memory_bytes() / 2**30,
        gpus=gpus,
        bfloat16=native if site.precision == "auto" else site.precision == "bfloat16",
    )


def require_device(site: Site, machine: Machine) -> None:
    require(
        machine.gpus or site.device != "cuda",
        "`device` is cuda, but `nvidia-smi` shows no GPU that this process may use. Check the "
        "driver and CUDA_VISIBLE_DEVICES. To run on a cluster, add `--profile slurm`; to run "
        "without a GPU, set `device: cpu`.",
    )


def local_allocation(cost: Cost, machine: Machine, others: float = 0) -> Allocation:
    """A job too large for the machine gets all of it, and so runs alone.

    `others` is the core-seconds of the command's other models' jobs. A small model takes half
    the cores, unless it has most of the work or two such jobs would not fit in memory.
    """
    gpus, threads, memory = 0, 1, cost.memory_gb
    if cost.work and machine.gpus:
        gpus = gpus_needed(cost, min(machine.gpus.values()), machine.bfloat16, len(machine.gpus))
        threads = min(THREADS_PER_GPU, max(1, machine.cores // len(machine.gpus)))
        memory = cost.host_gb(gpus, machine.bfloat16)
    elif cost.work:
        memory = cost.cpu_gb(machine.bfloat16)
        dominates = cost.core_seconds > max(2 * others, BRIEF_CORE_SECONDS)
        shares = _is_small(cost) and not dominates and 2 * memory <= machine.memory_gb
        threads = max(1, machine.cores // 2) if shares else machine.cores
    return Allocation(threads=threads, gpus=gpus, mem_mb=int(1024 * min(memory, machine.memory_gb)))


@dataclass(frozen=True, kw_only=True)
class Limits:
    """The most that one job may have in a partition."""

    minutes: float = math.inf
    threads: float = math.inf
    mem_mb: float = math.inf
    gpus: float = math.inf
    closed: bool = False
    """Whether no job at all may be submitted, as on an account that has been shut."""


def cluster_has_bfloat16(site: Site) -> bool:
    """Whether the plan can count on it. The head cannot see the nodes, so in doubt it does not."""
    if site.precision != "auto":
        return site.precision == "bfloat16"
    memory, name = site.cluster.gpu_memory_gb, site.cluster.gpu_type or ""
    # No GPU without bfloat16 has 40 GB, or more than 48.
    modern = memory == 40 or memory > 48 or BFLOAT16_GPU_TYPE.search(name)
    return site.device != "cpu" and bool(modern)


def wants_gpu(cost: Cost, site: Site) -> bool:
    return cost.work is not None and site.device != "cpu"


def partition_for(cost: Cost, site: Site) -> str | None:
    return site.cluster.gpu_partition if wants_gpu(cost, site) else site.cluster.cpu_partition


def cluster_allocation(cost: Cost, site: Site, limits: Limits, attempt: int = 1) -> Allocation:
    """Three times the estimated time, doubled on each retry, which also adds half the memory.

    Time, threads and added memory stay within `limits`. The memory and GPUs that the job needs are
    never cut: `check` names a job for which they are too much.
    """
    cluster, bfloat16 = site.cluster, cluster_has_bfloat16(site)
    gpus, threads, memory = 0, 1, cost.memory_gb
    if wants_gpu(cost, site):
        gpus = gpus_needed(cost, cluster.gpu_memory_gb, bfloat16, cluster.gpus_per_node)
        threads = int(min(THREADS_PER_GPU * gpus, limits.threads))
        memory = cost.host_gb(gpus, bfloat16)
    elif cost.work:
        wanted = SMALL_MODEL_THREADS if _is_small(cost) else LARGE_MODEL_THREADS
        threads = int(min(wanted, limits.threads))
        memory = cost.cpu_gb(bfloat16)
    mem_mb = 1024 * memory
    given = Allocation(
        threads=threads,
        gpus=gpus,
        mem_mb=int(max(mem_mb, min(mem_mb * (attempt + 1) / 2, USABLE * limits.mem_mb))),
        checkpoint_gb=min(round(cost.checkpoint_gb), cluster.checkpoint_gb),
        partition=partition_for(cost, site),
        account=cluster.account,
        gres=":".join(filter(None, ["gpu", cluster.gpu_type, str(gpus)])) if gpus else None,
    )
    seconds = planned_seconds(cost, given, cluster.slowdown, bfloat16)
    minutes = min((15 + 3 * seconds / 60) * 2 ** (attempt - 1), _most_minutes(site, limits))
    return replace(given, minutes=math.ceil(minutes))


def _most_minutes(site: Site, limits: Limits) -> float:
    return min(60 * site.cluster.max_hours, limits.minutes)


def fits_one_slurm_job(leader: Cost, bundle: Cost, site: Site, limits: Limits) -> bool:
    """Whether a bundle would get all the time that it asks for, and not hold up its last runs."""
    alone, together = (cluster_allocation(c, site, limits).minutes or 0 for c in (leader, bundle))
    return together < _most_minutes(site, limits) and together - alone <= 3 * FOLLOWERS_SECONDS / 60
