"""Files that appear whole or not at all, and what to say when a disk refuses them."""

import errno
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from probcoupling.errors import InputError

_FULL = "Free some space, then run the same command again. Finished work is kept."
_LOCKED = (
    "The store and `results/` must be writable: change their permissions, or set `store` in "
    "config.yaml to a folder of your own."
)
_ADVICE = {errno.ENOSPC: _FULL, errno.EDQUOT: _FULL, errno.EROFS: _LOCKED, errno.EACCES: _LOCKED}


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a private name to write to, which then takes the place of `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_json(path: Path, value: Any) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(value, indent=1, sort_keys=True))


def link(path: Path, target: Path) -> None:
    """A relative symbolic link, which survives a move of the project's folder."""
    with replacing(path) as draft:
        draft.symlink_to(os.path.relpath(target.resolve(), path.parent.resolve()))


def settle(draft: Path, folder: Path) -> None:
    """Rename a folder once its files are on the disk, unless another job's is there already."""
    for path in draft.rglob("*"):
        if path.is_file():
            with path.open("rb") as file:
                os.fsync(file.fileno())
    folder.parent.mkdir(parents=True, exist_ok=True)
    try:
        draft.rename(folder)
    except OSError:
        if not folder.is_dir():
            raise
        shutil.rmtree(draft, ignore_errors=True)


def disk_fault(error: BaseException | None) -> str | None:
    """A message, if a full or read-only disk lies behind `error`.

    Libraries wrap the system's error in their own, but they keep its words.
    """
    if error is None:
        return None
    for number, advice in _ADVICE.items():
        if os.strerror(number) in str(error):
            return f"{str(error).strip().splitlines()[-1]}. {advice}"
    return disk_fault(error.__cause__ or error.__context__)


@contextmanager
def explained_disk_faults() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        if message := disk_fault(error):
            raise InputError(message) from None
        raise
