"""A study runs what it names, and nothing that it asks for is passed over."""

import re
from pathlib import Path

import pytest

from probcoupling.errors import InputError
from probcoupling.settings.loading import load_settings
from probcoupling.settings.study import Settings
from probcoupling.shipped import workflow_root
from probcoupling.workflow.study import Study

SMALL = str(workflow_root() / "examples/small.yaml")
ALL = {"questions", "install", "leakage", "mixtures", "framing", "scratch"}
SITE = "registry: {hosted: {endpoint: {model: any}}}\n"


@pytest.fixture(autouse=True)
def in_a_study_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("config.yaml").write_text(SITE)
    Path("mine.csv").write_text("question,option_a,option_b\nIs ice cold?,yes,no\nUp?,up,down\n")


def plan(text="", **command_line):
    Path("mine.yaml").write_text(text)
    return Study(load_settings({"study": "mine.yaml", **command_line}))


def experiments(study):
    found = {name for planned in study.runs for name in planned.experiments}
    return found | {job.experiment for job in study.jobs.values()} & {"scratch"}


def asked(study):
    return {planned.run.dataset for planned in study.runs if planned.run.on_questions}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", ALL),
        ("experiments: {leakage: {methods: icl}}", {"leakage"}),
        ("experiments: {install: {}, leakage: }\nscratch:", {"install"}),
        ("experiments: {install: {}}\nscratch: {sizes: S}", {"install", "scratch"}),
        ("experiments: {leakage: []}\nscratch: []", ALL - {"leakage", "scratch"}),
    ],
)
def test_a_study_runs_only_what_it_names(text, expected):
    assert experiments(plan(f"models: qwen3-4b\nentities: 10\n{text}")) == expected


def test_scratch_can_run_alone():
    assert experiments(plan("scratch: {sizes: S}")) == {"scratch"}


@pytest.mark.parametrize(
    ("study", "expected"),
    [
        ("paper", ALL),
        ("quick", {"questions", "install", "nudge", "scratch"}),
        ("smoke", ALL | {"nudge"}),
        ("workstation", ALL - {"framing"} | {"nudge"}),
    ],
)
def test_a_change_to_one_experiment_leaves_a_built_in_study_its_others(study, expected, capsys):
    assert experiments(plan(study=study, experiments={"install": {"methods": "icl"}})) == expected
    assert not capsys.readouterr().err


def test_the_small_example_runs_one_model_in_context():
    study = plan(study=SMALL)
    assert [(p.run.method, p.readout.entities) for p in study.runs] == [("icl", 25), ("none", 25)]
    assert experiments(study) == {"install"}


def test_only_framing_has_three_seeds_unless_the_study_lists_its_own():
    def seeds(study):
        return {(p.experiments[0], p.run.seed) for p in study.runs if not p.run.untouched}

    text = "models: qwen3-4b\nexperiments: {install: {}, framing: {}}"
    assert seeds(plan(text)) == {("install", 0), ("framing", 0), ("framing", 1), ("framing", 2)}
    assert seeds(plan(text, seeds=7)) == {("install", 7), ("framing", 7)}


@pytest.mark.parametrize("grids", ["", "questions: [], ", "questions: , "])
def test_listed_questions_are_asked_though_the_experiment_is_off(grids):
    text = f"models: tiny-random\nexperiments: {{{grids}install: {{}}}}\n"
    assert asked(plan(text, questions="mine.csv")) == {"mine"}
    assert asked(plan(text + "questions: mine.csv")) == {"mine"}
    assert asked(plan(text, question_sets="mmlu")) == {"mmlu"}
    assert not asked(plan(text + "questions: mine.csv", experiments={"questions": []}))


def test_jobs_plan_the_same_runs_from_the_heads_settings():
    head = plan(study=SMALL, questions="mine.csv")
    assert Study(Settings.model_validate(head.settings.model_dump(mode="json"))).runs == head.runs


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("experiments: {install: }", "Write `install: {}` to run it alone"),
        ("# only a comment", "mine.yaml is empty"),
        ("scratch:", "Write `scratch: {}` to run it alone"),
        ("experiments:", "`experiments:` is empty"),
        ("experiments: []\nscratch: []", "would run nothing"),
        ("models:\nexperiments: {install: {}}", "a grid has no model"),
        ("models: tiny-random\nexperiments: {mixtures: {}}", "chat models from 2.6"),
        ("models: tiny-random\nexperiments: {framing: {}}", "qwen3-4b, qwen3-8b"),
        ("question_sets: []\nexperiments: {questions: {}}", "a grid has no dataset"),
        ("experiments: {install: {sources: []}}", "installs nothing"),
        ("experiments: {mixtures: {methods: []}}", "installs nothing"),
        ("models: hosted\nexperiments: {install: {methods: [lora, icl]}}", "cannot use `lora`"),
        ("experiments: {framing: {models: [qwen3-4b, hosted]}}", "'hosted' cannot use `lora`"),
        ("experiments: {install: {models: qwen3-32b, methods: fft}}", "`fft_size_limit` is 14"),
        ("models: qwen3-4b\nexperiments: {install: {models: qwen3-8b}}", "lists 'qwen3-4b'"),
        ("datasets: country\nscratch: {}", "`datasets` lists 'country'"),
    ],
)
def test_what_would_run_nothing_is_an_error(text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        plan(text)


def test_models_on_the_command_line_replace_those_of_every_grid():
    assert {p.run.model for p in plan(study="quick", models="qwen3-32b").runs} == {"qwen3-32b"}


def test_a_built_in_study_runs_what_a_model_can_and_names_the_rest(capsys):
    study = plan(study="quick", models="hosted")
    assert {p.run.method for p in study.runs if p.run.model == "hosted"} == {"icl", "none"}
    assert "'hosted' cannot use `lora`" in capsys.readouterr().err
