"""Expensive work by content key, outside `results/` and shared by all studies."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from probcoupling.atomic import link, settle
from probcoupling.errors import require
from probcoupling.workflow.store.fingerprint import digest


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
        link(self.runs / key, self.runs / existing)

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
        settle(draft, self.runs / key)

    def register(self, results: Path) -> None:
        """Note a results folder that uses this store, so that pruning spares its runs."""
        link(self.root / "users" / digest(str(results.resolve())), results)

    def users(self) -> set[Path]:
        """The results folders that still exist. One whose whole project is missing is an error."""
        folders = {user: user.resolve() for user in self.root.glob("users/*")}
        for user, folder in folders.items():
            require(
                folder.parent.is_dir(),
                f"{folder} used this store, but is missing. If it moved, run `snakemake plan` for "
                f"each study in its new place. Then, or if it is gone for good, delete {user}.",
            )
        return {folder for folder in folders.values() if folder.is_dir()}
