"""What a job asks of this machine, or of Slurm."""

import math
import os
from dataclasses import dataclass

from probcoupling.settings.cluster import Cluster
from probcoupling.workflow.cost import Cost
from probcoupling.workflow.gpus import visible_gpus

GPU_JOB_THREADS = 4
USABLE = 0.95
"""The share of a device's memory that a job can count on."""
SHARDED_USABLE = 0.8
"""Likewise for one of several GPUs, which also holds whole layers while it uses them."""


@dataclass(frozen=True, kw_only=True)
class Request:
    threads: int = 1
    gpus: int = 0
    mem_mb: int
    checkpoint_gb: int = 0
    minutes: int | None = None
    partition: str | None = None
    account: str | None = None
    gres: str | None = None


@dataclass(frozen=True)
class Machine:
    cores: int
    memory_gb: float
    gpus: dict[str, float]


def this_machine(cores: int) -> Machine:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return Machine(cores, USABLE * memory, visible_gpus())


def gpus_needed(cost: Cost, memory_gb: float) -> int:
    alone = cost.gpu_memory_gb <= USABLE * memory_gb
    return math.ceil(cost.gpu_memory_gb / ((USABLE if alone else SHARDED_USABLE) * memory_gb))


def local_request(cost: Cost, machine: Machine) -> Request:
    """A job too large for the machine gets all of it, and so runs alone."""
    gpus, threads, memory = 0, 1, cost.memory_gb
    if cost.gpu_memory_gb and machine.gpus:
        gpus = min(gpus_needed(cost, min(machine.gpus.values())), len(machine.gpus))
        threads = min(GPU_JOB_THREADS, max(1, machine.cores // len(machine.gpus)))
    elif cost.gpu_memory_gb:
        # Small models scale badly over threads and start slowly, so two run side by side.
        threads = machine.cores if cost.cpu_memory_gb > 5 else max(1, machine.cores // 2)
        memory = cost.cpu_memory_gb
    return Request(threads=threads, gpus=gpus, mem_mb=int(1024 * min(memory, machine.memory_gb)))


def cluster_request(cost: Cost, cluster: Cluster, attempt: int, device: str = "auto") -> Request:
    """Three times the estimated time, doubled on each retry, which also adds half the memory."""
    if device == "cpu" and cost.gpu_memory_gb:
        return Request(
            threads=GPU_JOB_THREADS,
            mem_mb=int(1024 * cost.cpu_memory_gb),
            minutes=int(60 * cluster.max_hours),
            partition=cluster.cpu_partition,
            account=cluster.account,
        )
    gpus = min(gpus_needed(cost, cluster.gpu_memory_gb), cluster.gpus_per_node)
    minutes = (15 + 3 * cluster.slowdown * cost.seconds / 60) * 2 ** (attempt - 1)
    return Request(
        threads=GPU_JOB_THREADS * gpus or 1,
        gpus=gpus,
        mem_mb=int(1024 * cost.memory_gb * (1 + (attempt - 1) / 2)),
        checkpoint_gb=min(round(cost.checkpoint_gb), cluster.checkpoint_gb),
        minutes=math.ceil(min(minutes, 60 * cluster.max_hours)),
        partition=cluster.gpu_partition if gpus else cluster.cpu_partition,
        account=cluster.account,
        gres=":".join(filter(None, ["gpu", cluster.gpu_type, str(gpus)])) if gpus else None,
    )
