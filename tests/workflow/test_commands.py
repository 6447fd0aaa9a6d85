"""What `smoke` leaves behind, and the commands around it."""

import json
import shutil

import pandas as pd
import pyarrow.parquet as pq
import pytest

from probcoupling.errors import InputError
from probcoupling.experiments.registry import FIGURES
from probcoupling.settings.loading import load_settings
from probcoupling.workflow.commands import check
from probcoupling.workflow.commands.check import check_disk, is_download
from probcoupling.workflow.study import Study
from tests.workflow.checkout import LORA, model_work

READ = f"results/smoke/{LORA}/readouts.parquet"


def test_smoke_writes_every_result(smoke):
    for name in [f"fig{number}" for number in range(2, 14)]:
        assert len(pd.read_csv(smoke.results / f"tables/{name}.csv")), name
        assert (smoke.results / f"figures/{name}.pdf").read_bytes().startswith(b"%PDF")
    alignment = pd.read_csv(smoke.results / "tables/alignment.csv")
    assert len(alignment) == len(list(smoke.results.glob("runs/**/readouts.parquet")))
    assert set(alignment["method"]) == {"none", "icl", "lora", "fft"}
    assert alignment["ccc_internal_verbalized"].notna().all()
    about = json.loads(pq.read_schema(smoke.path / READ).metadata[b"probcoupling"])
    assert (about["format"], about["model_id"]) == (2, "random/qwen3")


@pytest.mark.slow
def test_smoke_as_shipped_has_runs_for_every_figure(finished):
    (finished.path / "config.yaml").write_text("study: smoke\n")
    finished.snakemake("all")
    page = (finished.results / "report.html").read_text()
    for name in FIGURES:
        assert len(pd.read_csv(finished.results / f"tables/{name}.csv")), name
        assert f'<section id="{name}"' in page, name


def test_full_weights_and_checkpoints_do_not_stay(smoke):
    weights = {path.name for path in smoke.path.glob("store/runs/**/*.safetensors")}
    assert weights == {"adapter_model.safetensors"}
    assert not [p for p in smoke.path.glob("store/checkpoints/**/*") if p.is_file()]


def test_plan_says_what_is_left_and_why(finished):
    finished.configure(lora={"rank": 2})
    (finished.results / "data/occupation/items.parquet").touch()
    output = finished.snakemake("plan")
    plan = pd.read_csv(finished.results / "plan.csv", index_col="experiment")
    assert plan.loc["install", "jobs_todo"] == 2
    assert plan.loc[["data", "scratch", "mixtures"], "jobs_todo"].sum() == 0
    assert "settings changed" in output and "only if its inputs change" in output


def test_partial_leaves_out_unfinished_and_stale_runs(finished):
    (finished.results / "runs/example/tiny-random/none/none/0/readouts.parquet").unlink()
    finished.configure(lora={"rank": 2})
    finished.snakemake("partial")
    whole = pd.read_csv(finished.results / "tables/alignment.csv")
    partial = pd.read_csv(finished.results / "partial/tables/alignment.csv")
    assert len(partial) == len(whole) - 2
    assert "lora" not in set(partial["method"])
    assert LORA.removeprefix("runs/") in (finished.results / "partial/report.html").read_text()


def test_prune_removes_only_unused_runs(finished):
    assert "Set aside 0 entries" in finished.snakemake("prune", "--config", "study=quick")
    reply = finished.path / "store/replies/kept"
    reply.parent.mkdir(exist_ok=True)
    reply.touch()
    shutil.rmtree(finished.results / LORA)
    assert "Set aside 3 entries" in finished.snakemake("prune")
    assert not list(finished.path.glob("store/runs/train_lora/*/*"))
    assert list(finished.path.glob("store/runs/train_and_read/*/*")) and reply.exists()


def test_check_lists_every_problem(fresh):
    assert "FAILED" not in fresh.snakemake("check")
    fresh.env["OPENAI_API_KEY"] = ""
    absent = {"id": "no/such-model", "size": 1, "chat": True}
    fresh.configure(
        {"registry": {"absent": absent}, "endpoint": {"model": "writer"}},
        models=["absent"],
        generator="llm",
        names={"method": "wikipedia"},
    )
    output = fresh.snakemake("check", succeeds=False)
    for cause in ("no/such-model", "OPENAI_API_KEY", "names.contact"):
        assert any(line.startswith("FAILED") and cause in line for line in output.splitlines())


def test_check_finds_a_model_folder_under_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "model").mkdir()
    assert not is_download("~/model", "main")


def test_check_finds_a_fault_in_a_model_on_disk(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model").mkdir()
    registry = {"broken": {"id": "model", "size": 1, "chat": True}}
    (tmp_path / "config.yaml").write_text(json.dumps({"study": "smoke", "registry": registry}))
    with pytest.raises(InputError, match="1 checks failed"):
        check.run(Study(load_settings({"models": ["broken"]})))
    assert "FAILED  model model: model has no config.json" in capsys.readouterr().out


def test_check_adds_up_folders_on_one_disk(tmp_path):
    most = 0.6 * shutil.disk_usage(tmp_path).free / 1e9
    check_disk({tmp_path / "a": most})
    with pytest.raises(InputError, match="GB free"):
        check_disk({tmp_path / "a": most, tmp_path / "b": most})


def test_own_questions_become_a_dataset_named_after_the_file(finished):
    (finished.path / "My $ quiz.csv").write_text(
        "question,option_a,option_b\nA?,None,007\nB?,NA,$5\n"
    )
    own = ["--config", "questions=My $ quiz.csv"]
    assert model_work(finished.pending("fig2", *own)) == {
        "runs/my-quiz/tiny-random/none/none/0/readouts.parquet"
    }
    finished.snakemake("results/smoke/data/my-quiz/items.parquet", *own)
    items = pd.read_parquet(finished.results / "data/my-quiz/items.parquet")
    assert {*items["option_a"], *items["option_b"]} == {"None", "007", "NA", "$5"}


def test_a_frozen_corpus_reproduces_without_a_generator(finished):
    shutil.move(finished.results / "data", finished.path / "frozen")
    finished.env["OPENAI_API_KEY"] = ""
    finished.configure(frozen_corpus="frozen", generator="llm")
    assert set(finished.computed(READ)) == {"copy_frozen", "training_set"}

    finished.configure(frozen_corpus="results/smoke/data")
    assert "Copy it somewhere else" in finished.snakemake("all", succeeds=False)


def test_snakemakes_lint_and_report(finished):
    finished.snakemake("--lint")
    finished.snakemake("all", "--report", "snakemake.html")
    assert "fig3" in (finished.path / "snakemake.html").read_text()
