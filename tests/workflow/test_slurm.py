"""The workflow on a real Slurm. The GPUs are pretend, so jobs that must succeed use CPUs."""

import json
import os
import shutil
import signal
import subprocess

import pandas as pd
import pytest

from probcoupling.workflow.gpus import visible_gpus
from tests.workflow.checkout import BFLOAT16_SLACK, LORA, PACKAGE
from tests.workflow.slurm import CLUSTER, SCRATCH, cluster, unavailable, wait_for

pytestmark = pytest.mark.skipif(bool(unavailable()), reason=str(unavailable()))

PROFILE = (
    *("--profile", "slurm", "--slurm-init-seconds-before-status-checks", "7"),
    *("--jobs", "4", "--max-threads", "1"),  # the node claims more cores than the machine has
)
ON_CPUS = {"cluster": CLUSTER, "device": "cpu"}
TRAIN = f"results/smoke/{LORA}/training.json"
RESUMED = "Resuming training after step"
LONG = {"epochs": 60}


@pytest.fixture
def slurm():
    with cluster() as running:
        yield running


@pytest.fixture
def site(finished, slurm):
    """A finished checkout whose LoRA run is now long enough to be interrupted."""
    finished.env |= slurm.env
    finished.configure(ON_CPUS, lora=LONG)
    finished.append(f"{PACKAGE}/training/checkpoints.py", "SHORTEST_WAIT = 1")
    return finished


@pytest.fixture(scope="module")
def uninterrupted(smoke, tmp_path_factory):
    checkout = smoke.copy(tmp_path_factory.mktemp("uninterrupted") / "checkout")
    checkout.configure(lora=LONG)
    checkout.snakemake(TRAIN)
    return json.loads((checkout.path / TRAIN).read_text())


def launch(site, *arguments):
    with (site.path / "head.log").open("a") as log:
        return site.start(TRAIN, *PROFILE, *arguments, stdout=log, start_new_session=True)


def training_job(site, slurm):
    """The id of the training job, once it has saved a checkpoint."""
    wait_for(lambda: any(site.path.glob("store/checkpoints/train_lora/*/*/*/step-*")))
    (job,) = slurm.jobs("running")
    return job["id"]


def training_log(site):
    return (site.results / "logs" / LORA / "train.log").read_text()


def assert_finishes(head, site, expected):
    assert head.wait(600) == 0, (site.path / "head.log").read_text()[-4000:]
    assert_trained(site, expected)


def assert_trained(site, expected):
    training = json.loads((site.path / TRAIN).read_text())
    assert training["best_epoch"] == expected["best_epoch"]
    assert training["validation_loss"] == pytest.approx(
        expected["validation_loss"], abs=1e-3 + BFLOAT16_SLACK
    )
    assert site.pending(TRAIN) == set()


def test_smoke_on_slurm_gives_the_tables_of_a_local_run(smoke, fresh, slurm):
    fresh.env |= slurm.env
    fresh.configure(ON_CPUS)
    fresh.snakemake("all", *PROFILE)

    jobs = {(job["rule"].split("_")[1], job["partition"], job["gres"]) for job in slurm.jobs()}
    rules = ("train", "readout", "nudge", "scratch", "summary")
    assert jobs == {(rule, "plain", "N/A") for rule in rules}
    reading = [job for job in slurm.jobs() if job["rule"].startswith("rule_readout")]
    assert len(reading) == 2  # one for the unchanged model, and one for full fine-tuning
    for table in smoke.results.glob("tables/*.csv"):
        ours = pd.read_csv(fresh.results / "tables" / table.name)
        pd.testing.assert_frame_equal(
            ours, pd.read_csv(table), atol=1e-4 + BFLOAT16_SLACK, obj=table.name
        )


@pytest.mark.skipif(bool(visible_gpus()), reason="the job would find a real GPU")
def test_a_job_that_cannot_use_its_gpu_fails_and_says_why(fresh, slurm):
    fresh.env |= slurm.env
    fresh.configure({"cluster": CLUSTER})
    fresh.snakemake(SCRATCH, *PROFILE, "--retries", "0", succeeds=False)
    (job,) = slurm.jobs()
    assert (job["state"], job["partition"]) == ("FAILED", "accelerated")
    assert job["gres"].endswith("gpu:toy-80gb:1")
    log = (fresh.results / "logs/synthetic/S/32/paired.log").read_text()
    assert "This job was given a GPU" in log and "device: cpu" in log


def test_check_finds_what_slurm_would_not_start(fresh, slurm):
    fresh.env |= slurm.env
    assert "ok      Slurm" in fresh.snakemake("check", *PROFILE)
    slurm("scontrol", "update", "PartitionName=plain", "MaxMemPerNode=100")
    fresh.configure({"cluster": CLUSTER | {"gpu_partition": "absent"}})
    output = fresh.snakemake("check", succeeds=False)
    assert "--partition=absent" in output and "items.parquet (--partition=plain" in output


