"""`vary` and `read_every_epoch`: what is planned, what is shared, and the numbers that come out."""

from pathlib import Path

import pandas as pd
import pytest
import torch
import yaml
from safetensors.torch import load_file

from probcoupling import api
from probcoupling.errors import InputError
from probcoupling.settings.sweeps import label
from tests.workflow.in_process import load_study, needed_for, run

TINY = {
    "models": ["tiny-random"],
    "datasets": ["occupation"],
    "entities": 10,
    "wordings": 1,
    "completion": False,
    "corpus": {"passages": 12},
    "lora": {"epochs": 1, "learning_rate": 1e-2},
    "analysis": {"bootstrap": 100, "permutations": 100},
}
RUNS = "runs/occupation/tiny-random/frequency-concise"


def study(methods=("icl",), name="mine", **settings):
    grid = {"sources": ["frequency-concise"], "methods": list(methods)}
    Path(f"{name}.yaml").write_text(
        yaml.safe_dump(TINY | {"experiments": {"install": grid}} | settings)
    )
    return load_study(study=f"{name}.yaml")


def work(plan, output):
    """All that goes into a job's result, whatever the folders are called."""
    job = plan.maker(output)
    inputs = {role: work(plan, path) for role, path in job.inputs.items()}
    return repr((job.step, job.settings, job.files, job.precision, inputs))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("context_passages", [2, 5]),
        ("lora.rank", [2, 4]),
        ("fft.epochs", [1, 2]),
        ("corpus.passages", [12, 23]),
        ("corpus.seed", [1, 2]),
        ("entities", [5, 10]),
        ("wordings", [1, 2]),
        ("precision", ["float32", "bfloat16"]),
    ],
)
def test_each_value_plans_the_runs_of_a_study_with_that_value(here, name, values):
    methods = ["icl", "lora", "fft"]
    swept = study(methods, vary={name: values}, keep_full_weights=True)
    expected = set()
    for value in values:
        section, _, key = name.partition(".")
        changed = {section: TINY.get(section, {}) | {key: value} if key else value}
        plain = study(methods, keep_full_weights=True, **changed)
        for planned in plain.runs:
            names = [planned.run.key, f"{planned.run.key}+{name}={value}"]
            (output,) = swept.jobs.keys() & map(swept.layout.run, names)
            assert work(swept, output) == work(plain, plain.layout.run(planned.run.key))
            expected.add(output)
    assert {swept.layout.run(planned.run.key) for planned in swept.runs} == expected
    assert len({work(swept, output) for output in expected}) == len(expected)


def test_alpha_follows_a_varied_rank_unless_it_is_set(here):
    def alphas(**lora):
        plan = study(["lora"], lora=lora, vary={"lora": {"rank": [2, 4], "epochs": [1]}})
        again = type(plan)(type(plan.settings)(**plan.settings.model_dump(mode="json")))
        assert again.runs[0].settings.lora == plan.runs[0].settings.lora  # as `plan` reads them
        return [p.settings.lora.alpha for p in plan.runs if p.run.method == "lora"]

    assert alphas() == [4, 8]
    assert alphas(alpha=28) == [28, 28]


def test_runs_that_differ_in_their_readouts_share_one_training(here):
    plan = study(["lora", "fft"], vary={"wordings": [1, 2, 3]})
    steps = [plan.jobs[job].step for job in needed_for(plan, [plan.layout.table("sweep")])]
    assert [step for step in steps if step.startswith("train")] == [
        "training_set",
        "train_full",
        "train_lora",
    ]
    assert steps.count("read_trained") == 6


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ({"store": ["a", "b"]}, "`store` cannot be varied"),
        ({"context_passages": 3}, "must be a list"),
        ({"context_passages": []}, "has no values"),
        ({"context_passages": [2, 2.0]}, "two values that are named 2"),
        ({"context_passages": [0]}, "`vary`: `context_passages` cannot be '0'"),
        ({"context_passages": [50]}, "leaves only 10 training passages"),
        ({"corpus.pasages": [12]}, "Did you mean 'passages'"),
        ({"corpus": [{"seed": 1}, {"seed": 2}]}, "`corpus` is a section"),
        ({"wordings": [2, 8]}, "would use 4 wordings, not 8"),
        ({"mixture_q.slope": [1, 2]}, "`mixture_q.slope` reaches no run"),
        ({"lora.rank": [2, 4]}, "`lora.rank` reaches no run"),
        ({"generation.temperature": [0.5, 1]}, "gives the same runs at 0.5 and 1"),
        ({"entities": list(range(2, 50)), "corpus.seed": list(range(50))}, "the limit is 1,000"),
    ],
)
def test_a_sweep_that_would_mislead_is_refused(here, vary, message):
    with pytest.raises(InputError, match=message):
        study(vary=vary)


def test_a_grid_may_not_cap_the_entities_that_are_varied(here):
    capped = {"install": {"methods": "icl", "entities": 10}}
    with pytest.raises(InputError, match="would use 10 entities, not 20"):
        study(experiments=capped, vary={"entities": [10, 20]})


