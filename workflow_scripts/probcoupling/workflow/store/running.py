"""Carry out a job: from the store if it is there, else by running its step.

A step's module is imported only when something must be computed, so a plain hit loads no torch.
"""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from probcoupling.atomic import link, replacing
from probcoupling.errors import InputError, require
from probcoupling.hashing import digest
from probcoupling.models.hardware import CPU, Hardware, choose_hardware
from probcoupling.models.lock import (
    Lock,
    is_weights_folder,
    model_folder,
    read_lock,
    require_unchanged,
    weights_folder,
)
from probcoupling.workflow.launch import Launch, current_launch
from probcoupling.workflow.store import fingerprint, upgrade
from probcoupling.workflow.store.canary import Canary
from probcoupling.workflow.store.entries import Entry, Origin, Store, is_intact, manifest_of
from probcoupling.workflow.store.fingerprint import content_digest, folder_stamp
from probcoupling.workflow.store.specs import (
    Receipt,
    Spec,
    compute,
    import_step,
    read_receipt,
    read_spec,
    receipt_path,
    write_receipt,
)

EDITED = "was edited after this job was planned. Run the same command again."


def run_job(
    spec_file: Path,
    threads: int,
    loaded: dict[Any, Any] | None = None,
    computing: Callable[[], AbstractContextManager[None]] = nullcontext,
) -> None:
    """`loaded` is the task's. `computing()` surrounds the step itself, and not its canary."""
    launch, spec = current_launch(), read_spec(spec_file)
    store = Store(Path(launch.settings["store"]))
    with store.draft() as draft:
        job = _RunningJob(spec, spec.inputs_digest(), store, draft, threads, loaded, computing)
        entry = None
        if spec.stored:
            entry = job.find_or_compute(launch)
        else:
            job.compute_afresh()
        require(spec_file.exists(), f"A later run wants {spec.output} with other settings.")
        publish(entry.folder if entry else draft, Path(spec.output).parent)
        receipt = Receipt(
            spec=spec.summary,
            inputs_digest=job.inputs_digest,
            store_key=entry.name if entry else None,
            outputs=entry.files if entry else manifest_of(draft),
            model_files=_model_files(Path(spec.output), store) if spec.step == "fetch" else {},
        )
        write_receipt(spec.output, receipt)