@pytest.mark.slow
def test_a_preempted_job_runs_again_and_spends_no_retry(fresh, slurm):
    fresh.env |= slurm.env
    fresh.configure(ON_CPUS)
    head = fresh.start(SCRATCH, *PROFILE, "--retries", "0")
    wait_for(lambda: slurm.jobs("running"))
    slurm("sbatch", "--partition=urgent", "--exclusive", "--output=/dev/null", "--wrap=true")
    output, _ = head.communicate(timeout=600)
    assert head.returncode == 0, output
    states = [job["state"] for job in slurm.jobs() if job["partition"] == "plain"]
    assert sorted(states) == ["COMPLETED", "PREEMPTED"]


@pytest.mark.slow
def test_cancelled_training_resumes(site, slurm, uninterrupted):
    head = launch(site)
    slurm("scancel", training_job(site, slurm))
    assert_finishes(head, site, uninterrupted)
    assert sorted(job["state"] for job in slurm.jobs()) == ["CANCELLED", "COMPLETED"]
    assert RESUMED in training_log(site)


@pytest.mark.slow
def test_training_resumes_after_its_time_limit(site, slurm, uninterrupted):
    head = launch(site)
    job = training_job(site, slurm)
    slurm("scancel", "--full", "--signal=STOP", job)  # stalls, so that it cannot finish in time
    slurm("scontrol", "update", f"JobId={job}", "TimeLimit=1")
    assert_finishes(head, site, uninterrupted)
    assert sorted(job["state"] for job in slurm.jobs()) == ["COMPLETED", "TIMEOUT"]
    assert RESUMED in training_log(site)


@pytest.mark.slow
def test_requeued_training_resumes(site, slurm, uninterrupted):
    head = launch(site)
    job = training_job(site, slurm)
    slurm("scontrol", "requeue", job)
    wait_for(lambda: slurm.jobs("pending"))
    slurm("scontrol", "update", f"JobId={job}", "StartTime=now")
    assert_finishes(head, site, uninterrupted)
    assert "Restarts=1" in slurm("scontrol", "show", "job", job)
    assert RESUMED in training_log(site)


@pytest.mark.slow
def test_a_killed_head_and_a_twin_job_lose_nothing(site, slurm, uninterrupted):
    head = launch(site)
    training_job(site, slurm)
    os.killpg(head.pid, signal.SIGKILL)
    head.wait()
    site.snakemake("--unlock")
    head = launch(site)
    head.wait(600)
    slurm.drain()
    assert_finishes(head, site, uninterrupted)
    assert len(list(site.path.glob("store/runs/train_lora/*/*"))) == 2  # with smoke's own


@pytest.mark.slow
def test_edits_do_not_reach_a_queued_job(site, slurm):
    def queue_then(edit):
        slurm("scontrol", "update", "PartitionName=plain", "State=DOWN")
        head = launch(site, "--retries", "0")
        wait_for(lambda: slurm.jobs("pending"))
        edit()
        slurm("scontrol", "update", "PartitionName=plain", "State=UP")
        return head.wait(600)

    def edit_settings():
        site.configure(ON_CPUS, lora={"rank": 3})
        assert site.pending(TRAIN)

    site.configure(ON_CPUS, lora={"rank": 2})
    assert queue_then(edit_settings) == 0
    adapter = site.results / LORA / "weights/adapter_config.json"
    assert json.loads(adapter.read_text())["r"] == 2
    assert site.pending(TRAIN) == {f"{LORA}/training.json"}

    assert queue_then(lambda: site.append(f"{PACKAGE}/training/loop.py", "EDITED = True")) != 0
    assert "edited after this job was planned" in training_log(site)


@pytest.mark.slow
def test_a_full_disk_fails_the_job_and_a_rerun_completes(site, uninterrupted):
    store, kept = site.path / "store", site.path / "kept"
    store.rename(kept)
    store.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", store], check=True)
    try:
        shutil.copytree(kept, store, symlinks=True, dirs_exist_ok=True)
        (store / "filler").write_bytes(bytes(shutil.disk_usage(store).free - 8192))
        assert launch(site, "--retries", "0").wait(600) != 0
        assert not (site.path / TRAIN).exists()
        assert "GB free" in site.snakemake("check", succeeds=False)
        (store / "filler").unlink()
        assert_finishes(launch(site), site, uninterrupted)
    finally:
        subprocess.run(["umount", "--lazy", store], check=True)


@pytest.mark.slow
def test_a_run_that_always_fails_stops_no_other(site, slurm):
    site.configure(ON_CPUS, lora={"alpha": 1e38}, fft={"epochs": 2})
    site.snakemake("all", *PROFILE, succeeds=False)
    assert [job["state"] for job in slurm.jobs() if "lora" in job["rule"]] == ["FAILED"] * 3
    assert "finite" in training_log(site)
    site.snakemake("partial")
    methods = set(pd.read_csv(site.results / "partial/tables/alignment.csv")["method"])
    assert methods == {"none", "icl", "fft"}
