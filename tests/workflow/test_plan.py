import subprocess
import sys
from collections import Counter
from types import SimpleNamespace

import pandas as pd
import pytest
from probcoupling.readouts.sampled.readouts import sample_readouts
from probcoupling.readouts.sampled.samples import Sample

from probcoupling.readouts.prompts import select_probes
from probcoupling.settings.cluster import Cluster
from probcoupling.settings.loading import load_settings
from probcoupling.workflow.cost import Cost
from probcoupling.workflow.machines import Machine, cluster_request, local_request
from probcoupling.workflow.result_jobs import scale_note
from probcoupling.workflow.study import Study
from tests.workflow.checkout import ROOT


def study(name, **settings):
    return Study(load_settings({"study": name, **settings}, ROOT / "config.yaml"))


@pytest.fixture(scope="module")
def paper():
    return study("paper")


def test_the_papers_grid(paper):
    datasets, seeds, models, large = 2, 1, 21, 3  # no full fine-tuning at 14B and 32B
    main = datasets * seeds * 4
    mixed = datasets * seeds * 6  # pi = 0 is frequency-detailed
    framed = datasets * 3 * 5 * 5  # the only place where the paper names seeds (section E.5)
    steps = Counter(job.step for job in paper.jobs.values())
    assert steps["train_lora"] == steps["read_trained"] == main * models + mixed * 8 + framed
    assert steps["read_icl"] == main * models + mixed * 8
    assert steps["train_and_read"] == main * (models - large) + mixed * 6
    assert steps["read_untouched"] == models * (datasets + 5)
    assert steps["scratch"] == 4 * 5 + 1
    assert steps["fetch"] == models
    assert steps["llm_passages"] == datasets * 5
    assert steps["figure"] == 12 + 1


def test_a_dry_run_of_paper_lists_those_jobs_offline(paper, fresh):
    fresh.env["OPENAI_API_KEY"] = ""
    listed = {f"results/paper/{name}" for name in fresh.pending("all", "--config", "study=paper")}
    assert listed == set(paper.jobs)


def test_planning_imports_no_heavy_library():
    code = (
        "import sys, probcoupling.workflow.wiring as w;"
        "w.Study(w.load_settings({'study': 'paper'}));"
        "import probcoupling.steps.__main__;"
        "print(sorted({'torch', 'transformers', 'openai', 'datasets'} & set(sys.modules)))"
    )
    folder = ROOT / "workflow_scripts"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=folder, text=True) == "[]\n"


def test_specs_hold_no_machine_path(paper):
    assert not any(str(ROOT) in str(paper.order(job)) for job in paper.jobs.values())


def test_a_shared_run_gets_the_most_that_is_asked_of_it():
    both = {"sources": "asserted-concise", "methods": "icl"}
    grids = {"install": {**both, "entities": 8, "wordings": 3}, "leakage": {**both, "entities": 4}}
    (run,) = [
        p for p in study("smoke", experiments=grids).runs if p.run.source == "asserted-concise"
    ]
    assert (run.readout.entities, run.readout.wordings, run.readout.unrelated) == (8, 3, True)


def test_only_detailed_passages_need_biographies(paper):
    needing = {job.settings["source"] for job in paper.jobs.values() if "biographies" in job.inputs}
    assert needing == {"frequency-detailed", "asserted-detailed"}


def test_reduced_studies_say_so(paper):
    assert scale_note(paper.settings) == ""
    assert "not the paper's scale" in scale_note(study("paper", seeds=[0]).settings)
    assert "not the paper's scale" in scale_note(study("workstation").settings)


@pytest.mark.parametrize(
    ("run", "memory", "gpus"),
    [
        ("qwen3-0.6b/frequency-detailed/fft/0/readouts.parquet", 80, 1),
        ("gemma-2-9b/frequency-detailed/fft/0/readouts.parquet", 80, 3),
        ("qwen3-32b/frequency-detailed/lora/0/training.json", 40, 3),
        ("qwen3-8b/frequency-detailed/icl/0/readouts.parquet", 40, 1),
    ],
)
def test_gpus_follow_from_size_and_method(paper, run, memory, gpus):
    cost = paper.jobs[f"results/paper/runs/country/{run}"].cost
    request = cluster_request(cost, Cluster(gpu_memory_gb=memory, gpu_type="a100"), attempt=1)
    assert request.gres == f"gpu:a100:{gpus}"


def test_retries_get_more_and_cpu_jobs_no_gpu():
    cluster = Cluster(cpu_partition="small", gpu_partition="big")
    first, second = (cluster_request(Cost(seconds=600), cluster, n) for n in (1, 2))
    assert (first.gres, first.partition) == (None, "small")
    assert second.minutes > first.minutes and second.mem_mb > first.mem_mb


def test_a_local_job_never_asks_for_more_than_there_is():
    cost = Cost(gpu_memory_gb=200, memory_gb=300, cpu_memory_gb=300)
    request = local_request(cost, Machine(cores=4, memory_gb=16, gpus={"a": 24, "b": 24}))
    assert (request.gpus, request.mem_mb, request.threads) == (2, 16 * 1024, 2)


@pytest.mark.parametrize("wordings", [1, 4])
def test_a_hosted_models_requests_are_those_that_its_readout_makes(smoke, wordings):
    hosted = {"registry": {"hosted": {"endpoint": {"model": "any"}}}, "models": ["hosted"]}
    planned = study("smoke", wordings=wordings, **hosted)
    (run,) = [p for p in planned.runs if p.run.key.endswith("hosted/asserted-detailed/icl/0")]
    assert run.readout.unrelated
    probes = pd.read_parquet(smoke.results / "data/occupation/probes.parquet")
    probes = select_probes(probes, run.readout).assign(context="", redrawn="", realised=0, pi=0)
    sampler = SimpleNamespace(
        show=lambda prompts: [""] * len(prompts),
        sample=lambda prompts, count, _: [[Sample("A", cut=False)] * count for _ in prompts],
    )
    rows = sample_readouts(probes, sampler, planned.settings.sampling, wordings=wordings, seed=0)
    assert planned.jobs[planned.layout.run(run.run.key)].cost.requests == rows["samples"].sum()
