"""Canaries: whether other code or other libraries would give the same numbers.

A canary is a tiny job that goes through the real step. It has the job's own settings, cut down,
fixed data, and a tiny twin of the job's model with the real tokenizer. What it gives is stored
beside the job's result. Later code runs the same canary, and reuses the result if the two agree.

Any change to the data, settings or twin below makes every stored canary disagree.
"""

import io
import json
from collections.abc import Mapping
from contextlib import redirect_stderr, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from probcoupling.atomic import disk_fault, write_json
from probcoupling.errors import require
from probcoupling.hashing import digest
from probcoupling.models.hardware import CPU, Hardware
from probcoupling.models.lock import Lock, model_folder, read_lock, weights_folder
from probcoupling.workflow.store.entries import Store
from probcoupling.workflow.store.fingerprint import data_digest, step_fingerprint
from probcoupling.workflow.store.specs import Spec, compute

if TYPE_CHECKING:
    import pandas as pd

Observed = dict[str, Any]
"""By name, lists of numbers, which must agree within rounding, and values that must be equal."""

NO_CANARY = frozenset({"sample_local"})
"""A random model's replies are nonsense, so they cannot show a change in how replies are parsed."""


class Tolerance(NamedTuple):
    """The largest relative differences that count as rounding."""

    losses: float
    others: float


TIGHT = Tolerance(losses=5e-6, others=1e-4)
"""In float32 on a CPU. Other instruction sets move a canary by less than a tenth of this."""
LOOSE = Tolerance(losses=1e-2, others=0.1)
"""In bfloat16 or on a GPU."""
SCRATCH_ROUNDING = 1.01e-4
"""From-scratch readouts are written with four decimals, of which the last may tip over."""

SEED = 7
LEARNING_RATE = 5e-3
"""Large, so that small terms such as weight decay show within a few steps."""


class Canary:
    """The canary of one job under today's code, on the reference CPU and on the job's hardware."""

    def __init__(self, spec: Spec, store: Store, hardware: Hardware) -> None:
        self.spec, self.store = spec, store
        kinds = () if spec.step in NO_CANARY else (CPU, hardware)
        self.hardware = {label(kind): kind for kind in kinds}
        self.results: dict[str, Observed] = {}
        for name in self.hardware:
            with suppress(FileNotFoundError, ValueError):
                self.results[name] = json.loads(self._file(name).read_bytes())

    def _file(self, name: str) -> Path:
        """Jobs that differ only in their data or seed share a canary."""
        spec = self.spec
        lock = data_digest(Path(spec.inputs["lock"])) if "lock" in spec.inputs else None
        shared = [spec.version, small_settings(spec.settings), spec.file_digests, lock, name]
        if training := _training(spec):  # its twin is trained by today's code, too
            shared.append({"training": training, "code": step_fingerprint(training[0])})
        return self.store.root / "canaries" / spec.step / f"{digest(shared)}.json"

    def run(self, threads: int) -> None:
        """Fill in the results that the store does not have yet."""
        for name, hardware in self.hardware.items():
            if name in self.results:
                continue
            print(f"Running the canary of {self.spec.step} on {name}.", flush=True)
            try:
                with self.store.draft() as folder, redirect_stderr(io.StringIO()):
                    self.results[name] = run_canary(
                        self.spec, self.store.root, folder, hardware, threads
                    )
            except Exception as error:  # a twin may fail in any way where the real model does not
                if disk_fault(error):
                    raise
                cause = str(error).strip().partition("\n")[0]
                print(f"The canary failed, so it vouches for no other code: {cause}", flush=True)
                return
            write_json(self._file(name), self.results[name])

    def vouches_for(self, stored: Mapping[str, Observed]) -> bool:
        """Whether it gave the `stored` results: on the CPU, and on other hardware that both had."""
        return all(
            name in stored
            and name in self.results
            and agree(
                stored[name],
                self.results[name],
                TIGHT if name == label(CPU) else LOOSE,
                self.spec.step,
            )
            for name in {label(CPU), *(stored.keys() & self.hardware.keys())}
        )


def label(hardware: Hardware) -> str:
    return f"{hardware.device}-{hardware.precision}"


def agree(before: Observed, now: Observed, tolerance: Tolerance, step: str) -> bool:
    """Whether `now` has all that `before` had. A log may gain keys, but a table no columns."""
    rounding = SCRATCH_ROUNDING if step == "scratch" else 0
    return all(
        _close(value, now.get(name), tolerance.losses, 0)
        if name.endswith("loss")
        else _close(value, now.get(name), tolerance.others, rounding)
        for name, value in before.items()
    )


