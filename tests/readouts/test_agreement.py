"""Every architecture and adapter is read as its own forward pass reads it, or is refused."""

from collections import defaultdict

import numpy as np
import pytest
import torch
from peft import (
    IA3Config,
    LoraConfig,
    PrefixTuningConfig,
    PromptTuningConfig,
    get_peft_model,
)
from transformers import AutoConfig
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

from probcoupling.errors import InputError
from probcoupling.models.tiny import tiny_model, tiny_tokenizer
from probcoupling.models.twin import tiny_twin
from probcoupling.readouts.agreement import CACHED, TREE, WHOLE
from probcoupling.readouts.reader import read_probes
from probcoupling.readouts.settings import Readout
from testbed.plain_readouts import assert_matches_plain_passes, masses, plain_readouts
from tests.readouts import examples

TOKENIZER, PROBES = tiny_tokenizer("qwen2"), examples.probes(1)
BRIEF = Readout(wordings=1, unrelated=False)
REACHES = (
    *("sliding_window", "attention_chunk_size", "attention_window_size", "window_size"),
    *("index_topk", "keep_window_size", "floor_scale"),
)
BEYOND_THE_TRIAL = 32
"""More tokens than a trial's prompts have, and fewer than those that are read here."""
SAMPLE = {
    TREE: "cohere deepseek_v3 gemma3 gemma3_text gemma4 gemma4_text gemma4_unified gpt2 gpt_neox "
    "gpt_oss granite llama mistral olmo3 phi phi3 qwen3_moe smollm3",
    CACHED: "bloom deepseek_v32 llama4_text qwen3_5_text",
    WHOLE: "mamba openai-gpt",
}


def twin(name, **overrides):
    """With no trivial norm, bias or gate, and with windows that a trial does not reach."""
    config = AutoConfig.for_model(name)
    sizes = config.get_text_config().to_dict()
    windows = {key: BEYOND_THE_TRIAL for key in REACHES if isinstance(sizes.get(key), int)}
    # With few index heads many keys tie at 0, and which of them win depends on the text's length.
    windows |= {"index_n_heads": 32} if "index_n_heads" in sizes else {}
    model = tiny_twin(config, **windows | overrides)
    generator = torch.Generator().manual_seed(0)
    for weight in model.parameters():
        if weight.is_floating_point():
            weight.data += 0.02 * torch.randn(weight.shape, generator=generator)
    return model


def read(model):
    return read_probes(model, TOKENIZER, PROBES, chat=True, readout=BRIEF)


def engine_that_matches(model):
    rows = read(model)
    assert_matches_plain_passes(model, TOKENIZER, rows, PROBES)
    return rows.attrs["engine"]


@pytest.mark.parametrize(
    ("name", "engine"),
    [(name, engine.name) for engine, names in SAMPLE.items() for name in names.split()],
)
def test_an_architecture_matches_plain_passes_on_the_fastest_engine(name, engine):
    assert engine_that_matches(twin(name)) == engine


def test_doge_is_read_only_while_it_keeps_every_key():
    assert engine_that_matches(twin("doge", keep_window_size=2048))
    with pytest.raises(InputError, match="not a causal language model beyond 32 tokens"):
        read(twin("doge"))


@pytest.mark.slow
def test_every_architecture_matches_plain_passes_or_is_refused():
    """`-s` shows which is which."""
    outcomes = defaultdict(list)
    for name in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES:
        try:
            model = twin(name)
        except Exception:  # a configuration may object to these sizes in any way
            outcomes["cannot be built small"].append(name)
            continue
        try:
            outcomes[engine_that_matches(model)].append(name)
        except InputError as error:
            assert f"(type {model.config.model_type})" in str(error)
            outcomes["not causal" if "not a causal" in str(error) else "refused"].append(name)
        except AssertionError:
            outcomes["wrong"].append(name)
    for outcome, names in outcomes.items():
        print(f"{outcome} ({len(names)}): {' '.join(names)}")
    assert not outcomes["wrong"]
    assert sum(len(outcomes[engine.name]) for engine in SAMPLE) > 140


@pytest.mark.parametrize(
    ("name", "overrides"),
    [
        ("phimoe", {"sliding_window": BEYOND_THE_TRIAL}),
        ("llama4_text", {"attn_temperature_tuning": False}),
        ("gemma4_text", {"num_hidden_layers": 8, "num_kv_shared_layers": 2}),
    ],
)
def test_the_tree_follows_windows_chunks_and_shared_keys(name, overrides):
    if name == "gemma4_text":
        overrides |= {"layer_types": AutoConfig.for_model(name).layer_types[:8]}
    assert engine_that_matches(twin(name, **overrides)) == "tree"


