import re
from pathlib import Path

import pytest

from probcoupling.errors import InputError
from probcoupling.settings.loading import load_settings
from probcoupling.settings.study import Settings
from probcoupling.shipped import workflow_root
from probcoupling.workflow.study import Study

ROOT = workflow_root()


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(config="", **command_line):
    Path("config.yaml").write_bytes(config if isinstance(config, bytes) else config.encode())
    return load_settings(command_line)


def test_each_layer_overrides_the_one_before():
    config = "overrides:\n  quick:\n    lora: {rank: 4, epochs: 2}\n"
    lora = load(config, lora={"epochs": "7"}).lora
    assert (lora.batch, lora.learning_rate, lora.rank, lora.epochs) == (16, 5e-4, 4, 7)


def test_overrides_reach_only_their_study():
    assert load("overrides: {quick: {entities: 30}}", study="paper").entities == 500


def test_the_shipped_config_changes_nothing():
    assert load((ROOT / "config.yaml").read_text()) == load()


INIT_CONFIG = """
study: quick
store: store
cluster:
  account:
  gpu_type: # as in --gres=gpu:TYPE:1
  gpu_memory_gb: 80
endpoint:
registry:
overrides:
"""


def test_a_study_file_wins_over_the_config_that_init_wrote():
    Path("mine.yaml").write_text("store: big\ncluster: {account: lab, gpu_memory_gb: 40}")
    settings = load(INIT_CONFIG, study="mine.yaml")
    assert settings.study_file == "mine.yaml"
    assert (settings.store, settings.cluster.account) == ("big", "lab")
    assert settings.cluster.gpu_memory_gb == 40
    assert load(INIT_CONFIG + "  mine: {store: other}", study="mine.yaml").store == "other"


def test_an_empty_key_keeps_an_earlier_value_and_null_undoes_it():
    Path("mine.yaml").write_text("cluster:\n  account:\n  gpu_type: null\n")
    cluster = load("cluster: {account: lab, gpu_type: a100}", study="mine.yaml").cluster
    assert (cluster.account, cluster.gpu_type) == ("lab", None)


@pytest.mark.parametrize(
    "empty", ["lora: ", "scratch: {schedule: }", "endpoint: {extra: }", "experiments: "]
)
def test_an_empty_section_changes_nothing_at_any_depth(empty):
    assert load(f"overrides: {{quick: {{{empty}}}}}") == load()


def test_every_path_may_start_at_home(tmp_path, monkeypatch):
    home = tmp_path / "home"
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    (home / "titles").touch()
    (home / "mine.yaml").write_text(
        "{store: ~/s, question_folder: ~/q, frozen_corpus: ~/c, datasets: ~/d.yaml,"
        " registry: {m: {id: ~/m, size: 1, chat: true}},"
        " figures: {f: {file: ~/f.py, table: fig3}}}"
    )
    s = load(study="~/mine.yaml")
    paths = [s.store, s.question_folder, s.frozen_corpus, *s.datasets]
    paths += [s.registry["m"].id, s.figures["f"].file, s.study_file]
    assert {Path(path).parent for path in paths} == {home}
    (home / "q.csv").write_text("question,option_a,option_b\nIs ice cold?,yes,no\nUp?,up,down\n")
    names = {"method": "titles", "titles": "~/titles"}
    study = Study(load(study="smoke", names=names, questions="~/q.csv"))
    read = {path for job in study.jobs.values() for path in job.files.values()}
    assert {home / "titles", home / "q.csv"} <= read


def test_a_store_in_a_folder_named_tilde_is_not_left_behind():
    Path("~/store").mkdir(parents=True)
    with pytest.raises(InputError, match=re.escape("'./~/store' exists too")):
        load("store: ~/store")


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
        ("a: &a [x, x]\nb: {? [*a, *a] : 1}", {}, "the key on line 2 is a list or a block"),
        ("endpoint: {timeout: sk-secret}", {}, "`endpoint.timeout` cannot be that."),
        ("store:", {}, "config.yaml: `store` is empty"),
        ("store: ~nobody-at-all/store", {}, "a home folder that does not exist"),
        ("overrides: {quick: {keep_runs: true}}", {}, "`keep_runs` is gone"),
        ("overrides: {quick: {study: paper}}", {}, "`study` does nothing here"),
        ("", {"study_file": "mine.yaml"}, "`study_file` is not a setting"),
        ("", {"seeds": [0, "x"]}, "`seeds.2` cannot be 'x'"),
        ("", {"seeds": []}, "`seeds`"),
        ("", {"lora": 8}, "`lora` must be a block"),
        ("", {"experiments": {"leakage": {"unrelated": False}}}, "remove this key"),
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
        ("registry: {a/b: {id: a/b, size: 1, chat: true}}", {}, "cannot be 'a/b'"),
        ("", {"experiments": {"install": {"method": "icl"}}}, "Did you mean 'methods'?"),
        ("", {"experiments": {"install": {"sources": "frequency"}}}, "cannot be 'frequency'"),
        (
            "registry: {a: {endpoint: {model: m}},"
            " b: {endpoint: {model: m, base_url: 'http://127.0.0.1:1'}}}",
            {},
            "also named 'm'",
        ),
        ("", {"experiments": {"mixtures": {"pi": 1.5}}}, "pi` cannot be 1.5"),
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


def test_every_setting_is_documented():
    page = (ROOT / "docs/settings.md").read_text()
    assert [name for name in Settings.model_fields if f"`{name}`" not in page] == [
        "study_file",
        "as_written",
    ]


def test_a_later_layer_that_sets_a_varied_setting_ends_its_sweep():
    Path("mine.yaml").write_text(
        "models: tiny-random\nexperiments: {install: {}}\ncontext_passages: 3\n"
        "vary: {context_passages: [2, 5], lora: {rank: [4, 8]}}\n"
    )
    assert list(load(study="mine.yaml", lora={"epochs": 1}).vary) == [
        "context_passages",
        "lora.rank",
    ]
    settings = load(study="mine.yaml", context_passages=7)
    assert (settings.context_passages, list(settings.vary)) == (7, ["lora.rank"])
    settings = load(study="mine.yaml", lora={"rank": 2})
    assert (settings.lora.rank, list(settings.vary)) == (2, ["context_passages"])
