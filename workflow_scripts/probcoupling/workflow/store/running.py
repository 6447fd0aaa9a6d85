"""Carry out an order: from the store if it is there, else by running its step.

A step's module is imported only on a miss, so a hit never loads torch.
"""

import gc
import importlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from probcoupling.atomic import link, replacing
from probcoupling.errors import require
from probcoupling.models.hardware import Hardware, choose_hardware
from probcoupling.steps.task import Task
from probcoupling.workflow.gpus import claim_gpus
from probcoupling.workflow.launch import current_launch
from probcoupling.workflow.store import fingerprint
from probcoupling.workflow.store.entries import Store
from probcoupling.workflow.store.order import Order, read_order, write_receipt

EDITED = "was edited after this job was planned. Run the same command again."


def require_unedited(order: Order) -> None:
    """Refuse to file work under a spec that the code or files on disk no longer match."""
    fingerprint.forget()
    now = fingerprint.step_fingerprint(order.spec["step"])
    require(now["code"] == order.spec["code"], f"The code of step {order.spec['step']} {EDITED}")
    for name, content in now["resources"].items():
        require(content == order.spec["resources"][name], f"resources/{name} {EDITED}")
    for role, path in order.files.items():
        content = fingerprint.content_digest(Path(path))
        require(content == order.spec["files"][role], f"{path} {EDITED}")


def import_step(name: str) -> Callable[..., None]:
    """What libraries build on import lasts until exit, so the collector need never search it."""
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
    order: Order, *, out: Path, store: Store, checkpoints: Path, threads: int, hardware: Hardware
) -> None:
    from pydantic import ConfigDict, validate_call

    require_unedited(order)
    step = import_step(order.spec["step"])
    require_unedited(order)  # again, as the import can take many seconds
    task = Task(
        inputs={role: Path(path) for role, path in {**order.inputs, **order.files}.items()},
        out=out,
        store=store.root,
        checkpoints=checkpoints,
        threads=threads,
        hardware=hardware,
        spec=order.spec,
        spec_hash=order.spec_hash,
    )
    run = validate_call(config=ConfigDict(arbitrary_types_allowed=True))(step)
    run(task, **order.spec["settings"])


def publish(source: Path, folder: Path) -> None:
    """Copy files, so that no study can alter an entry; link to folders, which hold weights."""
    for path in source.iterdir():
        if path.is_dir():
            link(folder / path.name, path)
        else:
            with replacing(folder / path.name) as draft:
                shutil.copyfile(path, draft)


def run_job(spec_file: Path, threads: int) -> None:
    launch = current_launch()
    store = Store(Path(launch.settings["store"]))
    order = read_order(spec_file)
    inputs = order.inputs_digest()
    key = order.store_key(inputs)
    checkpoints = store.checkpoints(key or order.spec_hash)
    with store.draft() as draft:
        if key and (found := store.find(key, any_code=launch.settings["keep_runs"])):
            print(f"Found in the store: {order.output}")
            if found != key:
                store.alias(key, found)
        else:
            print(f"Computing {order.spec['step']}: {order.output}", flush=True)
            gpus = launch.requests[order.output]["gpus"]
            with claim_gpus(launch.local_gpus, gpus):
                on_gpu = order.stored and (gpus or launch.settings["device"] == "cuda")
                if not on_gpu:
                    os.environ["CUDA_VISIBLE_DEVICES"] = ""
                precision = launch.settings["precision"]
                hardware = choose_hardware("cuda" if on_gpu else "cpu", precision)
                compute(
                    order,
                    out=draft,
                    store=store,
                    checkpoints=checkpoints,
                    threads=threads,
                    hardware=hardware,
                )
            require(order.inputs_digest() == inputs, f"An input of {order.output} {EDITED}")
            if key:
                store.add(key, draft)
        shutil.rmtree(checkpoints, ignore_errors=True)
        require(spec_file.exists(), f"A later run wants {order.output} with other settings.")
        publish(store.runs / key if key else draft, Path(order.output).parent)
        write_receipt(order, inputs)
