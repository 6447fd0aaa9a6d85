"""Run one job: `python -m probcoupling.steps SPEC_FILE THREADS`."""

import os
import signal
import sys
from pathlib import Path

from probcoupling.atomic import explained_disk_faults
from probcoupling.errors import InputError
from probcoupling.workflow.store.running import run_job
from probcoupling.workflow.store.specs import read_spec


def main() -> None:
    spec_file, threads = sys.argv[1:]
    os.environ.update(
        OMP_NUM_THREADS=threads, MKL_NUM_THREADS=threads, OPENBLAS_NUM_THREADS=threads
    )
    os.environ.setdefault("TQDM_MININTERVAL", "5")
    if read_spec(Path(spec_file)).stored:
        os.environ["HF_HUB_OFFLINE"] = "1"
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Stopped by SIGTERM."))  # clears drafts
    try:
        with explained_disk_faults():
            run_job(Path(spec_file), int(threads))
    except InputError as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
