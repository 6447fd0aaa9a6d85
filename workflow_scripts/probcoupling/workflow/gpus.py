"""Sharing one machine's GPUs between jobs, without importing torch."""

import fcntl
import os
import shutil
import subprocess
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

LOCKS = Path(".snakemake/gpu-locks")


def visible_gpus() -> dict[str, float]:
    """The memory in GB of each GPU that this process may use, by its UUID."""
    allowed = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = [name.strip() for name in (allowed or "").split(",") if name.strip()]
    return {
        uuid: float(megabytes) / 1024
        for index, uuid, megabytes in _query("index,uuid,memory.total")
        if allowed is None or any(name == index or uuid.startswith(name) for name in names)
    }


def have_bfloat16(gpus: Collection[str]) -> bool:
    """Whether all of these GPUs have it natively, as those of compute capability 8 and up do."""
    capable = {uuid for uuid, capability in _query("uuid,compute_cap") if float(capability) >= 8}
    return capable.issuperset(gpus)


def _query(fields: str) -> list[list[str]]:
    """A row for each GPU, and none on a machine without NVIDIA's driver."""
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader,nounits"]
    listing = subprocess.run(query, capture_output=True, text=True)
    return [line.split(", ") for line in listing.stdout.splitlines() if listing.returncode == 0]


@contextmanager
def claim_gpus(gpus: Sequence[str], count: int) -> Iterator[None]:
    """Hold `count` of `gpus` for this process and hide the rest from it."""
    if not gpus:
        yield
        return
    LOCKS.mkdir(parents=True, exist_ok=True)
    while True:
        with ExitStack() as locks:
            mine: list[str] = []
            for gpu in gpus:
                if len(mine) < count and _try_lock(LOCKS / gpu, locks):
                    mine.append(gpu)
            if len(mine) == min(count, len(gpus)):
                os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(mine)
                yield
                return
        time.sleep(1)


def _try_lock(path: Path, locks: ExitStack) -> bool:
    try:
        fcntl.flock(locks.enter_context(path.open("w")), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
