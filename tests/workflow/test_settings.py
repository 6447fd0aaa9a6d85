import re
from pathlib import Path

import pytest

from probcoupling.errors import InputError
from probcoupling.settings.loading import load_settings
from probcoupling.settings.study import Settings
from probcoupling.workflow.study import Study
from tests.workflow.checkout import ROOT


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(config="", **command_line):
    Path("config.yaml").write_bytes(config if isinstance(config, bytes) else config.encode())
    return load_settings(command_line)


def test_each_layer_overrides_the_one_before():
    config = "overrides:\n  quick:\n    lora: {rank: 4, epochs: 2}\n"
    lora = load(config, lora={"epochs": "7"}).lora
    assert (lora.alpha, lora.learning_rate, lora.rank, lora.epochs) == (28, 1e-3, 4, 7)


def test_overrides_reach_only_their_study():
    assert load("overrides: {quick: {entities: 30}}", study="paper").entities == 500


def test_the_shipped_config_changes_nothing():
    assert load((ROOT / "config.yaml").read_text()) == load()


def test_the_small_example_runs_nothing_that_it_does_not_name():
    study = Study(load(study=str(ROOT / "examples/small.yaml")))
    assert [(p.run.method, p.readout.entities) for p in study.runs] == [("icl", 10), ("none", 10)]
    assert not [output for output in study.jobs if "synthetic" in output]


def test_values_stay_as_typed():
    cluster = load("cluster: {account: 007, gpu_partition: no, gpu_type: 4090}").cluster
    assert (cluster.account, cluster.gpu_partition, cluster.gpu_type) == ("007", "no", "4090")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(encoding):
    assert load("study: smoke\r\n\r\nstore: kept\r\n".encode(encoding)).store == "kept"


def test_a_study_by_path_gets_its_own_folder():
    Path("mine.yaml").write_text("entities: 40\nmodels: qwen3-8b\nlora: {learning_rate: 3e-4}")
    study = Study(load(study="mine.yaml"))
    assert study.layout.root == "results/mine"
    assert study.settings.lora.learning_rate == 3e-4
    assert {planned.run.model for planned in study.runs} == {"qwen3-8b"}


@pytest.mark.parametrize(
    ("config", "command_line", "message"),
    [
        ("stor: x", {}, "config.yaml: unknown key `stor`. Did you mean 'store'?"),
        ("Study: smoke", {}, "Did you mean 'study'?"),
        ("entities: 5", {}, "`entities` belongs to one study"),
        ("store: a\nstore: b", {}, "`store` is set again on line 2"),
        ("store: [", {}, "config.yaml is not valid YAML"),
        ("a: &a [*a]", {}, "over 100,000 values"),
        ("overrides: {quik: {}}", {}, "unknown study 'quik'. Did you mean 'quick'?"),
        (
            "overrides: {quick: {lora: {rnak: 2}}}",
            {},
            "overrides.quick: unknown key `lora.rnak`. Did you mean 'rank'?",
        ),
        ("overrides: {paper: {entitys: 2}}", {}, "overrides.paper: unknown key `entitys`"),
        (
            "registry: {m: {id: a/b, size: 1, cht: true}}",
            {},
            "`registry.m.cht`. Did you mean 'chat'?",
        ),
        ("registry: {m: {id: a/b, size: 1}}", {}, "`registry.m`: say `chat: true`"),
        ("registry: {a/b: {id: a/b, size: 1, chat: true}}", {}, "cannot be 'a/b'"),
        ("", {"experiments": {"install": {"method": "icl"}}}, "Did you mean 'methods'?"),
        ("", {"experiments": {"install": {"sources": "frequency"}}}, "cannot be 'frequency'"),
        (
            "registry: {a: {endpoint: {model: m}},"
            " b: {endpoint: {model: m, base_url: 'http://127.0.0.1:1'}}}",
            {},
            "also named 'm'",
        ),
        ("", {"experiments": {"mixtures": {"pi": 1.5}}}, "pi.0` cannot be 1.5"),
        ("", {"models": "qwen3-8"}, "unknown model 'qwen3-8'. Did you mean 'qwen3-8b'?"),
        ("", {"study": "papr"}, "Did you mean 'paper'?"),
        ("", {"entities": -3}, "the command line: `entities` cannot be -3"),
        ("", {"entities": 50_000}, "names"),
        ("", {"seeds": [1, 1]}, "`seeds`: 1 is listed twice"),
        ("", {"lora": {"rank": 0}}, "`lora`: rank must be"),
        ("", {"lora": {"learning_rate": "nan"}}, "learning_rate"),
        ("", {"context_passages": 30}, "`context_passages` is 30"),
        ("", {"datasets": "ocupation"}, "Did you mean 'occupation'?"),
        ("", {"questions": "absent.csv"}, "there is no file 'absent.csv'"),
        ("", {"study": "paper", "names": {"method": "none"}}, "the paper study checks its names"),
    ],
)
def test_mistakes_are_named(config, command_line, message):
    with pytest.raises(InputError, match=re.escape(message)):
        Study(load(config, **command_line))


def test_a_mistake_stops_snakemake_before_any_job(fresh):
    output = fresh.snakemake("all", "--config", "entitys=3", succeeds=False)
    assert "unknown key `entitys`. Did you mean 'entities'?" in output
    assert "Traceback" not in output and 'File "' not in output
    assert not (fresh.path / "results").exists()


def test_every_setting_is_documented():
    page = (ROOT / "docs/settings.md").read_text()
    assert [name for name in Settings.model_fields if f"`{name}`" not in page] == []
