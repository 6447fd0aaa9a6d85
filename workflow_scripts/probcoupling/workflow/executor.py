"""Snakemake's Slurm executor, corrected where version 2.8 would lose a job or wait for ever.

The rules install it themselves, so it applies whatever the user's `slurm/config.yaml` says.
"""

import os
import re
import shlex
import subprocess
import threading
from collections.abc import AsyncIterator, Iterator
from typing import Any

import snakemake_executor_plugin_slurm as plugin
from snakemake_executor_plugin_slurm.utils import set_gres_string
from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo
from snakemake_interface_executor_plugins.registry import ExecutorPluginRegistry

from probcoupling.workflow.slurm_limits import FULL_QUEUE

CONTROLLER_DOWN = "Unable to contact slurm controller (connect failure)"
OVER_A_LIMIT = re.compile(r"PartitionTimeLimit|MaxMemPerLimit|(QOS|Assoc)Max\w+Per(Job|Node)\w*")
"""The reasons for which Slurm takes a job and then leaves it pending for ever."""


class SlurmExecutor(plugin.Executor):
    def __init__(self, workflow: Any, logger: Any) -> None:
        self._slurm_conf = os.environ.get("SLURM_CONF")
        self._stopping = threading.Event()
        self._turned_away: set[Any] = set()
        self._seen_in_queue: set[str] = set()
        self._reported: set[str | None] = set()
        super().__init__(workflow, logger)

    def __post_init__(self) -> None:
        if self._slurm_conf:  # the plugin clears it if the head itself is a Slurm job
            os.environ["SLURM_CONF"] = self._slurm_conf
        super().__post_init__()

    def additional_general_args(self) -> str:
        """A job runs in its batch script. The plugin would call `srun` without `SLURM_CONF`."""
        return "--executor local"

    @property
    def cores(self) -> str:
        """A job may use all cores of its allocation, however few the head's machine has."""
        return "all"

    def get_account_arg(self, job: Any) -> Iterator[str]:
        """Without an account Slurm takes the user's default, where the plugin would guess one."""
        account = job.resources.get("slurm_account")
        yield f" -A {shlex.quote(str(account))}" if account else ""

    def run_job(self, job: Any) -> None:
        """Submit until the queue has room. Two threads do this, and other jobs wait behind them."""
        while not self._stopping.is_set():
            super().run_job(job)
            if job not in self._turned_away:
                return
            self._turned_away.remove(job)
            self._stopping.wait(self.workflow.executor_settings.init_seconds_before_status_checks)

    def _report_job_error_threadsafe(self, job_info: SubmittedJobInfo, msg: str) -> None:
        """The plugin's `run_job` ends here when `sbatch` fails."""
        answer = msg.partition("sbatch call:")[0].strip()
        if FULL_QUEUE.search(answer) or CONTROLLER_DOWN in answer:
            self.logger.warning(f"A job waits until Slurm takes jobs. {answer}")
            self._turned_away.add(job_info.job)
        else:
            super()._report_job_error_threadsafe(job_info, msg)

    async def check_active_jobs(
        self, active_jobs: list[SubmittedJobInfo]
    ) -> AsyncIterator[SubmittedJobInfo]:
        """The jobs that still run. If Slurm does not answer, the plugin would forget them all."""
        async for _ in super().check_active_jobs(active_jobs):
            pass
        running = [info for info in active_jobs if info.external_jobid not in self._reported]
        queue = self._queue() if running else None
        for info in running:
            if queue is None or not self._has_ended(info, queue):
                yield info

    def report_job_success(self, job_info: SubmittedJobInfo) -> None:
        self._reported.add(job_info.external_jobid)
        super().report_job_success(job_info)

    def report_job_error(self, job_info: SubmittedJobInfo, *args: Any, **kwargs: Any) -> None:
        self._reported.add(job_info.external_jobid)
        super().report_job_error(job_info, *args, **kwargs)

    def _queue(self) -> dict[str, list[str]] | None:
        """The state of each job and its reason, by id. None while Slurm does not answer."""
        query = ["squeue", "--all", "--noheader", "--states=all", f"--name={self.run_uuid}"]
        answer = subprocess.run([*query, "--format=%i|%T|%r"], capture_output=True, text=True)
        rows = [line.split("|", 2) for line in answer.stdout.splitlines()]
        return None if answer.returncode else {row[0]: row[1:] for row in rows if len(row) == 3}

    def _has_ended(self, info: SubmittedJobInfo, queue: dict[str, list[str]]) -> bool:
        """If so, the job has been submitted again or reported as failed."""
        number = str(info.external_jobid)
        if number not in queue:
            return number in self._seen_in_queue and self._fail(info, "left the queue unseen")
        self._seen_in_queue.add(number)
        state, reason = queue[number]
        # A job that Slurm requeues is never listed as PREEMPTED or NODE_FAIL.
        if state == "PREEMPTED" and not self._stopping.is_set():
            self.logger.warning(f"Slurm job {number} was preempted, and is submitted again.")
            self._job_submission_executor.submit(self.run_job, info.job)
            return True
        if state in ("NODE_FAIL", "CANCELLED"):
            return self._fail(info, f"ended as {state}")
        if state == "PENDING" and OVER_A_LIMIT.fullmatch(reason):
            self.cancel_jobs([info])
            advice = "See `cluster` in config.yaml, and `max_hours` there for a time limit"
            return self._fail(info, f"would never start ({reason}), and was cancelled. {advice}")
        return False

    def _fail(self, info: SubmittedJobInfo, what: str) -> bool:
        self.report_job_error(info, msg=f"Slurm job {info.external_jobid} {what}. ")
        return True

    def cancel(self) -> None:
        """Submissions end first, so that no job reaches the queue after the rest are cancelled."""
        self._stopping.set()
        self._job_submission_executor.shutdown(wait=True)
        super().cancel()

    def shutdown(self) -> None:
        self._stopping.set()
        super().shutdown()


def _gres_flags(job: Any) -> str:
    """The plugin refuses a GPU type with a hyphen, such as `a100-sxm4-80gb`, which Slurm allows."""
    gres = job.resources.get("gres") or ""
    return f" --gres={shlex.quote(gres)}" if "-" in gres else set_gres_string(job)


def install_executor() -> None:
    """Make `--executor slurm` mean the class above."""
    ExecutorPluginRegistry().get_plugin("slurm").executor = SlurmExecutor
    plugin.set_gres_string = _gres_flags
