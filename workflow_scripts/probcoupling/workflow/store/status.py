"""The head process's view: which jobs are done, and the spec files that make the others run."""

import json
import os
import time
from contextlib import suppress
from dataclasses import asdict
from functools import cache
from pathlib import Path

from probcoupling.atomic import explained_disk_faults, write_json
from probcoupling.errors import require
from probcoupling.hashing import digest
from probcoupling.workflow.store import upgrade
from probcoupling.workflow.store.entries import Store, is_intact
from probcoupling.workflow.store.fingerprint import content_digest, data_digest
from probcoupling.workflow.store.specs import (
    Spec,
    read_receipt,
    read_spec,
    receipt_path,
    why_stale,
)
from probcoupling.workflow.study import Study

DONE = "done"
STORED = "in the store"
CHECKED = "only if its numbers changed"
UNSURE = "only if its inputs change"
FREE = (DONE, STORED)


class Specs:
    """A study's spec files. Each is the input through which Snakemake learns to run a job."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.placed: dict[str, Path] = {}
        """The spec files so far, by the job's first output."""
        self._file_digest = cache(content_digest)
        self._claim = Path(study.layout.root, "specs", "study.json")
        self._require_own_folder()

    def _require_own_folder(self) -> None:
        """A results folder is named after its study file, and two files may have one name."""
        mine, other = self.study.settings.study_file, ""
        with suppress(FileNotFoundError, ValueError):
            other = json.loads(self._claim.read_bytes())
        require(
            not (mine and Path(other).is_file()) or Path(other).samefile(mine),
            f"study: {mine} would overwrite {self.study.layout.root}, which holds the results of "
            f"{other}. Rename one of the two files.",
        )

    def place(self, output: str) -> Path:
        """The job's spec file, which is newer than its outputs if they are stale.

        The time written into it also defeats Snakemake's checksums, so neither file times nor
        `.snakemake/` can make a stale output count as done.
        """
        if output not in self.placed:
            spec = self.study.jobs[output].spec(self._file_digest)
            path = Path(self.study.layout.specs(output), f"{digest(spec.summary)}.json")
            if why_stale(spec, self._file_digest) or not _holds(path, spec):
                with explained_disk_faults():
                    write_json(path, {"spec": asdict(spec), "written": time.time()})
                written = path.stat().st_mtime
                with suppress(FileNotFoundError):
                    if Path(output).stat().st_mtime >= written:
                        os.utime(output, (written - 1, written - 1))
            self.placed[output] = path
        return self.placed[output]

    def start(self) -> None:
        """Take charge of the results folder. A dry run never does, and so disturbs no job."""
        settings, store = self.study.settings, Store(Path(self.study.settings.store))
        with explained_disk_faults():
            store.register(Path(self.study.layout.root))
            if not self._claim.exists():
                upgrade.note_inputs(self.study.jobs.values(), store)
            write_json(self._claim, settings.study_file and os.path.relpath(settings.study_file))
        # A job left over from an earlier run finds its spec gone, and publishes nothing.
        for current in self.placed.values():
            for path in set(current.parent.glob("*.json")) - {current}:
                path.unlink()


def _holds(path: Path, spec: Spec) -> bool:
    try:
        return read_spec(path) == spec
    except (FileNotFoundError, ValueError):
        return False


def statuses(study: Study) -> dict[str, str]:
    """For each job, by first output: one of the four above, or the reason that it must run."""
    store = Store(Path(study.settings.store))
    file_digest, input_digest = cache(content_digest), cache(data_digest)

    def in_store(spec: Spec) -> str | None:
        # Only the machine that runs a job knows what `auto` is there, so any precision counts.
        versions = {
            entry.origin.version: entry.origin.canaries
            for entry in store.entries(spec.key(input_digest))
            if spec.precision in (None, "auto", entry.origin.precision)
            and is_intact(entry.folder, entry.files, hash_weights=False)
        }
        if spec.version in versions:
            return STORED
        checked = any(versions.values()) or upgrade.old_runs(spec, store, input_digest)
        return CHECKED if checked else None

    status: dict[str, str] = {}
    for output, job in study.jobs.items():
        spec = job.spec(file_digest)
        reason = why_stale(spec, file_digest)
        if all(status[study.maker(path).output] == DONE for path in job.inputs.values()):
            status[output] = (spec.stored and in_store(spec)) or reason if reason else DONE
        elif reason is None or reason.startswith("inputs"):
            status[output] = UNSURE
        else:
            status[output] = CHECKED if spec.stored and _same_work(spec) else reason
    return status


def _same_work(spec: Spec) -> bool:
    """Whether the job's outputs were made with these settings, if by other code."""
    receipt = read_receipt(receipt_path(spec.output))
    work = {part: spec.summary[part] for part in ("step", "settings", "files", "precision")}
    return bool(receipt and all(receipt.spec.get(part, now) == now for part, now in work.items()))
