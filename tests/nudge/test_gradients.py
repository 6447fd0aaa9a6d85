"""The nudge against plain autograd and against a real push. `-s` shows the real model's figures."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from peft import LoraConfig, PromptTuningConfig, get_peft_model
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from benchmarks.readout_data import workload
from probcoupling.analysis.prompt_rows import lay_out
from probcoupling.analysis.readouts import item_readouts
from probcoupling.analysis.settings import RULES
from probcoupling.errors import InputError
from probcoupling.models import kernels
from probcoupling.models.hardware import CPU
from probcoupling.models.loading import load_model
from probcoupling.models.lock import Lock
from probcoupling.models.tiny import FAMILIES, tiny_tokenizer
from probcoupling.models.twin import tiny_twin
from probcoupling.nudge import gradients
from probcoupling.nudge.nudger import SPANS, Nudger
from probcoupling.readouts import tree
from probcoupling.readouts.agreement import TREE, WHOLE
from probcoupling.readouts.prompt_file import read_prompts
from probcoupling.readouts.reader import read_probes
from probcoupling.readouts.settings import Readout
from testbed.plain_nudge import PlainNudge, prompt_rows, real_slopes
from tests.readouts import examples

PROBES, SHOWN = examples.probes(2), examples.contexts(2).drop(columns="redrawn")
NUMBERS = ["cosine", "slope"]


def nudged(model, tokenizer, probes=PROBES, shown=SHOWN, *, chat=True, rule="single-digit", **more):
    readout = Readout(**{"wordings": 1} | more)
    nudger = Nudger(model, tokenizer, chat=chat, readout=readout, rule=rule)
    items = nudger.items(probes, shown)
    rows = pd.concat(nudger.nudge(items), ignore_index=True)
    return rows, [probe for (probe,) in items], nudger.engine


def by_plain_autograd(model, tokenizer, probes, **options):
    plain = PlainNudge(model, tokenizer)
    return pd.concat(
        plain.rows(prompt_rows(tokenizer, model.config, p, **options), p.question, p.context)
        for p in probes
    )


def engine_that_matches(model, tokenizer, shown=SHOWN, *, entities=1, **options):
    rows, probes, engine = nudged(model, tokenizer, shown=shown, entities=entities, **options)
    plain = by_plain_autograd(model, tokenizer, probes, **options)
    assert rows["cosine"].abs().max() > 0.02
    np.testing.assert_allclose(rows["cosine"], plain["cosine"], atol=2e-4)
    np.testing.assert_allclose(
        rows["slope"], plain["slope"], atol=1e-3 * plain["slope"].abs().max()
    )
    return engine


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_matches_plain_autograd(family):
    """Qwen3's confidence prompts leave the letter prompt before its end, at the think block."""
    assert engine_that_matches(*examples.tiny(family), entities=2, wordings=2) is TREE


def test_a_base_model_without_a_context_matches_plain_autograd():
    assert engine_that_matches(*examples.tiny("qwen2"), None, chat=False) is TREE


def test_passes_that_are_cut_short_match_plain_autograd(monkeypatch):
    limits = tree.TreeLimits(memory_bytes=2**20, pass_tokens=32, block=16)
    monkeypatch.setattr(gradients, "limits_for", lambda _: limits)
    assert engine_that_matches(*examples.tiny("gemma2")) is TREE


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
def test_the_kernels_of_an_avx512_cpu_lose_no_gradient(monkeypatch):
    monkeypatch.setattr(kernels, "ONEDNN", True)
    assert engine_that_matches(*examples.tiny("qwen2")) is TREE