def test_a_run_gets_the_memory_of_its_own_precision(here):
    plan = study(["icl", "lora"], models=["qwen3-8b"], vary={"precision": ["float32", "bfloat16"]})
    jobs = [job for job in plan.jobs.values() if job.precision]
    needs = {(job.precision, job.cost.weights_gb(True) / job.cost.billions) for job in jobs}
    assert needs == {("float32", 4), ("bfloat16", 2)}


def test_labels_are_safe_in_paths_and_stay_apart():
    values = [1e-4, "3e-4", [0.2, 0.8], None, "a/words.yaml", "词.yaml", "字.yaml", "a,b", "x" * 99]
    labels = [label(value) for value in values]
    assert labels[:5] == ["0.0001", "0.0003", "0.2_0.8", "default", "words"]
    assert len(set(labels)) == len(values)
    assert all(len(each) <= 40 and each.isascii() and not {*each} & {*",+=/"} for each in labels)


def test_a_sweep_gives_the_numbers_of_separate_studies_and_adds_only_a_new_value(here):
    plan = study(vary={"context_passages": [10, 2]})
    assert run(plan, plan.layout.table("sweep")) == ["read_icl"] * 2
    plan = study(vary={"context_passages": [10, 2, 5]})
    assert run(plan, plan.layout.figure("sweep")) == ["read_icl"]
    run(plan, plan.layout.table("fig3"), plan.layout.table("items", "parquet"))

    plain = study(name="plain", context_passages=5)
    assert run(plain, plain.layout.table("fig3"), plain.layout.table("items", "parquet")) == []
    for name in ("fig3", "alignment", "sweep"):
        table = pd.read_csv(plan.layout.table(name)).query("method == 'icl'")
        assert table["context_passages"].tolist() == [2, 5, 10]
        alone = pd.read_csv(plain.layout.table(name.replace("sweep", "fig3"))).query(
            "method == 'icl'"
        )
        shared = table.columns.intersection(alone.filter(regex="^(ccc_|null_floor)").columns)
        assert table[shared].iloc[1].equals(alone[shared].iloc[0])
        assert table["ccc_internal_target"].nunique() == 3

    items = pd.read_parquet(plan.layout.table("items", "parquet"))
    assert items.groupby("context_passages").size().to_dict() == {2: 10, 5: 10, 10: 10}
    written = pd.read_csv(plan.layout.table("findings")).query("question == 'RQ1'")
    again = api.findings(items).query("question == 'RQ1'")
    assert again["context_passages"].tolist() == written["context_passages"].tolist() == [2, 5, 10]
    assert again["estimate"].tolist() == pytest.approx(written["estimate"].tolist(), abs=1e-4)


def test_a_learning_curve_reads_each_epoch_of_one_unchanged_training(here):
    lora = TINY["lora"] | {"epochs": 2}
    plan = study(["lora"], lora=lora, read_every_epoch=True)
    steps = run(plan, plan.layout.figure("learning"))
    assert sorted(steps) == ["read_trained", "read_trained", "read_untouched", "train_lora"]
    curve = pd.read_csv(plan.layout.table("learning")).set_index("epoch")["ccc_internal_target"]
    assert curve.index.tolist() == [0, 1, 2] and curve.nunique() == 3

    plain = study(["lora"], name="plain", lora=lora)
    run(plain, plain.layout.table("items", "parquet"))
    best = pd.read_json(f"results/plain/{RUNS}/lora/0/training.json", typ="series")["best_epoch"]
    by_method = pd.read_csv(plain.layout.table("alignment")).set_index("method")
    assert curve[[0, best]].tolist() == by_method["ccc_internal_target"][["none", "lora"]].tolist()
    kept = load_file(f"results/mine/{RUNS}/lora/0/epoch-{best}/adapter_model.safetensors")
    usual = load_file(f"results/plain/{RUNS}/lora/0/weights/adapter_model.safetensors")
    assert kept.keys() == usual.keys() and all(torch.equal(kept[k], usual[k]) for k in usual)

    plan = study(["lora"], lora=lora)
    assert run(plan, f"results/mine/{RUNS}/lora/0/training.json") == []
    assert not list(Path(f"results/mine/{RUNS}/lora/0").glob("epoch-*"))


def test_prompts_are_keyed_by_their_content_and_other_scales_have_no_rule(here):
    words = "instruction: Say low or high.\nscale: {low: 0.2, high: 0.8}"
    for name, text in {"same": "scale: decimals", "words": words, "copy": words}.items():
        Path(f"prompts-{name}.yaml").write_text(text)

    def works(**settings):
        plan = study(**settings)
        return {work(plan, plan.layout.run(planned.run.key)) for planned in plan.runs}

    assert works() == works(prompts="prompts-same.yaml") != works(prompts="prompts-words.yaml")
    assert works(prompts="prompts-copy.yaml") == works(prompts="prompts-words.yaml")
    plan = study(vary={"prompts": ["prompts-same.yaml", "prompts-words.yaml"]})
    run(plan, plan.layout.table("items", "parquet"))
    table = pd.read_csv(plan.layout.table("wordings"))
    rules = set(zip(table["prompts"], table["confidence_rule"], strict=True))
    assert rules == {("prompts-same", "stated"), ("prompts-words", "scale")}
