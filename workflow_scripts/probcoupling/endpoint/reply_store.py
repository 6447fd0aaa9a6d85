"""Paid replies on disk: one append-only file of JSON lines for each distinct request.

There is no index or database, since those break on a cluster's shared file system. A job locks a
request's own file while it asks, so a second job waits and then reads the reply. The system drops
the lock if the job is killed, and taking it makes NFS refresh its view of the file.
"""

import errno
import fcntl
import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from probcoupling.errors import require

FORMAT = 1
Record = dict[str, Any]
_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)


def entry_path(store: Path, identity: Mapping[str, Any]) -> Path:
    """Where the replies to a request are. A change to this function orphans every paid reply."""
    key = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
    return store / "replies" / key[:2] / f"{key}.jsonl"


def peek(path: Path) -> list[Record]:
    """The records of an entry, without waiting for whoever may be adding one."""
    try:
        return _records(path.read_bytes(), path)
    except FileNotFoundError:
        return []


@contextmanager
def claim(path: Path) -> Iterator[tuple[BinaryIO, list[Record]]]:
    """Sole use of an entry: its file, open for `append`, and the records that it holds by now."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX)
        except OSError as error:
            # Without locks, two jobs that ask at the same moment both pay, but nothing is lost.
            if error.errno not in _NO_LOCKS:
                raise
        file.seek(0)
        yield file, _records(file.read(), path)


def append(file: BinaryIO, record: Record) -> None:
    """Return once `record` is on disk. It starts on a new line, clear of any torn write."""
    file.write(b"\n" + json.dumps({"format": FORMAT, **record}).encode())
    file.flush()
    os.fsync(file.fileno())


def _records(content: bytes, path: Path) -> list[Record]:
    records = []
    for line in content.split(b"\n"):
        with suppress(ValueError):  # what a kill left of a line is never valid JSON
            records.append(json.loads(line))
    require(
        all(isinstance(record, dict) and record.get("format") == FORMAT for record in records),
        f"{path} is not in format {FORMAT} of the reply store, which this version reads. "
        "Upgrade probcoupling, or use another store",
    )
    return records
