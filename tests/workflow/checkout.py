"""A throwaway copy of the project, driven as a user would drive it."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from probcoupling.models.hardware import cpu_has_bfloat16

ROOT = Path(__file__).parents[2]
PARTS = ("rules", "resources", "workflow_scripts", "envs", "slurm", "profiles", "examples")
PACKAGE = "workflow_scripts/probcoupling"
BFLOAT16_SLACK = 0.02 * cpu_has_bfloat16()
"""What rounding may add between two runs on a CPU where `precision: auto` is bfloat16."""
LORA = "runs/occupation/tiny-random/frequency-concise/lora/0"
NO_CURVES = {"context_passages": 10, "read_every_epoch": False}
"""Most tests take `smoke` without its sweep and learning curves, which double its runs."""


@dataclass
class Checkout:
    path: Path
    env: dict = field(default_factory=dict)

    @classmethod
    def fresh(cls, path):
        for part in PARTS:
            shutil.copytree(ROOT / part, path / part)
        shutil.copy(ROOT / "Snakefile", path)
        checkout = cls(path)
        checkout.configure()
        return checkout

    def copy(self, path):
        shutil.copytree(self.path, path, symlinks=True)
        return Checkout(path, dict(self.env))

    @property
    def results(self):
        return self.path / "results/smoke"

    def start(self, *arguments, **options):
        return subprocess.Popen(
            [sys.executable, "-m", "snakemake", *arguments],
            cwd=self.path,
            env={**os.environ, "HF_HUB_OFFLINE": "1", **self.env},
            text=True,
            **({"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT} | options),
        )

    def snakemake(self, *arguments, succeeds=True):
        process = self.start(*arguments)
        output, _ = process.communicate(timeout=1200)
        assert (process.returncode == 0) == succeeds, output[-6000:]
        return output

    def pending(self, *arguments):
        """The first output of each job that a dry run lists, within the study's folder."""
        output = self.snakemake("--dry-run", *(arguments or ["all"]))
        return set(re.findall(r"^ +output: results/[^/]+/([^,\s]+)", output, re.MULTILINE))

    def computed(self, *arguments):
        """Run, and give the steps that were computed and not found in the store."""
        for folder in self.path.glob("results/*/logs"):
            shutil.rmtree(folder)
        self.snakemake(*arguments)
        logs = sorted(self.path.glob("results/*/logs/**/*.log"), key=lambda f: f.stat().st_mtime_ns)
        text = "\n".join(log.read_text() for log in logs)
        return re.findall(r"^Computing (\w+):", text, re.MULTILINE)

    def configure(self, site=None, **overrides):
        config = {"study": "smoke", **(site or {}), "overrides": {"smoke": NO_CURVES | overrides}}
        (self.path / "config.yaml").write_text(yaml.safe_dump(config))

    def append(self, name, text):
        with (self.path / name).open("a") as file:
            file.write(f"\n{text}\n")

    def replace(self, name, old, new):
        text = (self.path / name).read_text()
        assert old in text
        (self.path / name).write_text(text.replace(old, new))


def model_work(outputs):
    return {output for output in outputs if output.startswith(("runs/", "synthetic/"))}