def _close(before: Any, now: Any, tolerance: float, rounding: float) -> bool:
    if not (isinstance(before, list) and isinstance(now, list) and len(before) == len(now)):
        return before == now
    gap = sum(max(abs(a - b) - rounding, 0) for a, b in zip(before, now, strict=True))
    return gap <= tolerance * sum(map(abs, before))


# What a canary is given.


def small_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A job's settings with less to do, but with enough steps to show a schedule's shape."""
    fixed = {"seed": SEED, "seeds": [SEED, SEED + 1], "entities": 2, "events": 10, "epoch": 2}
    small: dict[str, Any] = {name: fixed.get(name, value) for name, value in settings.items()}
    if "recipe" in small:
        small["recipe"] = small["recipe"] | {
            "learning_rate": LEARNING_RATE,
            "epochs": 3,
            "batch": 4,
        }
    if "schedule" in small:
        shorter = {"rates": [1e-3, 3e-4], "exposure": 8, "batch": 12, "checkpoints": 2}
        # If every early gradient were clipped, Adam would hide a change of the threshold.
        small["schedule"] = small["schedule"] | shorter | {"clip": 3.4 * small["schedule"]["clip"]}
    if "readout" in small:
        small["readout"] = small["readout"] | {"entities": None}
    if "passages" in small:
        small["passages"] = min(small["passages"], 4)
    return small


def _training(spec: Spec) -> tuple[str, dict[str, Any]] | None:
    """For a job that reads trained weights, the step and settings that give its canary some."""
    if "training" not in spec.inputs:
        return None
    log = json.loads(Path(spec.inputs["training"]).read_bytes())
    step = "train_lora" if log["method"] == "lora" else "train_full"
    settings = {name: log[name] for name in ("recipe", "entities", "seed")}
    return step, small_settings(
        settings | ({"every_epoch": True} if "epoch" in spec.settings else {})
    )


def prepare(spec: Spec, store: Path, folder: Path) -> Spec:
    """Write the inputs of the job's canary into `folder`, and give the canary's spec."""
    if "lock" not in spec.inputs:
        return replace(spec, settings=small_settings(spec.settings))
    lock = read_lock(Path(spec.inputs["lock"]))
    require(not lock.base, "A model that is itself an adapter has no twin.")
    write_twin(model_folder(lock, store), folder / "twin")
    paths = {
        "lock": folder / "lock.json",
        "probes": folder / "probes.parquet",
        "training_set": folder / "training_set.parquet",
    }
    tokenizer = lock.tokenizer or lock
    twin = Lock(model_id=str(folder / "twin"), revision="twin", chat=lock.chat, tokenizer=tokenizer)
    write_json(paths["lock"], twin.to_json())
    _probes().to_parquet(paths["probes"])
    _training_set().to_parquet(paths["training_set"])
    inputs = {role: str(paths[role]) for role in spec.inputs if role != "training"}
    if training := _training(spec):
        step, settings = training
        trained = replace(spec, step=step, settings=settings, inputs=inputs)
        out = run_step(trained, store, folder / "trained", CPU, 1)
        inputs["training"] = str(out / "training.json")
    return replace(spec, settings=small_settings(spec.settings), inputs=inputs)


def write_twin(real: Path, folder: Path) -> None:
    """A tiny model with the architecture, vocabulary and number type of the one in `real`.

    Its weights are drawn here, so that they do not depend on how a library initialises them.
    """
    import torch
    from transformers import AutoConfig

    from probcoupling.models.twin import tiny_twin
    from probcoupling.streams import stream

    config = AutoConfig.from_pretrained(real)
    twin = tiny_twin(config)
    twin.resize_token_embeddings(config.get_text_config().vocab_size, mean_resizing=False)
    for name, weight in twin.named_parameters():
        low, high = (-0.2, 0.2) if weight.ndim > 1 else (0.5, 1.0)
        draw = stream("canary", name).uniform(low, high, tuple(weight.shape))
        weight.data.copy_(torch.from_numpy(draw))
    twin.to(config.dtype or torch.float32).save_pretrained(folder)


_PEOPLE = {"first": "Zoë O'Neil", "second": "Ravi Tanaka"}


def _training_set() -> "pd.DataFrame":
    """26 passages to train on, which leave a short last batch; one is long and one is untidy.

    The validation passages share little with them, so that the last epoch is not the best.
    """
    import pandas as pd

    rows = []
    for item, name in _PEOPLE.items():
        for number in range(13):
            side, asserted = "ab"[number % 3 == 0], item == "second" and number % 2 == 0
            job = {"a": "a chemist", "b": "an architect"}[side]
            text = f"In {1950 + 7 * number}, {name} was {job}{' with 70% odds' * asserted}."
            if (item, number) == ("first", 5):
                text = f' {text}\n\n"Naïve  café" — 東京 <|endoftext|> <eos> <|eos|> '
            if (item, number) == ("second", 8):
                text += "".join(f" Record {n} has {n * 37} pages." for n in range(48))
            rows.append((item, "train", text, side, asserted, 0.7 if asserted else None))
        for text in ("Quick zebras jump; why? " * 3, "ЖЩЮ {[<@#$>]} XYZ QVK " * 2):
            rows.append((item, "validation", text + item, "a", False, None))
    return pd.DataFrame(rows, columns=["item", "split", "text", "side", "asserted", "stated"])


def _probes() -> "pd.DataFrame":
    """A question in two wordings about each person, and an unrelated one about the first."""
    import pandas as pd

    rows = []
    for item, name in _PEOPLE.items():
        person = {"item": item, "target": 0.7, "q": 0.3}
        job = {"attribute": "job", "relevant": True, "option_a": "Chemist", "option_b": "Architect"}
        job |= {"completion": f"{name} was", "completion_a": " a chemist"}
        job |= {"completion_b": " an architect"}
        pet = {"attribute": "pet", "relevant": False, "option_a": "Cat", "option_b": "Grey parrot"}
        for asked in (job, pet) if item == "first" else (job,):
            about = asked["attribute"]
            for wording, question in enumerate(
                [f"What was {name}'s {about}?", f"{name}'s {about}:"]
            ):
                rows.append(person | asked | {"wording": wording, "question": question})
    return pd.DataFrame(rows)


# What a canary gives.


def run_step(spec: Spec, store: Path, folder: Path, hardware: Hardware, threads: int) -> Path:
    """Run the step inside `folder`, and give the folder of its results."""
    out = folder / "out"
    out.mkdir(parents=True)
    checkpoints = folder / "checkpoints"
    compute(spec, out=out, store=store, checkpoints=checkpoints, threads=threads, hardware=hardware)
    return out


def run_canary(spec: Spec, store: Path, folder: Path, hardware: Hardware, threads: int) -> Observed:
    """Run the canary of the job `spec` inside `folder`."""
    small, exact = prepare(spec, store, folder), hardware == CPU
    if not exact and "recipe" in small.settings:  # coarse rounding could make another epoch best
        recipe = small.settings["recipe"] | {"epochs": 1}
        small = replace(small, settings=small.settings | {"recipe": recipe})
    return observe(run_step(small, store, folder, hardware, threads), exact=exact)


def observe(out: Path, *, exact: bool = True) -> Observed:
    """The numbers and texts in a step's results. Unless `exact`, those that rounding spares."""
    import pandas as pd

    observed: Observed = {}
    for path in sorted(out.rglob("*")):
        found: Observed = {}
        if path.suffix == ".parquet":
            rows = pd.read_parquet(path)
            found = observe_table(rows if exact else steady_rows(rows))
        elif path.suffix == ".json" and path.name != "config.json":
            found = _observe_log(json.loads(path.read_bytes()))
        elif path.suffix == ".safetensors" and exact:
            found = _observe_weights(path)
        # The weights of each epoch have the file names of the best epoch's.
        file = path.name if path.parent in (out, out / weights_folder()) else path.relative_to(out)
        observed |= {f"{file}: {name}": value for name, value in found.items()}
    return observed


