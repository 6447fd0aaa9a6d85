"""A job's spec, which says what to compute, and its receipt, which says what was computed."""

import gc
import importlib
import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from probcoupling.atomic import write_json
from probcoupling.hashing import digest
from probcoupling.models.hardware import Hardware, Precision
from probcoupling.steps.task import Task
from probcoupling.workflow.store import fingerprint
from probcoupling.workflow.store.entries import Manifest, is_intact
from probcoupling.workflow.store.fingerprint import content_digest, data_digest

STORED_STEPS = frozenset(
    {
        *("train_lora", "train_full", "train_and_read", "scratch"),
        *("read_untouched", "read_icl", "read_trained", "read_nudge", "sample_local"),
    }
)
"""Steps whose results go into the store. Requests to a server are stored one by one instead."""
RECEIPTS = ".*.receipt"

FileDigest = Callable[[Path], str]


@dataclass(frozen=True, kw_only=True)
class Spec:
    step: str
    settings: dict[str, Any]
    precision: Precision | None
    file_digests: dict[str, str]
    stamp: str
    code: str
    """The hash of the step's code and resources."""
    libraries: dict[str, str]
    inputs: dict[str, str]
    """The paths of other jobs' outputs, by role."""
    files: dict[str, str]
    """The paths of files that no job makes, by role."""
    output: str
    """The job's first output, which names the job."""

    @property
    def summary(self) -> dict[str, Any]:
        """All but the paths. The job runs again when this changes."""
        return {
            "step": self.step,
            "settings": self.settings,
            "precision": self.precision,
            "files": self.file_digests,
            "stamp": self.stamp,
            "code": self.code,
            "libraries": self.libraries,
        }

    @property
    def stored(self) -> bool:
        return self.step in STORED_STEPS

    @property
    def version(self) -> str:
        """The hash of the code and of the libraries that this process would run it with."""
        return digest([self.code, fingerprint.library_versions()])

    def inputs_digest(self, file_digest: FileDigest = content_digest) -> str:
        return digest({role: file_digest(Path(path)) for role, path in self.inputs.items()})

    def key(self, file_digest: FileDigest = data_digest) -> str:
        """Names the work in the store, by its settings and its inputs' data but not its code."""
        # 28 and 28.0 are the same setting.
        settings = json.loads(json.dumps(self.settings), parse_float=_whole_as_int)
        work = [settings, self.file_digests, self.inputs_digest(file_digest)]
        return f"{self.step}/{digest(work)}"


def _whole_as_int(text: str) -> float:
    return int(float(text)) if float(text).is_integer() else float(text)


def read_spec(path: Path) -> Spec:
    return Spec(**json.loads(path.read_bytes())["spec"])


def import_step(name: str) -> Callable[..., None]:
    """The step's function, with all that it imports loaded.

    What libraries build on import lasts until exit, so the garbage collector is told to skip it.
    """
    gc.disable()
    try:
        for module in filter(fingerprint.module_file, sorted(fingerprint.step_code(name).imports)):
            importlib.import_module(module)
        steps = importlib.import_module(f"probcoupling.steps.{fingerprint.step_file(name).stem}")
        return getattr(steps, name)
    finally:
        gc.freeze()
        gc.enable()


def compute(
    spec: Spec,
    *,
    out: Path,
    store: Path,
    checkpoints: Path,
    threads: int,
    hardware: Hardware,
    loaded: dict[Any, Any] | None = None,
) -> None:
    """Call the spec's step, which writes its results into `out`."""
    from pydantic import ConfigDict, validate_call

    task = Task(
        inputs={role: Path(path) for role, path in {**spec.inputs, **spec.files}.items()},
        out=out,
        store=store,
        checkpoints=checkpoints,
        threads=threads,
        hardware=hardware,
        spec=spec.summary,
        spec_hash=digest(spec.summary),
        loaded={} if loaded is None else loaded,
    )
    step = validate_call(config=ConfigDict(arbitrary_types_allowed=True))(import_step(spec.step))
    step(task, **spec.settings)


@dataclass(frozen=True, kw_only=True)
class Receipt:
    """A hidden file that a finished job leaves beside its outputs."""

    spec: dict[str, Any]
    """The spec's summary."""
    inputs_digest: str
    store_key: str | None
    """The entry that the outputs came from, as a path under the store's `runs/`."""
    outputs: Manifest = field(default_factory=dict)
    model_files: dict[str, int] = field(default_factory=dict)
    """For a lock file, the path and size of each file of the model that it names."""


def receipt_path(output: str) -> Path:
    return Path(output).with_name(RECEIPTS.replace("*", Path(output).name))


def write_receipt(output: str, receipt: Receipt) -> None:
    write_json(receipt_path(output), asdict(receipt))


def read_receipt(path: Path) -> Receipt | None:
    """None if the file is missing or damaged."""
    try:
        return Receipt(**json.loads(path.read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return None


def why_stale(spec: Spec, file_digest: FileDigest = content_digest) -> str | None:
    """Why the job must run, or None if its outputs are what this spec made of today's inputs."""
    receipt = read_receipt(receipt_path(spec.output))
    if receipt is None:
        return "new"
    if changed := [part for part, now in spec.summary.items() if receipt.spec.get(part) != now]:
        return f"{' and '.join(changed)} changed"
    if not all(Path(path).is_file() for path in spec.inputs.values()):
        return "inputs missing"
    if receipt.inputs_digest != spec.inputs_digest(file_digest):
        return "inputs changed"
    if not is_intact(Path(spec.output).parent, receipt.outputs, file_digest, hash_weights=False):
        return "output missing or damaged"
    sizes = {Path(path): size for path, size in receipt.model_files.items()}
    if not all(path.is_file() and path.stat().st_size == size for path, size in sizes.items()):
        return "model missing or damaged"
    return None
