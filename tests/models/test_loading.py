"""What was loaded is what was named, or the job says why not."""

import json
import shutil
from dataclasses import replace

import pytest
import torch
from huggingface_hub import constants
from peft import IA3Config, LoraConfig, get_peft_model
from safetensors.torch import load_file, save_file

from probcoupling.errors import InputError
from probcoupling.models import fetching
from probcoupling.models.describing import describe
from probcoupling.models.fetching import fetch_model
from probcoupling.models.hardware import CPU, Hardware
from probcoupling.models.loading import load_model, load_trained
from probcoupling.models.lock import local_folders, read_lock, require_unchanged
from probcoupling.models.tiny import tiny_model, train_tokenizer, write_tiny_model
from probcoupling.training.recipe import Full, Lora
from tests.training.jobs import finish, write_job

TOKENS = torch.arange(3, 20)[None]


@pytest.fixture
def folder(tmp_path):
    write_tiny_model("qwen2", tmp_path / "mine")
    return tmp_path / "mine"


def fetched(folder, **options):
    return fetch_model(str(folder), "main", chat=True, store=folder.parent / "store", **options)


def edit_tensors(path, change):
    save_file(change(load_file(path)), path, {"format": "pt"})


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def write_adapter(folder, config=None):
    config = config or LoraConfig(target_modules=["q_proj"], init_lora_weights=False)
    base = tiny_model("qwen2")
    base.name_or_path = str(folder)
    adapted = get_peft_model(base, config).eval()
    adapted.save_pretrained(folder.with_name("adapter"))
    return folder.with_name("adapter"), adapted


def renamed(old, new):
    return lambda folder: edit_tensors(
        folder / "model.safetensors", lambda w: {k.replace(old, new): v for k, v in w.items()}
    )


def truncated(folder):
    path = folder / "model.safetensors"
    path.write_bytes(path.read_bytes()[:-100])


