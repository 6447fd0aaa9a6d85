"""`models=org/name` needs no registry entry, and runs no other model."""

import pytest

from probcoupling.errors import InputError
from probcoupling.models.tiny import write_tiny_model
from probcoupling.settings.loading import load_settings
from probcoupling.workflow.study import Study


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def planned(**command_line):
    study = Study(load_settings({"study": "quick", **command_line}))
    return {p.run.model: study.settings.registry[p.run.model] for p in study.runs}


def test_a_folder_gets_its_size_and_template_from_its_files(tmp_path):
    write_tiny_model("qwen2", tmp_path / "My Model")
    (tmp_path / "My Model/chat_template.jinja").unlink()
    ((name, model),) = planned(models="My Model").items()
    assert (name, model.id, model.chat) == ("my-model", "My Model", False)
    assert 0 < model.size < 0.001


def test_a_hub_id_that_the_registry_knows_keeps_its_name():
    assert list(planned(models="allenai/OLMo-2-0425-1B")) == ["olmo-2-1b"]


def test_folders_never_take_the_name_of_another_model(tmp_path):
    folders = ["mine/qwen3-4b", "a/checkpoint-5", "b/checkpoint-5"]
    for folder in folders:
        write_tiny_model("qwen2", tmp_path / folder)
    assert {name: model.id for name, model in planned(models=folders).items()} == dict(
        zip(["mine-qwen3-4b", "checkpoint-5", "b-checkpoint-5"], folders, strict=True)
    )


def test_a_named_tokenizer_reaches_the_fetch_job(tmp_path):
    write_tiny_model("qwen2", tmp_path / "weights")
    write_tiny_model("qwen2", tmp_path / "words")
    study = Study(load_settings({"study": "smoke", "models": "weights", "tokenizer": "words"}))
    (fetch,) = (job for job in study.jobs.values() if job.step == "fetch")
    assert fetch.settings["tokenizer"] == "words"
    with pytest.raises(InputError, match="put it in the model's entry"):
        planned(tokenizer="words")


def test_fine_tuning_an_adapter_is_planned_in_float32():
    registry = {"mine": {"id": "lab/adapter", "size": 7, "chat": True, "adapter": True}}
    study = Study(load_settings({"study": "smoke", "models": "mine", "registry": registry}))
    weights = {job.step: job.cost.weights_gb(bfloat16=True) for job in study.jobs.values()}
    assert (weights["read_icl"], weights["train_lora"], weights["read_trained"]) == (14, 28, 28)


def test_a_registry_entry_may_leave_out_size_and_chat(tmp_path):
    write_tiny_model("qwen2", tmp_path / "weights")
    registry = {"mine": {"id": "weights"}, "unused": {"id": "lab/absent"}}
    assert planned(models="mine", registry=registry)["mine"].chat
