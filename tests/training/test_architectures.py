"""Any architecture is trained on its own loss, and its saved weights give that loss back."""

from dataclasses import replace

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM
from transformers.integrations import moe
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

from probcoupling.errors import InputError
from probcoupling.models.hardware import CPU, Hardware
from probcoupling.models.loading import load_tokenizer, load_trained
from probcoupling.models.lock import Lock
from probcoupling.models.twin import tiny_twin
from probcoupling.training.lora import add_adapters
from probcoupling.training.passages import read_passages
from probcoupling.training.plain_model import choose_engine
from probcoupling.training.recipe import Full, Lora
from tests.training.jobs import finish, write_job

ENGINES = {
    "gemma3": "packed",
    "gemma4_text": "packed",
    "phi3": "packed",
    "gpt2": "packed",
    "gpt_oss": "packed, no graphs",
    "qwen3_moe": "packed, no graphs",
    "qwen2_moe": "packed, no graphs",  # PEFT could take its shared expert for the stacked ones
    "qwen3_5_text": "plain",
    "cohere": "plain",  # it scales its logits
    "mamba": "plain",
    "jetmoe": "packed, no graphs",  # it reads its routing with `tolist`
}


def train_and_load(family, recipe, folder):
    """The log, and the validation loss of the saved weights with each passage on its own."""
    job = write_job(folder, recipe)
    tiny_twin(AutoConfig.for_model(family)).save_pretrained(folder / "twin")
    lock = Lock(model_id=str(folder / "twin"), revision="", chat=False, tokenizer=job.lock)
    log, _ = finish(replace(job, lock=lock), folder / "out")
    model = load_trained(lock, job.store, folder / "out/weights", CPU)
    losses = []
    for passage in read_passages(job.training_set, 3, load_tokenizer(lock, job.store)).validation:
        tokens = torch.tensor(passage)
        logits = model(input_ids=tokens[None, :-1], use_cache=False).logits[0]
        losses.append(torch.nn.functional.cross_entropy(logits, tokens[1:], reduction="none"))
    return log, torch.cat(losses).mean().item()


@pytest.mark.parametrize("method", [Lora, pytest.param(Full, marks=pytest.mark.slow)])
@pytest.mark.parametrize("family", ENGINES)
def test_packing_is_used_only_where_it_agrees(family, method, tmp_path):
    log, loss = train_and_load(family, method(learning_rate=1e-2, epochs=1, warmup=0), tmp_path)
    assert log["engine"] == ENGINES[family]
    assert loss == pytest.approx(log["validation_loss"][0], rel=1e-4)


def test_a_leak_that_bfloat16_would_hide_is_found_on_the_twin(capsys):
    model = tiny_twin(AutoConfig.for_model("jamba"), initializer_range=0.02).bfloat16()
    add_adapters(model, Lora(), seed=0)
    passages = [list(range(3, 64)), list(range(200, 321))]
    assert choose_engine(model, Hardware("cpu", "bfloat16"), passages) == "plain"
    assert "tiny float32 twin" in capsys.readouterr().err


def test_experts_get_no_graphs_where_a_gpu_would_choose_their_kernels(monkeypatch):
    monkeypatch.setitem(moe._DEVICE_STRATEGIES, "cpu", lambda _: (2e12, False))
    model = tiny_twin(AutoConfig.for_model("qwen3_moe"))
    add_adapters(model, Lora(), seed=0)
    assert choose_engine(model, CPU, [[3, 4, 5, 6], [7, 8, 9]]) == "packed, no graphs"


@pytest.mark.slow
@pytest.mark.parametrize(
    "family", sorted(MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.keys() - ENGINES.keys())
)
def test_every_architecture_is_trained_rightly_or_refused(family, tmp_path):
    try:
        tiny_twin(AutoConfig.for_model(family)).save_pretrained(tmp_path / "trial")
        AutoModelForCausalLM.from_pretrained(tmp_path / "trial")
    except Exception as error:
        pytest.skip(f"cannot be built small: {error}")
    try:
        log, loss = train_and_load(
            family, Lora(learning_rate=1e-2, epochs=1, batch=27, warmup=0), tmp_path
        )
    except InputError as error:
        assert family in str(error)
        pytest.skip(f"refused: {error}")
    print(f"{family}: {log['engine']}")
    assert loss == pytest.approx(log["validation_loss"][0], rel=1e-3)
