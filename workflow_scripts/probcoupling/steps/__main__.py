"""Run one job, and then its followers: `python -m probcoupling.steps SPEC_FILE THREADS`."""

import gc
import multiprocessing
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from probcoupling.atomic import explained_disk_faults
from probcoupling.errors import InputError
from probcoupling.workflow.gpus import claim_gpus
from probcoupling.workflow.launch import current_launch
from probcoupling.workflow.notes import Follower, Notes, Reporter
from probcoupling.workflow.store.running import run_job
from probcoupling.workflow.store.specs import read_spec


def main() -> None:
    spec_file, threads = sys.argv[1:]
    os.environ.update(
        OMP_NUM_THREADS=threads, MKL_NUM_THREADS=threads, OPENBLAS_NUM_THREADS=threads
    )
    os.environ.setdefault("TQDM_MININTERVAL", "5")
    launch, spec = current_launch(), read_spec(Path(spec_file))
    if spec.stored:
        os.environ["HF_HUB_OFFLINE"] = "1"
    signal.signal(signal.SIGTERM, _stop)
    notes, gpus = Notes(launch.notes), launch.requests[spec.output]["gpus"]
    followers = notes.followers(spec.output)
    notes.clear(spec.output)  # Slurm may have run this job before, and put it back
    # Training gets a process of its own, so that all of its memory is free for the readouts.
    leader = Follower(spec=spec_file, log="")
    groups = [[leader], followers] if spec.step == "train_lora" else [[leader, *followers]]
    with claim_gpus(launch.local_gpus if gpus else [], gpus):
        status = next(filter(None, (_in_child(jobs, int(threads), notes) for jobs in groups)), 0)
    if notes.is_published(spec.output):
        return  # A follower that failed is then run as a job of its own, which reports it.
    if status < 0:
        advice = " The usual cause is a lack of memory." * (status == -signal.SIGKILL)
        sys.exit(f"\nError: The job was ended by {signal.Signals(-status).name}.{advice}")
    sys.exit(1)


def _stop(*_: object) -> None:
    """Exit in a way that clears drafts, which a second signal must not interrupt."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    sys.exit("Stopped by SIGTERM.")


def _in_child(jobs: Sequence[Follower], threads: int, notes: Notes) -> int:
    """The exit status of a process that runs `jobs`. However it dies, this one can say so."""
    if not jobs:
        return 0
    child = multiprocessing.get_context("fork").Process(
        target=_run_in_turn, args=(jobs, threads, notes)
    )
    child.start()
    try:
        child.join()
    except SystemExit:
        child.terminate()
        raise
    return child.exitcode or 0


def _run_in_turn(jobs: Sequence[Follower], threads: int, notes: Notes) -> None:
    """Stops at the first failure, after which nothing in this process can be trusted."""
    loaded: dict[Any, Any] = {}
    try:
        with explained_disk_faults():
            for number, (spec_file, log) in enumerate(jobs):
                output = read_spec(Path(spec_file)).output
                if notes.is_published(output):
                    continue
                if log:
                    _write_to(Path(log))
                if number:
                    gc.collect()  # the last job's own model, if it had one
                reporter = Reporter(notes, output)
                run_job(Path(spec_file), threads, loaded, reporter.computing)
                reporter.published()
    except InputError as error:
        sys.exit(f"Error: {error}")


def _write_to(log: Path) -> None:
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("w") as file:
        for stream in (sys.stdout, sys.stderr):
            stream.flush()
            os.dup2(file.fileno(), stream.fileno())


if __name__ == "__main__":
    main()
