"""Jobs of one model share a process or a Slurm job, and still stand and fall one by one."""

from pathlib import Path
from unittest import mock

import pandas as pd
import pytest

from probcoupling.models import loading
from probcoupling.settings.study import Site
from probcoupling.workflow.bundles import Dispatcher, plan_bundles, total_cost
from probcoupling.workflow.machines import Limits, cluster_allocation, fits_one_slurm_job
from probcoupling.workflow.store.running import run_job
from probcoupling.workflow.store.status import Specs
from tests.workflow.checkout import NO_CURVES, PACKAGE
from tests.workflow.in_process import load_study, run
from tests.workflow.test_plan import study

ICL = "results/smoke/runs/occupation/tiny-random/frequency-concise/icl/{}/readouts.parquet"
UNTOUCHED = "results/smoke/runs/occupation/tiny-random/none/none/0/readouts.parquet"
NO_MODEL = """
def _pretend(self, *_):
    print("process", os.getpid(), flush=True)
    if "/icl/3/" in self.spec.output:
        os.kill(os.getpid(), 9)
    (self.draft / "readouts.parquet").write_text("rows")

_RunningJob._compute = _pretend
Canary.run = import_step = lambda *_: None
"""
"""Jobs then load no torch, and the run of seed 3 dies as if memory had run out."""


@pytest.fixture(scope="module")
def paper():
    return study("paper")


def on_slurm(planned, to_run, limits):
    return plan_bundles(planned, to_run, lambda *costs: fits_one_slurm_job(*costs, Site(), limits))


def test_paper_reads_its_unchanged_models_in_few_slurm_jobs(paper):
    bundles = on_slurm(paper, paper.jobs, Limits())
    assert sorted(job.output for bundle in bundles for job in bundle) == sorted(paper.jobs)
    unchanged = [each for each in bundles if each[0].step in ("read_untouched", "read_icl")]
    assert sum(map(len, unchanged)) > 10 * len(unchanged)
    for leader, *followers in bundles:
        asked = cluster_allocation(total_cost([leader, *followers]), Site(), Limits())
        for job in followers:
            own = cluster_allocation(job.cost, Site(), Limits())
            assert (job.model, own.gpus) == (leader.model, asked.gpus)
            assert own.mem_mb <= asked.mem_mb and own.minutes <= asked.minutes
            assert job.inputs.get("training", leader.output) == leader.output


def test_a_bundle_gets_all_its_time_in_a_short_partition(paper):
    bundles = [each for each in on_slurm(paper, paper.jobs, Limits(minutes=30)) if each[1:]]
    wanted = [cluster_allocation(total_cost(each), Site(), Limits()).minutes for each in bundles]
    assert 25 < max(wanted) < 30


def test_a_bundle_holds_only_jobs_that_must_run(paper):
    some = [output for output in paper.jobs if "/qwen3-4b/" in output and "/icl/" in output][::2]
    assert [[job.output for job in each] for each in on_slurm(paper, some, Limits())] == [some]


def test_runs_that_share_a_model_give_the_rows_of_separate_jobs(here, monkeypatch):
    planned = load_study(study="smoke", seeds=[0, 1], entities=5, precision="float32", **NO_CURVES)
    outputs = [ICL.format(0), UNTOUCHED, ICL.format(1)]
    run(planned, *outputs, forced=outputs)
    apart = [pd.read_parquet(output) for output in outputs]
    assert not apart[0].equals(apart[2])

    loads, load = [], loading.load_model
    monkeypatch.setattr(loading, "load_model", lambda *args: loads.append(args) or load(*args))
    loaded = {}
    for output, alone in zip(outputs, apart, strict=True):
        Path(output).unlink()
        run_job(Specs(planned).place(output), 1, loaded)
        pd.testing.assert_frame_equal(pd.read_parquet(output), alone, check_exact=True)
    assert len(loads) == 1


def test_a_run_that_kills_its_process_is_reported_alone_and_loses_no_other(finished):
    finished.configure(seeds=[0, 1, 2, 3, 4])
    finished.append(f"{PACKAGE}/workflow/store/running.py", NO_MODEL)
    targets = [ICL.format(seed) for seed in range(5)]
    output = finished.snakemake(*targets, succeeds=False)
    (failure,) = [line for line in output.splitlines() if line.startswith("Failed")]
    assert "/icl/3/readout.log" in failure and "ended by SIGKILL" in output

    def process(seed):
        log = finished.path / ICL.format(seed).replace("/runs/", "/logs/runs/")
        return log.with_name("readout.log").read_text().partition("process ")[2].split()[0]

    assert process(1) == process(2) != process(4)
    pending = finished.pending(*targets)
    assert pending == {ICL.format(3).removeprefix("results/smoke/")}


def test_a_first_job_whose_data_comes_late_does_not_take_the_followers_of_another():
    a, b, c, d = jobs = [mock.MagicMock(output=[name], attempt=1) for name in "abcd"]
    dag = mock.Mock(needrun_jobs=lambda: jobs, job_dependencies=lambda _: [], finished=lambda _: 0)
    scheduler = mock.Mock(running=set(), failed=set(), job_selector=list)
    notes = mock.Mock(is_published=lambda _: False)
    bundle = [mock.Mock(output=name) for name in "abcd"]
    dispatcher = Dispatcher(mock.Mock(dag=dag, scheduler=scheduler), [bundle], notes)
    assert dispatcher.select([b, c, d]) == [b]
    scheduler.running.add(b)
    assert dispatcher.select([a, c, d]) == [a]
    assert [call.args[0] for call in notes.set_followers.call_args_list] == ["b"]