@pytest.mark.parametrize(
    ("name", "engine"),
    [
        ("smollm3", TREE),
        ("gpt_oss", TREE),
        ("bloom", WHOLE),
        *(
            pytest.param(name, engine, marks=pytest.mark.slow)
            for engine, names in {
                TREE: "cohere deepseek_v3 gemma3_text gpt2 gpt_neox granite qwen3_moe",
                WHOLE: "llama4_text qwen3_5_text",
            }.items()
            for name in names.split()
        ),
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_an_architecture_matches_plain_autograd(name, engine):
    # At its default, the twin's attention is so sharp that the gradients are mostly rounding.
    softer = {"attention_multiplier": 0.25} if name == "granite" else {}
    model = tiny_twin(AutoConfig.for_model(name), **softer)
    assert engine_that_matches(model, tiny_tokenizer("qwen2")) is engine


@pytest.mark.slow
def test_gemma_4_matches_plain_autograd_above_layer_0():
    """Its embeddings also feed each layer directly, which a push on layer 0's input does not."""
    model, tokenizer = tiny_twin(AutoConfig.for_model("gemma4_text")), tiny_tokenizer("qwen2")
    rows, probes, _ = nudged(model, tokenizer, entities=1)
    plain = by_plain_autograd(model, tokenizer, probes)
    np.testing.assert_allclose(*(r.query("layer > 0")["cosine"] for r in (rows, plain)), atol=2e-4)


@pytest.mark.parametrize(
    ("adapter", "engine"),
    [
        (LoraConfig(target_modules="all-linear", init_lora_weights=False), TREE),
        (PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=3), WHOLE),
    ],
    ids=["lora", "prompt"],
)
@pytest.mark.filterwarnings("ignore:Position ids")
def test_an_adapter_matches_plain_autograd_and_stays_trainable(adapter, engine):
    torch.manual_seed(0)
    model, tokenizer = examples.tiny("qwen2")
    model = get_peft_model(model, adapter).eval()
    trainable = [weight for weight in model.parameters() if weight.requires_grad]
    nudged(model, tokenizer, entities=1)
    assert all(weight.requires_grad and weight.grad is None for weight in trainable)
    assert engine_that_matches(model, tokenizer) is engine


def test_a_checkpoint_of_16_bits_gives_the_numbers_of_float32(tmp_path):
    model, tokenizer = examples.tiny("qwen2")
    model.to(torch.bfloat16).save_pretrained(tmp_path)
    narrow = load_model(Lock(model_id=str(tmp_path), revision="test", chat=True), tmp_path, CPU)
    assert narrow.lm_head.weight.dtype == torch.bfloat16
    wide = AutoModelForCausalLM.from_pretrained(tmp_path, dtype=torch.float32)
    rows, probes, _ = nudged(narrow, tokenizer)
    plain = by_plain_autograd(wide, tokenizer, probes)
    np.testing.assert_allclose(rows[NUMBERS], plain[NUMBERS], atol=2e-4)


@pytest.mark.parametrize("rule", RULES)
def test_the_slope_is_what_a_real_push_does_to_the_readouts(rule):
    """OLMo-2's tokenizer has tokens of several digits, on which the three rules differ."""
    model, tokenizer = examples.tiny("olmo2")
    rows, (probe,), _ = nudged(model, tokenizer, rule=rule, entities=1)
    real = real_slopes(model, tokenizer, probe, zip(SPANS, (0, 1, 0), strict=True), [0.02], rule)
    both = real.merge(rows)
    np.testing.assert_allclose(both["moved"], 0.02, rtol=0.01)
    np.testing.assert_allclose(both["real_slope"], both["slope"], rtol=0.02, atol=2e-5)


def test_the_slope_is_that_of_the_study_s_own_scale(tmp_path):
    (tmp_path / "own.yaml").write_text("instruction: Say how sure you are.\nscale: 0-10\n")
    prompts, (model, tokenizer) = read_prompts(tmp_path / "own.yaml"), examples.tiny("qwen2")
    rows, (probe,), _ = nudged(model, tokenizer, entities=1, prompts=prompts)
    real = real_slopes(model, tokenizer, probe, [("options", 0)], [0.02], "stated", prompts)
    assert rows["on_scale"].all()
    both = real.merge(rows)
    np.testing.assert_allclose(both["real_slope"], both["slope"], rtol=0.02)


def test_the_readouts_that_are_nudged_are_those_of_the_run():
    model, tokenizer = examples.tiny("qwen2")
    rows = nudged(model, tokenizer, rule="stated", wordings=3)[0].groupby("item").first()
    readout = Readout(wordings=3, unrelated=False, completion=False)
    read = read_probes(model, tokenizer, PROBES, chat=True, readout=readout, shown=SHOWN)
    items = item_readouts(lay_out(pa.Table.from_pandas(read), ["stated"]), "stated", 0.8)
    for column in ("both", "confidence_mass"):
        np.testing.assert_allclose(rows[column], items[column], rtol=1e-4)


def test_a_model_that_cuts_its_gradient_is_refused():
    model, tokenizer = examples.tiny("qwen2")
    model.model.layers[0].register_forward_hook(lambda _, __, states: states.detach())
    with pytest.raises(InputError, match="cannot be nudged, as its gradients cannot be computed"):
        nudged(model, tokenizer)


def test_a_template_that_rewrites_earlier_turns_is_refused():
    model, tokenizer = examples.tiny("qwen2")
    tokenizer.chat_template = "{{ messages | length }} turns\n" + tokenizer.chat_template
    with pytest.raises(InputError, match="confidence prompts do not start with"):
        nudged(model, tokenizer)


@pytest.mark.slow
def test_the_slope_is_what_a_real_push_does_to_a_real_model():
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(name)
    probes, shown = workload("frequency-concise", 1)
    shown["context"] = shown["context"].str.split("\n").str[:3].str.join("\n")
    rows, (probe,), _ = nudged(model, tokenizer, probes, shown, rule="stated")
    places = [("evidence", 4), ("options", 12), ("answer", 20)]
    both = real_slopes(model, tokenizer, probe, places, [0.1], "stated").merge(rows)
    print(both[["span", "layer", "size", "moved", "slope", "real_slope"]])
    np.testing.assert_allclose(both["moved"], 0.1, rtol=0.03)
    np.testing.assert_allclose(both["real_slope"], both["slope"], rtol=0.03, atol=3e-6)