FAULTS = {
    "compiled": (renamed("model.", "_orig_mod.model."), "unexpected, such as _orig_mod"),
    "unmerged": (renamed("q_proj.", "q_proj.base_layer."), "missing.*q_proj.*base_layer"),
    "fewer layers": (
        lambda f: edit_json(f / "config.json", num_hidden_layers=1, layer_types=["full_attention"]),
        "unexpected, such as model.layers.1",
    ),
    "other size": (lambda f: edit_json(f / "config.json", intermediate_size=48), "misshapen"),
    "quantised": (
        lambda f: edit_json(f / "config.json", quantization_config={"quant_method": "homemade"}),
        "quantised.*homemade",
    ),
    "unknown type": (lambda f: edit_json(f / "config.json", model_type="novel"), "novel"),
    "truncated": (truncated, "cannot be loaded.*damaged"),
    "no weights": (lambda f: (f / "model.safetensors").unlink(), "cannot be loaded"),
    "stray adapter": (
        lambda f: shutil.copytree(write_adapter(f)[0], f, dirs_exist_ok=True),
        "both a whole model and an adapter",
    ),
    "no tokenizer": (lambda f: [p.unlink() for p in f.glob("tokenizer*")], "name one with"),
    "lower case": (
        lambda f: [
            edit_json(f / "tokenizer.json", normalizer={"type": "Lowercase"}),
            edit_json(f / "config.json", model_type="granite", attention_bias=False),
            edit_tensors(
                f / "model.safetensors", lambda w: {k: v for k, v in w.items() if "bias" not in k}
            ),
        ],
        "does not give its text back",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_files_that_are_not_the_model_are_refused_by_name(fault, folder):
    damage, message = FAULTS[fault]
    damage(folder)
    with pytest.raises(InputError, match=message):
        fetched(folder)


def test_weights_damaged_after_the_lock_are_named(folder):
    lock = fetched(folder)
    require_unchanged(lock, folder)
    truncated(folder)
    with pytest.raises(InputError, match="damaged"):
        load_model(lock, folder, CPU)
    with pytest.raises(InputError, match="changed after it was locked"):
        require_unchanged(lock, folder)


def test_a_checkpoint_without_a_tokenizer_can_name_one(folder, tmp_path):
    (bare := tmp_path / "checkpoint-10").mkdir()
    for name in ("config.json", "model.safetensors"):
        shutil.copy(folder / name, bare)
    assert fetched(bare, tokenizer=str(folder)).tokenizer.model_id == str(folder)
    assert [describe(str(bare), tokenizer=t)["chat"] for t in (None, str(folder))] == [False, True]
    words = [" ".join(f"{a}{b}{c}" for a in "abcdefghij" for b in "klmnopqr" for c in "stuvwxyz")]
    train_tokenizer("qwen2", words, 900).save_pretrained(tmp_path / "larger")
    with pytest.raises(InputError, match="knows 512"):
        fetched(bare, tokenizer=str(tmp_path / "larger"))


@pytest.mark.parametrize(
    "config",
    [
        None,
        LoraConfig(target_modules=["v_proj"], use_dora=True, init_lora_weights=False),
        IA3Config(target_modules=["k_proj"], feedforward_modules=[], init_ia3_weights=False),
    ],
    ids=["lora", "dora", "ia3"],
)
def test_an_adapter_is_loaded_on_the_model_that_it_names(config, folder, tmp_path):
    adapter, expected = write_adapter(folder, config)
    (tmp_path / "lock.json").write_text(json.dumps(fetched(adapter).to_json()))
    lock = read_lock(tmp_path / "lock.json")
    assert local_folders(str(adapter)) == [adapter, folder]
    assert describe(str(adapter)) == describe(str(folder)) | {"adapter": True}
    assert not torch.allclose(
        expected(TOKENS).logits, tiny_model("qwen2")(TOKENS).logits, atol=0.01
    )
    for merged in (False, True):
        found = load_model(lock, tmp_path, CPU, float32_weights=merged)(TOKENS).logits
        torch.testing.assert_close(found, expected(TOKENS).logits, rtol=1e-4, atol=1e-4)


def test_an_adapter_whose_tensors_find_no_layer_is_refused(folder):
    adapter, _ = write_adapter(folder)
    edit_tensors(
        adapter / "adapter_model.safetensors",
        lambda w: {k.replace("base_model.model.", "base_model.model._orig_mod."): w[k] for k in w},
    )
    with pytest.raises(InputError, match=r"missing.*unexpected.*_orig_mod"):
        fetched(adapter)


@pytest.mark.parametrize("method", [Lora, Full])
def test_fine_tuning_an_adapter_starts_from_the_adapted_model(method, folder, tmp_path):
    adapter, expected = write_adapter(folder)
    bfloat16 = Hardware("cpu", "bfloat16")
    job = write_job(tmp_path, method(learning_rate=1e-9, epochs=1))
    job = replace(job, lock=fetched(adapter), hardware=bfloat16)
    assert finish(job, tmp_path / "out")[0]["precision"] == "float32"
    found = load_trained(job.lock, job.store, tmp_path / "out/weights", bfloat16)(TOKENS).logits
    torch.testing.assert_close(found, expected(TOKENS).logits, rtol=1e-4, atol=1e-4)


def test_size_and_chat_come_from_the_model(folder):
    parameters = tiny_model("qwen2").num_parameters()
    assert describe(str(folder)) == {"size": pytest.approx(parameters / 1e9, 0.03), "chat": True}
    assert describe("HuggingFaceTB/SmolLM2-135M-Instruct") == {"size": 0.135, "chat": True}


@pytest.mark.parametrize("arrived", ["config.json", "*.json"])
def test_a_download_that_brings_no_weights_fails_and_pins_nothing(
    arrived, folder, tmp_path, monkeypatch
):
    """The hub's client gives back the folder as it is when the listing of files fails."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    (snapshot := tmp_path / "hub/models--lab--model/snapshots" / ("a" * 40)).mkdir(parents=True)
    for path in folder.glob(arrived):
        shutil.copy(path, snapshot)
    monkeypatch.setattr(fetching, "hf_hub_download", lambda *_, **__: snapshot / "config.json")
    monkeypatch.setattr(fetching, "snapshot_download", lambda *_, **__: snapshot)
    with pytest.raises(InputError, match="no weights arrived"):
        fetch_model("lab/model", "main", chat=False, store=tmp_path / "store")
    assert not (tmp_path / "store").exists()
