"""What jobs ask of a machine or a cluster, and what `check` says of those that ask too much."""

import math
import random
from dataclasses import replace

import pytest

from probcoupling.errors import InputError
from probcoupling.settings.study import Site
from probcoupling.workflow.commands.check import check_fit, check_machine, check_slurm
from probcoupling.workflow.cost import Cost
from probcoupling.workflow.machines import (
    Limits,
    Machine,
    cluster_allocation,
    cluster_has_bfloat16,
    local_allocation,
    memory_bytes,
    this_machine,
)
from probcoupling.workflow.slurm_limits import Slurm, parse_minutes
from tests.workflow.pretend import SLURM, Pretend
from tests.workflow.slurm import SCRATCH
from tests.workflow.test_plan import study

EMBEDDINGS = {
    "gemma-2-2b": 256_000 * 2304,
    "gemma-2-9b": 256_000 * 3584,
    "olmo-2-1b": 2 * 100_352 * 2048,
    "olmo-2-7b": 2 * 100_352 * 4096,
    "qwen2.5-0.5b": 151_936 * 896,
    "qwen2.5-7b": 2 * 152_064 * 3584,
    "qwen3-0.6b": 151_936 * 1024,
    "qwen3-4b": 151_936 * 2560,
    "qwen3-8b": 2 * 151_936 * 4096,
    "qwen3-14b": 2 * 151_936 * 5120,
    "qwen3-32b": 2 * 151_936 * 5120,
}
"""The parameters of the input and output embeddings, which a sharded job gathers whole."""


@pytest.fixture(scope="module")
def jobs():
    return [job for job in study("paper").jobs.values() if job.cost.work]


@pytest.fixture
def pretend(tmp_path, monkeypatch):
    def pretend(**site):
        commands = Pretend(tmp_path / "bin", (*SLURM, "nvidia-smi"), **site)
        monkeypatch.setenv("PATH", commands.env["PATH"])
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

    return pretend


def cost_of(jobs, run):
    return next(job.cost for job in jobs if f"/runs/country/{run}" in job.output)


@pytest.mark.parametrize(
    ("run", "memory", "precision", "gpus"),
    [
        ("qwen3-4b/frequency-detailed/fft", 80, "auto", 1),
        ("gemma-2-9b/frequency-detailed/fft", 80, "auto", 3),
        ("qwen3-32b/frequency-detailed/lora", 80, "auto", 1),
        ("qwen3-32b/frequency-detailed/lora", 40, "auto", 3),
        ("qwen3-14b/frequency-detailed/icl", 40, "auto", 1),
        ("qwen3-14b/frequency-detailed/icl", 40, "float32", 3),
    ],
)
def test_gpus_follow_from_size_method_and_precision(jobs, run, memory, precision, gpus):
    site = Site(precision=precision, cluster={"gpu_memory_gb": memory, "gpu_type": "a100"})
    assert cluster_allocation(cost_of(jobs, run), site, Limits()).gres == f"gpu:a100:{gpus}"


@pytest.mark.parametrize(
    ("gpu_type", "memory", "weight_bytes", "all_fit"),
    [("h100", 80, 2, True), ("a100", 40, 2, True), ("l4", 24, 2, False), ("p40", 24, 4, False)],
)
def test_each_job_of_paper_can_load_or_is_named(jobs, gpu_type, memory, weight_bytes, all_fit):
    site = Site(cluster={"gpu_memory_gb": memory, "gpu_type": gpu_type})
    try:
        check_fit(jobs, 8, memory, cluster_has_bfloat16(site))
        named = ""
    except InputError as error:
        named = str(error)
    assert (not named) == all_fit
    for job in jobs:
        if not job.model or f" {job.model} ({job.cost.work})" in named:
            continue
        given = cluster_allocation(job.cost, site, Limits())
        parameters, full = 1e9 * job.cost.billions, job.cost.work == "fft"
        on_gpu = parameters * (16 if full else weight_bytes) / given.gpus
        if given.gpus > 1:
            (whole,) = [count for name, count in EMBEDDINGS.items() if job.model.startswith(name)]
            on_gpu += whole * (8 if full else weight_bytes)  # with gradients of 2 and 4 bytes
        assert on_gpu + 2e9 < memory * 2**30, job.output
        assert parameters * (8 if full else weight_bytes) < given.mem_mb * 2**20, job.output
    assert " qwen3-4b (" not in named


