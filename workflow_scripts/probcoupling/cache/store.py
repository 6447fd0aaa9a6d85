"""Expensive work by content key, outside `results/` and shared by all studies."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from probcoupling.cache.atomic import flush, replacing
from probcoupling.cache.fingerprint import digest


@dataclass(frozen=True)
class Store:
    root: Path

    @property
    def runs(self) -> Path:
        return self.root / "runs"

    def checkpoints(self, key: str) -> Path:
        return self.root / "checkpoints" / key

    def find(self, key: str, *, any_code: bool = False) -> str | None:
        """The key of the entry that holds this work; with `any_code`, whichever code did it."""
        entry = self.runs / key
        if entry.is_dir():
            return key
        others = [path for path in entry.parent.glob("*") if path.is_dir()] if any_code else []
        newest = max(others, key=lambda path: path.stat().st_mtime, default=None)
        return str(newest.relative_to(self.runs)) if newest else None

    def alias(self, key: str, existing: str) -> None:
        """Let `key` stand for the same work done by other code."""
        with replacing(self.runs / key) as draft:
            draft.symlink_to((self.runs / existing).resolve().name)

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """A private folder on the store's file system."""
        folder = self.root / "drafts" / uuid.uuid4().hex
        folder.mkdir(parents=True)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def add(self, key: str, draft: Path) -> None:
        """Turn a draft into an entry by one rename. If a twin job was first, its entry stands."""
        entry = self.runs / key
        entry.parent.mkdir(parents=True, exist_ok=True)
        flush(draft)
        try:
            draft.rename(entry)
        except OSError:
            if not entry.is_dir():
                raise

    def register(self, results: Path) -> None:
        """Note a results folder that uses this store, so that pruning spares its runs."""
        with replacing(self.root / "users" / digest(str(results.resolve()))) as draft:
            draft.symlink_to(results.resolve())

    def users(self) -> list[Path]:
        return [link.resolve() for link in self.root.glob("users/*") if link.is_dir()]