@dataclass(frozen=True)
class _RunningJob:
    spec: Spec
    inputs_digest: str
    """That of its inputs when it started."""
    store: Store
    draft: Path
    threads: int
    loaded: dict[Any, Any] | None
    computing: Callable[[], AbstractContextManager[None]]

    def compute_afresh(self) -> None:
        """For a step whose results are not stored."""
        name = f"{self.spec.step}/{self.inputs_digest}/{digest(self.spec.summary)}"
        checkpoints = self.store.checkpoints(name)
        with self._unchanged_sources(checkpoints):
            self._compute(checkpoints, CPU)
        shutil.rmtree(checkpoints, ignore_errors=True)

    def find_or_compute(self, launch: Launch) -> Entry:
        """The entry with the job's result: one that still holds, or else a new one."""
        spec, store, threads = self.spec, self.store, self.threads
        key, reuse = spec.key(), spec.output not in launch.forced
        gpus, precision = launch.requests[spec.output]["gpus"], spec.precision or "float32"
        on_gpu = gpus or launch.settings["device"] == "cuda"
        device: Literal["cpu", "cuda"] = "cuda" if on_gpu else "cpu"
        if on_gpu:  # Asking the GPU would load torch, and all but the oldest have bfloat16.
            likely = Hardware(device, "bfloat16" if precision == "auto" else precision)
        else:
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
            likely = choose_hardware(device, precision)
        if reuse and (entry := self._find(key, likely, Canary(spec, store, likely))):
            self._require_same_inputs()
            return entry

        hardware = choose_hardware(device, precision)
        checkpoints = store.checkpoints(f"{key}/{hardware.precision}-{spec.version}")
        with self._unchanged_sources(checkpoints):
            canary = Canary(spec, store, hardware)
            canary.run(threads)
            origin = Origin(
                version=spec.version, precision=hardware.precision, canaries=canary.results
            )
            if reuse and (
                entry := self._find(key, hardware, canary)
                or upgrade.take_over(spec, key, store, origin, threads)
            ):
                return entry
            self._compute(checkpoints, hardware)
        entry = store.add(key, self.draft, origin)
        shutil.rmtree(checkpoints, ignore_errors=True)
        return entry

    def _find(self, key: str, hardware: Hardware, canary: Canary) -> Entry | None:
        """The newest whole entry that today's code would make again on this hardware."""
        spec = self.spec
        for entry in self.store.entries(key):
            origin = entry.origin
            # The first format had no `precision` setting: its runs had what is now called `auto`.
            automatic = origin.upgraded and spec.precision == "auto"
            if origin.precision != hardware.precision and not automatic:
                continue
            if origin.version != spec.version and not canary.vouches_for(origin.canaries):
                continue
            if is_intact(entry.folder, entry.files):
                print(f"Found in the store: {spec.output}")
                return replace(entry, folder=self.store.bring_back(entry.folder))
            print(f"{entry.folder} is damaged, so it is not used.")
        return None

    def _compute(self, checkpoints: Path, hardware: Hardware) -> None:
        print(f"Computing {self.spec.step}: {self.spec.output}", flush=True)
        with self.computing():
            compute(
                self.spec,
                out=self.draft,
                store=self.store.root,
                checkpoints=checkpoints,
                threads=self.threads,
                hardware=hardware,
                loaded=self.loaded,
            )

    @contextmanager
    def _unchanged_sources(self, checkpoints: Path) -> Iterator[None]:
        """Make sure that the code, inputs and model in use are those that the result will name."""
        spec, store = self.spec, self.store.root
        require_same_code(spec)
        import_step(spec.step)
        require_same_code(spec)  # again, as the import can take many seconds
        self._require_same_inputs()
        if "training" in spec.inputs:
            _require_whole_weights(spec.inputs["training"])
        lock = read_lock(Path(spec.inputs["lock"])) if "lock" in spec.inputs else None
        folders = _model_folders(lock, store) if lock else []
        stamp = folder_stamp(folders)
        if lock:
            require_unchanged(lock, store)
        try:
            yield
        finally:
            try:
                self._require_same_inputs()
                if lock and folder_stamp(folders) != stamp:
                    require_unchanged(lock, store)
            except InputError:
                shutil.rmtree(checkpoints, ignore_errors=True)
                raise

    def _require_same_inputs(self) -> None:
        spec = self.spec
        require(spec.inputs_digest() == self.inputs_digest, f"An input of {spec.output} {EDITED}")
        for role, path in spec.files.items():
            require(content_digest(Path(path)) == spec.file_digests[role], f"{path} {EDITED}")


def require_same_code(spec: Spec) -> None:
    fingerprint.forget()
    code = fingerprint.step_fingerprint(spec.step)
    require(code == spec.code, f"The code or a resource of step {spec.step} {EDITED}")


def _require_whole_weights(log: str) -> None:
    """Planning knows weights by their size alone. Without its receipt, their job runs again."""
    receipt, folder = read_receipt(receipt_path(log)), Path(log).parent
    if not (receipt and is_intact(folder, receipt.outputs)):
        receipt_path(log).unlink(missing_ok=True)
        raise InputError(f"The weights in {folder} are damaged. Run the same command again.")


def _model_folders(lock: Lock, store: Path) -> list[Path]:
    return [model_folder(part, store) for part in lock.parts]


def _model_files(lock: Path, store: Store) -> dict[str, int]:
    folders = _model_folders(read_lock(lock), store.root)
    files = (path for folder in folders for path in folder.glob("[!.]*") if path.is_file())
    return {str(path): path.stat().st_size for path in files}


def publish(source: Path, folder: Path) -> None:
    """Copy files, so that no study can alter an entry; link to folders, which hold weights."""
    if (source / weights_folder()).is_dir():  # an earlier training may have kept more epochs
        for old in list(folder.glob("*")):
            if old.is_symlink() and is_weights_folder(old.name) and old.name != weights_folder():
                old.unlink()
    for path in source.glob("[!.]*"):
        place = folder / path.name
        if path.is_dir():
            if place.is_dir() and not place.is_symlink():  # a copy of `results/` followed the link
                shutil.rmtree(place)
            link(place, path)
        else:
            with replacing(place) as draft:
                shutil.copyfile(path, draft)