@pytest.mark.parametrize(
    ("gpu_type", "memory", "bfloat16"),
    [
        *((name, 24, True) for name in ("A30", "nvidia_l4", "rtx_a5000", "rtx3090", "a100-sxm4")),
        *((name, 24, False) for name in ("tesla_v100", "t4", "rtx2080ti", "quadro_rtx_6000", None)),
        (None, 40, True),
        (None, 48, False),
        (None, 80, True),
    ],
)
def test_a_cluster_is_planned_in_float32_unless_its_gpus_surely_have_bfloat16(
    gpu_type, memory, bfloat16
):
    cluster = {"gpu_type": gpu_type, "gpu_memory_gb": memory}
    assert cluster_has_bfloat16(Site(cluster=cluster)) == bfloat16
    assert cluster_has_bfloat16(Site(cluster=cluster, precision="bfloat16"))


@pytest.mark.parametrize(("capability", "gpus"), [("8.6", 1), ("7.0", 2)])
def test_local_gpus_without_bfloat16_are_planned_in_float32(jobs, pretend, capability, gpus):
    pretend(gpus=[[32768, capability]] * 4)
    cost = cost_of(jobs, "qwen3-8b/frequency-detailed/icl")
    assert local_allocation(cost, this_machine(Site(), cores=8)).gpus == gpus
    assert local_allocation(cost, this_machine(Site(device="cpu"), cores=8)).gpus == 0
    with pytest.raises(InputError, match=r"more than 4 x 32 GB .* qwen3-8b \(fft\)"):
        check_machine(Site(), jobs)


def test_a_local_job_never_asks_for_more_than_there_is():
    machine = Machine(cores=4, memory_gb=16, gpus={"a": 24, "b": 24}, bfloat16=True)
    given = local_allocation(Cost(work="fft", billions=9), machine)
    assert (given.gpus, given.mem_mb, given.threads) == (2, 16 * 1024, 2)


def test_a_job_that_is_alone_or_large_gets_all_cores():
    machine = Machine(cores=2, memory_gb=11.4, gpus={}, bfloat16=True)
    small = Cost(work="read", billions=0.135, memory_gb=2, core_seconds=300)
    assert local_allocation(small, machine, others=300).threads == 1
    assert local_allocation(small, machine, others=0).threads == 2
    assert local_allocation(small, replace(machine, memory_gb=4), others=300).threads == 2
    large = local_allocation(replace(small, billions=3), replace(machine, cores=64), others=1e6)
    assert large.threads == 64 and 2 * large.mem_mb > 1024 * machine.memory_gb


