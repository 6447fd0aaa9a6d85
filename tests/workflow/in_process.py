"""A study's jobs, run inside the test's own process, which spares each the import of torch."""

import contextlib
import io
import re
from pathlib import Path

from probcoupling.settings.loading import load_settings
from probcoupling.workflow.launch import Launch, announce
from probcoupling.workflow.store.running import run_job
from probcoupling.workflow.store.status import Specs
from probcoupling.workflow.study import Study


def load_study(**command_line):
    return Study(load_settings(command_line))


def needed_for(study, targets):
    """The first outputs of the jobs that `targets` need, each after its inputs."""
    needed = set(targets)
    for output, job in reversed(study.jobs.items()):
        if output in needed:
            needed |= {study.maker(path).output for path in job.inputs.values()}
    return [output for output in study.jobs if output in needed]


def run(study, *targets, forced=(), most=None):
    """Start jobs as Snakemake does, by file times alone. Gives the stored steps that computed.

    With `most`, the run is interrupted after that many jobs.
    """
    specs, outputs = Specs(study), needed_for(study, targets)
    pending = []
    for output in outputs:
        inputs = study.jobs[output].inputs.values()
        files = [Path(output), specs.place(output), *map(Path, inputs)]
        times = [path.stat().st_mtime for path in files if path.exists()]
        outdated = len(times) < len(files) or max(times) > times[0]
        if outdated or output in forced or any(study.maker(p).output in pending for p in inputs):
            pending.append(output)
    specs.start()
    launch = Launch(
        folder=study.layout.root,
        settings={"store": study.settings.store, "device": "cpu"},
        specs={},
        requests={output: {"gpus": 0} for output in outputs},
        local_gpus=[],
        forced=list(forced),
    )
    announce(launch)
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        for output in pending[:most]:
            Path(output).unlink(missing_ok=True)
            run_job(specs.place(output), 1)
    print(printed.getvalue())
    steps = re.findall(r"^Computing (\w+):", printed.getvalue(), re.MULTILINE)
    return [step for step in steps if step.startswith(("train_", "read_", "scratch"))]
