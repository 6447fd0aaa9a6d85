"""Run the code of commit 30ea6a0 to make `project/`, or the canaries that ship for its runs.

python -m tests.workflow.format_1.make {project,canaries} CHECKOUT_OF_30ea6a0
"""

import itertools
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from testbed.chat_server import KEY_VARIABLE, MODEL, serve

PROJECT = Path(__file__).parent / "project"
ARCHITECTURES = ("gemma2", "llama", "mistral", "olmo2", "qwen2", "qwen3")
"""All that the old code could train."""

RECIPE = {"weight_decay": 0.01, "warmup": 0.05, "clip": 1.0}
READOUT = {"wordings": 1, "unrelated": True, "completion": True}
TRAINING = {"entities": 2, "seed": 7}
SCHEDULE = {"decay": 0.2, "weight_decay": 0.01, "clip": 1.0}
SETTINGS = {
    "train_lora": TRAINING | {"recipe": RECIPE | {"rank": 14, "alpha": 28}},
    "train_full": TRAINING | {"recipe": RECIPE},
    "train_and_read": TRAINING | {"recipe": RECIPE, "readout": READOUT},
    "scratch": {"events": 10, "seeds": [7, 8], "schedule": SCHEDULE},
    **dict.fromkeys(["read_untouched", "read_icl", "read_trained"]),
}

OLD_PROGRAM = """
import importlib, json, sys
from pathlib import Path
from pydantic import ConfigDict, validate_call
from probcoupling.cache.fingerprint import step_fingerprint
from probcoupling.steps.task import Task

steps, jobs = json.load(sys.stdin)
for step, settings, inputs, folder in jobs:
    task = Task(
        inputs={role: Path(path) for role, path in inputs.items()}, out=Path(folder, "out"),
        store=Path(folder), checkpoints=Path(folder, "checkpoints"),
        threads=1, spec={}, spec_hash="",
    )
    task.out.mkdir(parents=True)
    run = importlib.import_module(f"probcoupling.steps.{step}").run
    validate_call(config=ConfigDict(arbitrary_types_allowed=True))(run)(task, **settings)
print(json.dumps({step: step_fingerprint(step) for step in steps}))
"""


def configure(folder, url):
    endpoint = {"model": MODEL, "base_url": url, "key_variable": KEY_VARIABLE}
    site = {"study": "trained.yaml", "registry": {"hosted": {"endpoint": endpoint}}}
    (folder / "config.yaml").write_text(json.dumps(site) + "\n")


def old_environment(old):
    return os.environ | {"PYTHONPATH": str(old / "workflow_scripts"), "CUDA_VISIBLE_DEVICES": ""}


def make_project(old, work):
    shutil.copytree(old, work, ignore=shutil.ignore_patterns(".*"), dirs_exist_ok=True)
    for name in ("trained.yaml", "hosted.yaml", "mine.csv"):
        shutil.copy(PROJECT / name, work)
    count = itertools.count()

    def write(body):
        if "heavier" not in body["messages"][0]["content"]:
            return f"word{next(count)}"
        return "0.8" if len(body["messages"]) > 1 else "AAB"[next(count) % 3]

    with serve(write) as server:
        configure(work, server.url)
        for study, more in (("trained", ["table2"]), ("hosted", [])):
            targets = [f"results/{study}/tables/items.parquet", *more]
            command = [sys.executable, "-m", "snakemake", *targets, "--cores", "1"]
            command += ["--config", f"study={study}.yaml"]
            subprocess.run(command, cwd=work, env=old_environment(work), check=True)
    for name in ("results", "store"):
        shutil.rmtree(PROJECT / name, ignore_errors=True)
        skipped = shutil.ignore_patterns("logs", "launches", "README.md")
        shutil.copytree(work / name, PROJECT / name, symlinks=True, ignore=skipped)


def make_canaries(old, work):
    from probcoupling.shipped import resource
    from probcoupling.workflow.store import canary, upgrade

    names = [f"{step} {kind}" for step in upgrade.TRAINING for kind in ARCHITECTURES]
    names += [f"scratch {s} {c}" for s in ("S", "M", "L", "XL") for c in ("paired", "control")]
    shipped = {"steps": {step: {"settings": settings} for step, settings in SETTINGS.items()}}
    resource("store-format-1.json").write_text(json.dumps(shipped))
    jobs = []
    for name in names:
        folder = work / name
        spec = canary.prepare(upgrade.shipped_job(name, folder / "model"), folder, folder)
        if "lock" in spec.inputs:  # the old code looks for the tokenizer beside the weights
            for path in [*folder.glob("model/tokenizer*"), *folder.glob("model/*.jinja")]:
                shutil.copy(path, folder / "twin")
            lock = {"model_id": str(folder / "twin"), "revision": "twin", "chat": True}
            Path(spec.inputs["lock"]).write_text(json.dumps(lock))
        jobs.append([spec.step, spec.settings, spec.inputs, str(folder)])
    hashes = subprocess.check_output(
        [sys.executable, "-P", "-c", OLD_PROGRAM],
        input=json.dumps([list(SETTINGS), jobs]),
        env=old_environment(old),
        text=True,
    )
    for step, known in json.loads(hashes).items():
        shipped["steps"][step] |= known
    shipped["canaries"] = {name: canary.observe(work / name / "out") for name in names}
    resource("store-format-1.json").write_text(json.dumps(shipped, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        make = {"project": make_project, "canaries": make_canaries}[sys.argv[1]]
        make(Path(sys.argv[2]).resolve(), Path(temporary))
