"""Exactly the steps whose inputs, settings or code changed run again."""

import json
import os
import shutil

import pandas as pd
import pytest

from tests.workflow.checkout import LORA, PACKAGE, Checkout, model_work

TRAIN = f"results/smoke/{LORA}/training.json"
READ = f"results/smoke/{LORA}/readouts.parquet"
FFT = "runs/occupation/tiny-random/frequency-concise/fft/0/readouts.parquet"
OF_LORA = {f"{LORA}/{file}" for file in ("training.json", "readouts.parquet", "nudge.parquet")}
AGGREGATES = ("tables/", "figures/", "report.html")


def rank(checkout):
    return json.loads((checkout.results / LORA / "weights/adapter_config.json").read_text())["r"]


def test_a_second_run_does_nothing(finished):
    assert "Nothing to be done" in finished.snakemake("all")


def test_comments_touches_and_unrelated_settings_rerun_nothing(finished):
    finished.append(f"{PACKAGE}/training/recipe.py", '# A comment.\n"""And a docstring."""')
    finished.append("resources/prompts/readout.yaml", "# A comment.")
    finished.append("resources/datasets/occupation.yaml", "# A comment.")
    finished.append("rules/models.smk", "# A comment.")
    finished.replace(
        f"{PACKAGE}/settings/study.py",
        "class Site(Section):",
        "class Site(Section):\n    colour: str = 'red'",
    )
    unused = {"id": "org/unused", "size": 1, "chat": True}
    finished.configure({"colour": "blue", "cluster": {"account": "x"}, "registry": {"new": unused}})
    for folder in ("workflow_scripts", "resources", "rules", "results/smoke/data"):
        for path in (finished.path / folder).rglob("*"):
            path.touch()
    assert finished.pending() == set()


def test_plot_code_reruns_only_figures(finished):
    finished.append(f"{PACKAGE}/figures/theme.py", "EDITED = True")
    pending = finished.pending()
    assert "figures/fig3.png" in pending
    assert all(output.startswith(("figures/", "report.html")) for output in pending)


def test_a_readout_prompt_retrains_no_adapter(finished):
    finished.replace("resources/prompts/readout.yaml", "no preamble", "no introduction")
    pending = finished.pending()
    assert f"{LORA}/readouts.parquet" in pending
    assert not any(output.startswith(("data/", "synthetic/")) for output in pending)
    assert finished.computed(READ) == ["read_trained"]
    assert pd.read_parquet(finished.path / READ)["prompt"].str.contains("no introduction").any()


def test_kept_full_weights_are_not_retrained_for_a_prompt(finished):
    finished.configure(keep_full_weights=True)
    finished.replace("resources/prompts/readout.yaml", "no preamble", "no introduction")
    assert finished.computed(f"results/smoke/{FFT}") == ["train_full", "read_trained"]
    finished.replace("resources/prompts/readout.yaml", "no introduction", "no preamble")
    assert finished.pending(f"results/smoke/{FFT}") == {FFT}


def test_training_code_reruns_training_and_what_follows(finished):
    finished.append(f"{PACKAGE}/training/loop.py", "EDITED = True")
    pending = finished.pending()
    assert model_work(pending) == {*OF_LORA, FFT}
    assert "figures/fig3.png" in pending
    assert "figures/fig2.png" not in pending


def test_a_statistic_or_the_confidence_rule_reruns_no_readout(finished):
    finished.append(f"{PACKAGE}/analysis/statistics.py", "EDITED = True")
    finished.configure(analysis={"confidence_rule": "leading-digit"})
    pending = finished.pending()
    assert "tables/fig3.csv" in pending
    assert all(output.startswith(AGGREGATES) or "/nudge." in output for output in pending)


def test_a_new_seed_adds_only_its_own_runs(finished):
    finished.configure(seeds=[0, 5])
    own = {output for output in finished.pending() if not output.startswith(AGGREGATES)}
    assert LORA.replace("/0", "/5/training.json") in own
    assert all(output.startswith("runs/") and "/5/" in output for output in own)


def test_a_new_model_adds_only_its_own_runs(finished):
    finished.configure(models=["tiny-random", "tiny-random-base"])
    own = {output for output in finished.pending() if not output.startswith(AGGREGATES)}
    assert "models/tiny-random-base/lock.json" in own
    assert all("/tiny-random-base/" in output for output in own)


def test_the_rank_changed_and_changed_back_trains_once(finished):
    before = (finished.path / READ).read_bytes()
    finished.configure(lora={"rank": 2})
    assert model_work(finished.pending()) == OF_LORA
    assert finished.computed(TRAIN) == ["train_lora"]
    assert rank(finished) == 2

    finished.configure()
    assert finished.computed(READ) == []
    assert rank(finished) == 14
    assert (finished.path / READ).read_bytes() == before


