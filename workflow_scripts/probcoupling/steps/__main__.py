"""Run one job: `python -m probcoupling.steps SPEC_FILE THREADS`."""

import errno
import os
import signal
import sys
from pathlib import Path

from probcoupling.errors import InputError
from probcoupling.workflow.store.order import read_order
from probcoupling.workflow.store.running import run_job


def main() -> None:
    spec_file, threads = sys.argv[1:]
    os.environ.update(
        OMP_NUM_THREADS=threads, MKL_NUM_THREADS=threads, OPENBLAS_NUM_THREADS=threads
    )
    os.environ.setdefault("TQDM_MININTERVAL", "5")
    if read_order(Path(spec_file)).stored:
        os.environ["HF_HUB_OFFLINE"] = "1"
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Stopped by SIGTERM."))  # clears drafts
    try:
        run_job(Path(spec_file), int(threads))
    except InputError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        sys.exit(f"Error: {error}. Free some space and run the same command again.")


if __name__ == "__main__":
    main()
