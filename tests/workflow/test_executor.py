"""What the head does with Slurm's answers, against pretend commands."""

import signal
import subprocess

import pytest

from tests.workflow.checkout import PACKAGE
from tests.workflow.pretend import Pretend, value
from tests.workflow.slurm import CLUSTER, SCRATCH, wait_for

FIRST_PROFILE = """\
executor: slurm
jobs: 200
local-cores: 2
retries: 2
latency-wait: 60
slurm-requeue: true
slurm-no-account: true
slurm-status-command: squeue
"""
"""What the first release's `init` wrote, and study folders still hold."""
ARGUMENTS = (SCRATCH, "--profile", "slurm", "--slurm-init-seconds-before-status-checks", "1")
NO_PAUSES = (
    "SlurmExecutor.next_seconds_between_status_checks = property(lambda _: 0.3, lambda *_: None)"
)
DONE = "COMPLETED|None"


@pytest.fixture
def prepare(fresh, tmp_path):
    def prepare(fates, cluster=CLUSTER, **site):
        slurm = Pretend(tmp_path / "bin", fates=fates, output=SCRATCH, **site)
        fresh.env |= slurm.env
        fresh.configure({"cluster": cluster})
        (fresh.path / "slurm/config.yaml").write_text(FIRST_PROFILE)
        fresh.append(f"{PACKAGE}/workflow/executor.py", NO_PAUSES)
        return slurm

    return prepare


def run(checkout, *arguments):
    """The head's exit status and output. One that hangs fails the test."""
    head = checkout.start(*ARGUMENTS, *arguments)
    try:
        output, _ = head.communicate(timeout=180)
    except subprocess.TimeoutExpired:
        head.kill()
        raise
    return head.returncode, output


def test_a_full_queue_is_waited_out_and_spends_no_retry(fresh, prepare):
    slurm = prepare(["refused"] * 3 + [DONE])
    status, output = run(fresh, "--retries", "0")
    assert status == 0, output
    assert len(slurm.calls("sbatch")) == 4
    assert "waits until Slurm takes jobs" in output


def test_ctrl_c_ends_the_wait_for_a_full_queue(fresh, prepare):
    slurm = prepare(["refused"] * 1000)
    head = fresh.start(*ARGUMENTS, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    wait_for(lambda: len(slurm.calls("sbatch")) > 1 or head.poll() is not None, 180)
    head.send_signal(signal.SIGINT)
    output, _ = head.communicate(timeout=180)
    assert "Terminating processes on user request" in output


def test_a_preempted_job_is_submitted_again_as_it_was(fresh, prepare):
    slurm = prepare(["PREEMPTED|None", DONE])
    status, output = run(fresh, "--retries", "0")
    assert status == 0, output
    first, second = slurm.calls("sbatch")
    assert first == second


def test_the_head_waits_for_no_job_that_will_never_end(fresh, prepare):
    slurm = prepare(["forgotten", "NODE_FAIL|NodeDown", "PENDING|QOSMaxWallDurationPerJobLimit"])
    status, output = run(fresh)
    assert status != 0
    for message in ("1 left the queue", "2 ended as NODE_FAIL", "3 would never start (QOSMaxWall"):
        assert f"Slurm job {message}" in output, output
    assert slurm.calls("scancel") == [["3"]]


def test_jobs_stay_watched_while_slurm_does_not_answer(fresh, prepare):
    slurm = prepare([DONE], silent=3)
    status, output = run(fresh, "--retries", "0", "--slurm-status-attempts", "1")
    assert status == 0, output
    assert len(slurm.calls("squeue")) > 3


def test_a_gpu_type_may_have_hyphens_and_no_account_is_guessed(fresh, prepare):
    slurm = prepare([DONE], CLUSTER | {"gpu_type": "a100-sxm4-80gb"})
    status, output = run(fresh)
    assert status == 0, output
    (job,) = slurm.calls("sbatch")
    assert "--gres=gpu:a100-sxm4-80gb:1" in job
    assert "-A" not in job


def test_retries_ask_for_no_more_than_slurm_gives(fresh, prepare):
    slurm = prepare(
        ["OUT_OF_MEMORY|None", "TIMEOUT|TimeLimit", DONE],
        CLUSTER | {"account": "mine"},
        partitions={"accelerated": {"MaxTime": "00:40:00"}},
        most={"mem": 14_000},  # a limit that only `sbatch` knows
    )
    status, output = run(fresh)
    assert status == 0, output
    jobs = slurm.calls("sbatch")
    first, second, third = (int(value(job, "--mem")) for job in jobs)
    assert first < second == third <= 14_000
    first, second, third = (int(value(job, "-t")) for job in jobs)
    assert first < second < third == 40
    assert {value(job, "-A") for job in jobs} == {"mine"}