@pytest.mark.parametrize(
    ("line", "file"),
    [("0::/job/step", "job/memory.max"), ("4:memory:/absent", "memory/memory.limit_in_bytes")],
)
def test_a_containers_memory_limit_counts(tmp_path, line, file):
    whole = memory_bytes(tmp_path)
    texts = {"proc/self/cgroup": f"1:cpu:/\n{line}", "sys/fs/cgroup/memory.max": "max"}
    for name, text in (texts | {f"sys/fs/cgroup/{file}": 2**20}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert memory_bytes(tmp_path) == 2**20 < whole


def test_device_cpu_covers_the_measured_time_and_memory_of_lora():
    """SmolLM3-3B took 39 s for each step of 16 concise passages on one core, and 10.1 GB."""
    grid = {"install": {"sources": "frequency-concise", "methods": "lora"}}
    planned = study("smoke", models=["smollm3-3b"], experiments=grid, entities=400)
    (cost,) = [job.cost for job in planned.jobs.values() if job.cost.work == "lora"]
    minutes = 400 * planned.settings.corpus.training_passages / 16 * 39 / 60
    site = Site(device="cpu", cluster={"cpu_partition": "small", "gpu_partition": "big"})
    given = cluster_allocation(cost, site, Limits(threads=1))
    assert (given.gpus, given.gres, given.partition, given.threads) == (0, None, "small", 1)
    assert 2 * minutes < given.minutes < 5 * minutes
    assert 10.1 < given.mem_mb / 1024 < 20
    wide = cluster_allocation(cost, site, Limits(threads=12))
    assert wide.threads == 12 and wide.minutes < given.minutes / 2


def test_retries_get_more_and_tables_no_gpu():
    site = Site(cluster={"cpu_partition": "small", "gpu_partition": "big"})
    first, second = (cluster_allocation(Cost(seconds=600), site, Limits(), n) for n in (1, 2))
    assert (first.gres, first.partition) == (None, "small")
    assert second.minutes > first.minutes and second.mem_mb > first.mem_mb


def test_time_limits_are_read_as_slurm_prints_them():
    draw = random.Random(0).randrange
    for days, hours, minutes in [(draw(2) * draw(99), draw(24), draw(60)) for _ in range(200)]:
        text = f"{days}-{hours:02}:" if days else f"{hours}:" if hours else ""
        text += f"{minutes:02}:00"
        assert parse_minutes(text) == 1440 * days + 60 * hours + minutes
    assert parse_minutes("infinite") == math.inf


def test_limits_are_those_of_the_jobs_partition(pretend):
    pretend(
        nodes=["short|8|4000", "long|16|8000", "long|32|6000"],
        partitions={
            "short": {"Default": "YES", "MaxTime": "00:30:00", "MaxMemPerNode": "3000"},
            "long": {"MaxTime": "2-00:00:00"},
        },
    )
    assert Slurm(Site()).limits(None) == Limits(minutes=30, threads=8, mem_mb=3000)
    assert Slurm(Site()).limits("long") == Limits(minutes=2880, threads=32, mem_mb=8000)
    assert Slurm(Site(), max_threads=2).limits("long").threads == 2
    assert Slurm(Site()).limits("absent") == Limits()


def test_a_partitions_qos_overrides_the_jobs_which_overrides_the_account(jobs, pretend):
    user = {"Cluster": "here", "DefaultAccount": "mine", "QOS": "usual"}
    pretend(
        partitions={"plain": {"Default": "YES"}, "accelerated": {"QoS": "wide"}},
        accounts=[
            user | {"Account": "mine", "Cluster": "elsewhere", "MaxTRES": "cpu=1"},
            user | {"Account": "mine", "MaxWall": "01:00:00", "MaxTRES": "cpu=6,mem=10G"},
            user | {"Account": "other", "GrpTRES": "cpu=3"},
            user | {"Account": "shut", "MaxSubmitJobs": "0"},
        ],
        qos=[
            {"Name": "usual", "MaxWall": "04:00:00", "MaxTRESPerUser": "gres/gpu=2"},
            {"Name": "wide", "MaxWall": "1-00:00:00", "MaxTRES": "mem=0.25T"},
        ],
    )
    assert Slurm(Site()).limits(None) == Limits(minutes=240, threads=6, mem_mb=10240, gpus=2)
    assert Slurm(Site(cluster={"account": "other"})).limits(None).threads == 3
    with pytest.raises(InputError, match="MaxSubmitJobs is 0"):
        check_slurm(Site(cluster={"account": "shut"}), jobs)
    site = Site(cluster={"gpu_partition": "accelerated"})
    cost = cost_of(jobs, "gemma-2-9b/frequency-detailed/fft")
    last = Slurm(site).allocation(cost, attempt=9)
    assert (last.minutes, last.threads) == (1440, 6) and 240_000 < last.mem_mb <= 2**18
    with pytest.raises(InputError, match=r"gemma-2-9b.*--gres=gpu:3.* at most 2 GPUs"):
        check_slurm(site, jobs)


def test_check_names_each_size_of_job_that_slurm_refuses(jobs, pretend):
    pretend(most={"mem": 85_000})
    with pytest.raises(InputError) as refused:
        check_slurm(Site(), jobs)
    lines = str(refused.value).splitlines()[1:]
    assert all("Requested node configuration is not available" in line for line in lines)
    for run in ("/gemma-2-9b", "/qwen3-32b"):  # neither has both the most GPUs and the most memory
        assert any(run in line for line in lines)
    assert not any("/qwen3-4b" in line for line in lines)


def test_check_does_not_take_a_full_queue_for_an_answer(jobs, pretend):
    pretend(full=True)
    with pytest.raises(InputError, match="The queue is full"):
        check_slurm(Site(), jobs)


def test_device_cuda_without_a_gpu_stops_only_runs_of_models(fresh, pretend):
    pretend(gpus=[])
    fresh.configure({"device": "cuda"})
    output = fresh.snakemake(SCRATCH, succeeds=False)
    assert "Error: `device` is cuda, but" in output and "Traceback" not in output
    assert not list(fresh.path.glob(".snakemake/locks/*"))
    fresh.snakemake("plan")