def test_identical_data_trains_nothing(finished):
    finished.append(f"{PACKAGE}/data/filters/rules.py", "EDITED = True")
    steps = finished.computed(READ, f"results/smoke/{FFT}")
    assert "template_passages" in steps
    assert not any(step.startswith(("train_", "read_")) for step in steps)


def test_nothing_stale_passes_without_snakemakes_records(finished):
    (old,) = (finished.results / "specs" / LORA / "training.json").iterdir()
    finished.configure(lora={"rank": 2})
    finished.pending()  # leaves a spec for rank 2, which the outputs will then be newer than
    finished.configure()
    assert finished.computed(READ) == []
    shutil.rmtree(finished.path / ".snakemake")
    assert model_work(finished.pending()) == set()

    finished.configure(lora={"rank": 2})
    assert model_work(finished.pending()) == OF_LORA
    assert old.exists(), "a dry run must leave the specs of a running study alone"
    (finished.path / TRAIN).touch()
    assert f"{LORA}/training.json" in finished.pending()


def test_an_edited_file_with_an_old_time_is_noticed(finished):
    questions = finished.path / "resources/questions/example.csv"
    times = questions.stat()
    questions.write_text("question,option_a,option_b\nTea or coffee?,tea,coffee\nUp?,yes,no\n")
    os.utime(questions, (times.st_atime, times.st_mtime - 1000))
    assert model_work(finished.pending()) == {
        "runs/example/tiny-random/none/none/0/readouts.parquet"
    }


def test_forcerun_computes_what_the_store_has(finished):
    assert finished.computed(READ, "--forcerun", "train") == ["train_lora"]


@pytest.mark.slow
def test_moved_and_renamed_code_trains_nothing_but_another_schedule_does(finished):
    package = finished.path / PACKAGE
    (package / "training/learner.py").rename(package / "training/update.py")
    for path in package.rglob("*.py"):
        text = path.read_text().replace("training.learner", "training.update")
        path.write_text(text.replace("count_targets", "number_of_targets"))
    targets = (READ, f"results/smoke/{FFT}")
    assert not [
        step for step in finished.computed(*targets) if step.startswith(("train_", "read_"))
    ]
    assert "Set aside 0 entries" in finished.snakemake("prune")

    finished.replace(f"{PACKAGE}/training/update.py", "math.cos(math.pi *", "math.cos(3 *")
    assert {"train_lora", "train_and_read"} <= set(finished.computed(*targets))


@pytest.mark.slow
def test_an_interrupted_run_that_was_copied_and_pruned_ends_as_a_fresh_one(finished, tmp_path):
    before = (finished.path / TRAIN).read_bytes()
    for checkout in (finished, fresh := Checkout.fresh(tmp_path / "fresh")):
        checkout.configure(corpus={"passages": 12, "seed": 1})
    finished.snakemake("results/smoke/data/occupation/sets/frequency-concise/training_set.parquet")
    finished.snakemake("prune")
    for path in finished.results.rglob("*"):
        os.utime(path, (1.7e9, 1.7e9), follow_symlinks=False)
    copy = finished.copy(tmp_path / "copy")
    assert copy.computed(TRAIN) == ["train_lora"]
    fresh.snakemake(TRAIN)
    assert (copy.path / TRAIN).read_bytes() == (fresh.path / TRAIN).read_bytes() != before


def test_each_target_needs_only_its_own_jobs(fresh):
    assert fresh.pending("table2") == {
        "synthetic/S/32/paired/readouts.parquet",
        "synthetic/S/32/control/readouts.parquet",
        "tables/table2.csv",
    }
    assert model_work(fresh.pending("fig2")) == {
        "runs/example/tiny-random/none/none/0/readouts.parquet"
    }
    fig3 = fresh.pending("fig3")
    assert f"{LORA}/training.json" in fig3
    assert not any(
        word in output for output in fig3 for word in ("fft", "mixture", "framing", "alignment")
    )


def test_jobs_get_our_allocator_settings_unless_the_user_has_set_their_own(finished):
    shown = "f\"{os.environ['THP_MEM_ALLOC_ENABLE']} and {os.environ['MALLOC_MMAP_THRESHOLD_']}\""
    finished.append(f"{PACKAGE}/figures/catalogue.py", f"import os\nprint({shown})")
    finished.env["THP_MEM_ALLOC_ENABLE"] = "0"
    finished.snakemake("fig3")
    assert f"0 and {2**25}" in (finished.results / "logs/figures/fig3.log").read_text()