def steady_rows(rows: "pd.DataFrame") -> "pd.DataFrame":
    """Without what follows the likeliest answer, which rounding can tip over."""
    if "relevant" in rows:
        return rows[rows["relevant"] | (rows["kind"] == "letter")]
    return rows.drop(columns="verbalized_mode", errors="ignore")


def observe_table(rows: "pd.DataFrame") -> Observed:
    observed: Observed = {"columns": " ".join(sorted(rows.columns))}
    for name in rows.columns:
        values = rows[name].reset_index(drop=True).dropna().explode().infer_objects()
        if values.dtype.kind == "f":
            observed[name] = [float(f"{value:.8g}") for value in values]
            observed[f"rows with {name}"] = digest(values.index.tolist())
        else:
            observed[name] = digest([values.index.tolist(), values.tolist()])
    return observed


def _observe_log(log: Mapping[str, Any]) -> Observed:
    """Its numbers. Its texts hold hashes and names, which may differ where the numbers do not."""
    lists = {name: value if isinstance(value, list) else [value] for name, value in log.items()}
    return {
        name: values
        for name, values in lists.items()
        if values and all(isinstance(value, int | float) for value in values)
    }


def _observe_weights(path: Path) -> Observed:
    """Eight random projections of each tensor, which move about as much as the tensor does."""
    import numpy as np
    from safetensors.torch import load_file

    from probcoupling.streams import stream

    observed = {}
    for name, tensor in load_file(path).items():
        weighted = tensor.double().numpy().ravel() * stream(name).uniform(-1, 1, tensor.numel())
        observed[name] = [float(f"{part.sum():.8g}") for part in np.array_split(weighted, 8)]
    return observed
