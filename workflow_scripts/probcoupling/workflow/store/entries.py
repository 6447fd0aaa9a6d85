"""The store: finished runs, kept outside `results/` and shared by all studies."""

import json
import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import date
from pathlib import Path
from typing import Any

from probcoupling.atomic import link, settle, write_json
from probcoupling.hashing import digest
from probcoupling.workflow.store.fingerprint import content_digest

RECORD = ".entry.json"

Manifest = dict[str, dict[str, Any]]
"""The `size` and `digest` of each file, by its path within a folder."""


def manifest_of(folder: Path) -> Manifest:
    return {
        str(path.relative_to(folder)): {"size": path.stat().st_size, "digest": content_digest(path)}
        for path in sorted(folder.rglob("[!.]*"))
        if path.is_file()
    }


def is_intact(
    folder: Path,
    manifest: Manifest,
    file_digest: Callable[[Path], str] = content_digest,
    *,
    hash_weights: bool = True,
) -> bool:
    """Without `hash_weights`, files in subfolders are known by their size alone, which is quick."""
    for name, expected in manifest.items():
        path = folder / name
        if not path.is_file() or path.stat().st_size != expected["size"]:
            return False
        if (hash_weights or "/" not in name) and file_digest(path) != expected["digest"]:
            return False
    return True


@dataclass(frozen=True, kw_only=True)
class Origin:
    """What made a run, besides the settings and inputs that are in its key."""

    version: str
    """The hash of the code and libraries."""
    precision: str
    canaries: dict[str, Any]
    """What that version's canary gave, by hardware. Empty if the step has none."""
    upgraded: bool = False
    """Whether it was taken over from a store of the first format."""


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One finished run. Its files never change: computing it again makes another entry."""

    folder: Path
    origin: Origin
    files: Manifest
    made: float

    @property
    def name(self) -> str:
        """Its path under `runs/`."""
        return "/".join(self.folder.parts[-3:])


@dataclass(frozen=True)
class Store:
    root: Path

    @property
    def runs(self) -> Path:
        return self.root / "runs"

    @property
    def pruned(self) -> Path:
        """Holds a folder for each day on which something was set aside, laid out like the store."""
        return self.root / "pruned"

    def checkpoints(self, name: str) -> Path:
        return self.root / "checkpoints" / name

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """A private folder on the store's file system."""
        folder = self.root / "drafts" / uuid.uuid4().hex
        folder.mkdir(parents=True)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def folders(self, pattern: str) -> list[Path]:
        """The folders that match `pattern` under `runs/`, whether in place or set aside."""
        found = [*self.runs.glob(pattern), *self.pruned.glob(f"*/runs/{pattern}")]
        return [path for path in found if path.is_dir() and not path.is_symlink()]

    def entries(self, key: str) -> list[Entry]:
        """The entries under `key` whose record can be read, the newest first."""
        entries = []
        for folder in self.folders(f"{key}/*"):
            try:
                record = json.loads((folder / RECORD).read_bytes())
            except (FileNotFoundError, ValueError):
                continue
            entries.append(Entry(folder=folder, origin=Origin(**record.pop("origin")), **record))
        return sorted(entries, key=lambda entry: -entry.made)

    def add(self, key: str, source: Path, origin: Origin) -> Entry:
        """Move the folder `source` into the store."""
        entry = Entry(
            folder=self.runs / key / uuid.uuid4().hex[:20],
            origin=origin,
            files=manifest_of(source),
            made=time.time(),
        )
        record = {"origin": asdict(origin), "files": entry.files, "made": entry.made}
        write_json(source / RECORD, record)
        settle(source, entry.folder)
        return entry

    def set_aside(self, folder: Path) -> None:
        settle(folder, self.pruned / date.today().isoformat() / folder.relative_to(self.root))

    def place_of(self, folder: Path) -> Path:
        """Where an entry's folder belongs under `runs/`, wherever it is now."""
        return self.runs.joinpath(*folder.parts[-3:])

    def bring_back(self, folder: Path) -> Path:
        """Move an entry's folder to its place, if it was set aside, and give that place."""
        if folder != self.place_of(folder):
            settle(folder, self.place_of(folder))
        return self.place_of(folder)

    def register(self, results: Path) -> None:
        """Note a results folder that uses this store, so that pruning spares its runs."""
        link(self.root / "users" / digest(str(results.resolve())), results)
