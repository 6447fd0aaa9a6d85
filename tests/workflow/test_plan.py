import re
import subprocess
import sys
from collections import Counter
from types import SimpleNamespace

import pandas as pd
import pytest

from probcoupling.data.questions.user_files import read_questions
from probcoupling.readouts.local_sampler import LocalSample
from probcoupling.readouts.protocol import probes_by_item
from probcoupling.readouts.sampled import SampledScorer
from probcoupling.settings.loading import load_settings
from probcoupling.workflow.commands import plan
from probcoupling.workflow.result_jobs import scale_note
from probcoupling.workflow.study import Study
from tests.workflow.checkout import NO_CURVES, ROOT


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
    assert steps["figure"] == (12 + 6) + (11 + 4)  # the paper's and ours, under either rule


def assert_rules_name_the_inputs_of_their_jobs(checkout, planned, *arguments):
    """A dry run lists each job of the study, with its spec and exactly the files that it reads."""
    listed = {}
    for block in re.split(r"\n(?:local)?rule ", checkout.snakemake("--dry-run", "all", *arguments)):
        fields = dict(re.findall(r"^ +(input|output): (.*)", block, re.MULTILINE))
        if "output" in fields:
            *inputs, spec = fields["input"].split(", ")
            output = fields["output"].split(", ")[0]
            assert spec.startswith(planned.layout.specs(output))
            listed[output] = set(inputs)
    assert listed == {output: set(job.inputs.values()) for output, job in planned.jobs.items()}


def test_the_rules_give_the_jobs_of_paper_offline(paper, fresh):
    fresh.env["OPENAI_API_KEY"] = ""
    assert_rules_name_the_inputs_of_their_jobs(fresh, paper, "--config", "study=paper")


def test_the_rules_give_the_jobs_that_paper_lacks(smoke, fresh, monkeypatch):
    models = {
        "hosted": {"endpoint": {"model": "any"}},
        "sampled": {"id": "random/qwen3", "size": 0.001, "chat": True, "sampled": True},
    }
    (fresh.path / "mine.py").write_text("def draw(table): ...\n")
    fresh.configure(
        {"registry": models},
        figures={"mine": {"file": "mine.py", "table": "items"}},
        models=["tiny-random", *models],
        keep_full_weights=True,
        frozen_corpus=str(smoke.results / "data"),
    )
    monkeypatch.chdir(fresh.path)
    assert_rules_name_the_inputs_of_their_jobs(fresh, Study(load_settings({})))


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
    assert not any(str(ROOT) in str(job.spec()) for job in paper.jobs.values())


def test_a_shared_run_gets_the_most_that_is_asked_of_it():
    both = {"sources": "asserted-concise", "methods": "icl"}
    grids = {"install": {**both, "entities": 8, "wordings": 3}, "leakage": {**both, "entities": 4}}
    runs = study("smoke", experiments=grids, **NO_CURVES).runs
    (run,) = [p for p in runs if p.run.source == "asserted-concise"]
    assert (run.readout.entities, run.readout.wordings, run.readout.unrelated) == (8, 3, True)


def test_a_question_set_is_planned_at_its_own_size(tmp_path):
    rows = [f"What is {n} + 1?,{n + 1},{n + 2},A" for n in range(6000)]
    (tmp_path / "long.csv").write_text("\n".join(["question,option_a,option_b,answer", *rows]))

    def work(dataset, **settings):
        planned = study("quick", **settings)
        output = planned.layout.run(f"{dataset}/smollm3-3b/none/none/0")
        return planned.jobs[output].cost.core_seconds

    each = work("example", questions_per_set=10) / 10
    examples = len(read_questions(ROOT / "resources/questions/example.csv"))
    long = str(tmp_path / "long.csv")
    for questions, planned in [
        (examples, work("example")),
        (examples, work("example", questions_per_set=500)),
        (6000, work("long", questions=long, questions_per_set=10)),
        (40, work("long", questions={"path": long, "sample": 40})),
        (790, work("truthfulqa", question_sets="truthfulqa")),
    ]:
        assert planned == pytest.approx(questions * each)


def test_only_detailed_passages_need_biographies(paper):
    needing = {job.settings["source"] for job in paper.jobs.values() if "biographies" in job.inputs}
    assert needing == {"frequency-detailed", "asserted-detailed"}


def test_smoke_plans_runs_for_every_figure():
    smoke = study("smoke")
    assert smoke.jobs[smoke.layout.report].settings["why_empty"] == {}


def test_reduced_studies_say_so(paper):
    assert scale_note(paper.settings) == ""
    assert "not the paper's scale" in scale_note(study("paper", seeds=[0]).settings)
    assert "not the paper's scale" in scale_note(study("workstation").settings)


def test_plan_by_model_and_for_the_main_text(paper, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    plan.run(paper)
    whole, models, main_text = (
        pd.read_csv(f"results/paper/{name}.csv", index_col=0)
        for name in ("plan", "plan-models", "plan-main-text")
    )
    amounts = ("jobs", "gpu_hours", "disk_gb", "requests")
    assert list(whole) == [f"{amount}_{side}" for amount in amounts for side in ("done", "todo")]
    assert whole.index.name == "experiment"
    assert whole.loc["total", "gpu_hours_todo"] == pytest.approx(1046, abs=1)
    assert set(models.index) == {*paper.settings.models, "from scratch", "no model", "total"}
    assert list(models.drop("total").sum()) == pytest.approx(list(whole.loc["total"]), abs=0.2)
    assert "framing" not in main_text.index
    assert main_text.loc["scratch", "jobs_todo"] == 2  # Table 2 has a paired job and a control
    chosen = plan.job_table(paper).query("main_text")
    assert {"train_lora", "fetch", "entities"} <= set(chosen["step"])
    assert "train_and_read" not in set(chosen["step"])
    assert not any(model.endswith("-base") for model in chosen.query("step == 'train_lora'").model)
    assert "qwen3-32b" in capsys.readouterr().out


@pytest.mark.parametrize("wordings", [1, 4])
def test_a_hosted_models_requests_are_those_that_its_readout_makes(smoke, wordings):
    hosted = {"registry": {"hosted": {"endpoint": {"model": "any"}}}, "models": ["hosted"]}
    planned = study("smoke", wordings=wordings, independent_draw=True, **NO_CURVES, **hosted)
    (run,) = [p for p in planned.runs if p.run.key.endswith("hosted/asserted-detailed/icl/0")]
    assert run.readout.unrelated
    probes = pd.read_parquet(smoke.results / "data/occupation/probes.parquet")
    items = probes_by_item(probes.assign(redrawn="passages"), run.readout)
    sampler = SimpleNamespace(
        show=lambda prompts: [""] * len(prompts),
        sample=lambda prompts, count, _: [[LocalSample("A", cut=False)] * count for _ in prompts],
    )
    scorer = SampledScorer(sampler, planned.settings.sampling, seed=0)
    rows = scorer.ask([probe for item in items for probe in item], run.readout)
    assert planned.jobs[planned.layout.run(run.run.key)].cost.requests == rows["samples"].sum()