@pytest.mark.parametrize(("limit", "expected"), [(4096, "tree"), (70, "plain")])
def test_positions_that_depend_on_the_prompts_length(limit, expected):
    factors = {"short_factor": [1.0] * 4, "long_factor": [4.0] * 4}
    rotary = {"rope_type": "longrope", "rope_theta": 1e4, **factors}
    model = tiny_model("phi3", rope_parameters=rotary, original_max_position_embeddings=limit)
    assert engine_that_matches(model) == expected


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(("name", "overrides"), [("bert", {}), ("llama", {"is_causal": False})])
def test_a_model_that_looks_ahead_is_refused(name, overrides, dtype):
    with pytest.raises(InputError, match=rf"\(type {name}\) is not a causal"):
        read(twin(name, **overrides).to(dtype))


@pytest.mark.parametrize(
    ("name", "engine"), [("qwen3", TREE), ("gpt_oss", TREE), ("qwen3_5_text", CACHED)]
)
def test_in_bfloat16_the_same_engine_is_chosen_and_is_as_close_as_plain_passes(name, engine):
    model = twin(name)
    for weight in model.parameters():
        weight.data = weight.data.bfloat16()
    rows = read(model)
    assert rows.attrs["engine"] == engine.name
    rounded = masses(plain_readouts(model, TOKENIZER, rows, PROBES))
    exact = masses(plain_readouts(model.float(), TOKENIZER, rows, PROBES))
    ours, plain = (np.abs(np.log(found / exact)).mean() for found in (masses(rows), rounded))
    assert ours < 2 * plain


def test_a_fault_that_bfloat16_would_hide_is_found_on_the_twin(monkeypatch):
    monkeypatch.setattr("probcoupling.readouts.tree.soft_cap", lambda logits, _: logits * 1.01)
    assert read(tiny_model("qwen3").bfloat16()).attrs["engine"] == CACHED.name


def test_a_model_is_examined_again_only_after_a_change():
    model, passes = tiny_model("qwen3"), []
    model.get_input_embeddings().register_forward_hook(lambda *_: passes.append(1))

    def count():
        passes.clear()
        read(model)
        return len(passes)

    first, second = count(), count()
    assert second == 2 < first
    with torch.no_grad():
        model.model.norm.weight.mul_(2)
    assert count() == first


def test_a_hook_that_the_tree_would_misplace_is_noticed():
    model = tiny_model("qwen3")
    assert engine_that_matches(model) == "tree"
    model.model.layers[0].register_forward_hook(lambda _, __, states: states.cumsum(1))
    assert engine_that_matches(model) == "plain"


def test_in_bfloat16_a_hook_rules_out_shortcuts_as_rounding_could_hide_its_effect():
    model = tiny_model("qwen3").bfloat16()
    model(torch.tensor([[3, 4]]), output_hidden_states=True)  # transformers adds hooks of its own
    assert read(model).attrs["engine"] == "tree"
    model.model.layers[0].register_forward_hook(lambda _, __, x: x + 0.01 * x[:, :1])
    assert read(model).attrs["engine"] == "plain"


INVOCATION = TOKENIZER("Answer:", add_special_tokens=False).input_ids
RANDOM_LORA = {"task_type": "CAUSAL_LM", "init_lora_weights": False}


@pytest.mark.parametrize(
    ("adapter", "engine"),
    [
        (LoraConfig(target_modules="all-linear", use_dora=True, **RANDOM_LORA), TREE),
        (IA3Config(task_type="CAUSAL_LM", init_ia3_weights=False), TREE),
        (LoraConfig(target_modules=["lm_head"], **RANDOM_LORA), CACHED),
        (LoraConfig(alora_invocation_tokens=INVOCATION, **RANDOM_LORA), WHOLE),
        (PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=2), WHOLE),
        (PrefixTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=2), WHOLE),
    ],
    ids=["dora", "ia3", "head", "alora", "prompt", "prefix"],
)
def test_an_adapter_is_read_as_peft_applies_it(adapter, engine):
    torch.manual_seed(0)
    model = get_peft_model(tiny_model("qwen3"), adapter).eval()
    assert engine_that_matches(model) == engine.name
    assert not np.allclose(masses(read(model)), masses(read(tiny_model("qwen3"))), rtol=0.01)


def test_an_adapter_that_needs_pefts_wrapper_and_lacks_it_is_refused():
    adapter = LoraConfig(alora_invocation_tokens=INVOCATION, **RANDOM_LORA)
    with pytest.raises(InputError, match="of kind aLoRA"):
        read(get_peft_model(tiny_model("qwen3"), adapter).get_base_model())
