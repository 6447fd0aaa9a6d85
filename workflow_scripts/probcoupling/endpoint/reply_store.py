"""Paid replies on disk: one append-only file of JSON lines for each distinct request.

There is no index or database, since those break on a cluster's shared file system. A job locks a
request's own file while it asks, so a second job waits and then reads the reply. The system drops
the lock if the job is killed, and taking it makes NFS refresh its view of the file.
"""

import errno
import fcntl
import json
import os
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from probcoupling.endpoint.exchange import read_completion
from probcoupling.errors import InputError, require
from probcoupling.hashing import digest

FORMAT = 1
RESERVE_PER_REPLY = 2**17
"""Bytes of disk that are set aside for each request in flight."""
Record = dict[str, Any]
"""The `request`, the token `limit` that it had, and the server's `completion`."""
_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)
_FULL = (errno.ENOSPC, errno.EDQUOT)


class ReplyStore:
    """Shared by threads. It writes nothing until an entry is claimed, so it can be read-only.

    Before the first request is sent, a spare file takes up room for all that can be in flight. If
    the disk fills, that room is given back, so the replies that are already paid for still fit.
    """

    def __init__(self, store: Path, in_flight: int = 1) -> None:
        self.folder = store / "replies"
        self._reserve_bytes = in_flight * RESERVE_PER_REPLY
        self._spare: IO[bytes] | None = None
        self._lock = threading.Lock()

    def close(self) -> None:
        with self._lock:
            if self._spare is not None:
                self._spare.close()

    def path(self, identity: Mapping[str, Any]) -> Path:
        """Where the replies to a request are. A change to this orphans every paid reply."""
        key = digest(identity, 64)
        return self.folder / key[:2] / f"{key}.jsonl"

    def peek(self, path: Path) -> list[Record]:
        """The records of an entry, without waiting for whoever may be adding one."""
        try:
            return _records(path.read_bytes(), path)[0]
        except FileNotFoundError:
            return []
        except OSError as error:
            raise InputError(
                f"Cannot read stored replies from {path}: {error.strerror}. Repair the path or "
                "its permissions, or move it away to have its request sent again"
            ) from None

    @contextmanager
    def claim(self, path: Path) -> Iterator[tuple[list[Record], Callable[[Record], None]]]:
        """Sole use of an entry: the records that it holds by now, and a function to add one."""
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._reserve()
            with path.open("a+b", buffering=0) as file:
                _lock(file)
                file.seek(0)
                records, damaged = _records(file.read(), path)
                if damaged:
                    print(
                        f"Warning: {path} has a damaged line, which stays there but is not used. "
                        "Its request is sent again if no other reply serves.",
                        file=sys.stderr,
                    )
                yield records, lambda record: self._append(file, record)
        except OSError as error:
            remedy = "Free some space" if error.errno in _FULL else "Make the folder writable"
            raise InputError(
                f"Cannot store replies in {self.folder}: {error.strerror}. {remedy}, or set "
                "`store` to a copy of the store elsewhere. A rerun resumes from the stored replies"
            ) from None

    def _reserve(self) -> None:
        with self._lock:
            if self._spare is None:
                spare = tempfile.TemporaryFile(dir=self.folder, buffering=0)  # noqa: SIM115
                try:
                    _write(spare, os.urandom(self._reserve_bytes))  # Zeros might be compressed.
                except OSError:
                    spare.close()
                    raise
                self._spare = spare
            elif self._spare.closed:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def _append(self, file: IO[bytes], record: Record) -> None:
        """Return once `record` is on disk. It starts on a new line, clear of any torn write."""
        checked = {"format": FORMAT, **record, "checksum": digest(record["completion"], 64)[:16]}
        line = b"\n" + json.dumps(checked).encode()
        size = os.fstat(file.fileno()).st_size
        try:
            _write(file, line)
        except OSError as error:
            if error.errno in _FULL:
                self.close()
                file.truncate(size)
                _write(file, line)
            raise


def _lock(file: IO[bytes]) -> None:
    try:
        fcntl.flock(file, fcntl.LOCK_EX)
    except OSError as error:
        # Without locks, two jobs that ask at the same moment both pay, but nothing is lost.
        if error.errno not in _NO_LOCKS:
            raise


def _write(file: IO[bytes], content: bytes) -> None:
    while content:
        content = content[file.write(content) :]
    os.fsync(file.fileno())


def _records(content: bytes, path: Path) -> tuple[list[Record], bool]:
    """The sound records, and whether any line is damaged."""
    lines = [_record(line, path) for line in content.split(b"\n") if line.strip()]
    return [record for record in lines if record], None in lines


def _record(line: bytes, path: Path) -> Record | None:
    try:
        record = json.loads(line)
        newer = record["format"] > FORMAT
        if not newer:
            read_completion(record["completion"], int(record["limit"]))
            # The first version wrote no checksums.
            if not digest(record["completion"], 64).startswith(record.get("checksum", "")):
                return None
    except (ValueError, LookupError, TypeError):
        return None
    require(
        not newer,
        f"{path} is not in format {FORMAT} of the reply store, which this version reads. "
        "Upgrade probcoupling, or use another store",
    )
    return record
