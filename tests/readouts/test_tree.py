"""The tree against one plain forward pass per prompt."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from accelerate import dispatch_model
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AutoModelForCausalLM, AutoTokenizer

from probcoupling.errors import InputError
from probcoupling.models.tiny import FAMILIES, tiny_model
from probcoupling.readouts.logits import Lookup
from probcoupling.readouts.plain import CachedPasses, plain_mode
from probcoupling.readouts.reader import read_probes
from probcoupling.readouts.settings import Readout
from probcoupling.readouts.token_tree import TokenTree
from probcoupling.readouts.tree import CPU_LIMITS, TreePasses, tree_mode
from probcoupling.readouts.tree_attention import MaskRule, TreeAttention
from testbed.plain_readouts import (
    assert_matches_plain_passes,
    masses,
    next_token_probabilities,
    plain_readouts,
)
from tests.readouts import examples

SMALL = replace(CPU_LIMITS, pass_tokens=8, block=4, logit_rows=3)
# Three token values make shared prefixes, prefixes of other sequences and repeats common.
SEQUENCES = st.lists(st.lists(st.integers(3, 5), min_size=1, max_size=22), min_size=1, max_size=6)


@pytest.mark.parametrize("chat", [True, False], ids=["chat", "base"])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_papers_families_match_plain_passes(family, chat):
    model, tokenizer = examples.tiny(family)
    probes = examples.probes()
    rows = read_probes(model, tokenizer, probes, chat=chat, shown=examples.contexts())
    assert rows.attrs["engine"] == "tree"
    assert set(rows.kind) == {"letter", "letter-redrawn", "confidence", "completion"}
    assert_matches_plain_passes(model, tokenizer, rows, probes)


def test_smollm2_matches_plain_passes():
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    tokenizer, probes = AutoTokenizer.from_pretrained(name), examples.probes(1)
    readout = Readout(wordings=1, unrelated=False)
    rows = read_probes(
        model, tokenizer, probes, chat=True, readout=readout, shown=examples.contexts()
    )
    assert_matches_plain_passes(model, tokenizer, rows, probes)
    assert rows.attrs["engine"] == "tree"
    confidences = rows[rows.kind == "confidence"]
    assert (confidences.p_zero + confidences.p_one > 0.5).all()
    assert (confidences.digits.map(sum) > 0.9).all()


@pytest.mark.parametrize(
    "without",
    [{"sliding_window": 4096}, {"attn_logit_softcapping": None}, {"final_logit_softcapping": None}],
    ids=lambda without: next(iter(without)),
)
def test_tiny_gemmas_window_and_caps_are_large_enough_to_be_missed(without):
    model, tokenizer = examples.tiny("gemma2")
    probes = examples.probes(1)
    rows = read_probes(model, tokenizer, probes, chat=True, readout=Readout(wordings=1))
    other = plain_readouts(tiny_model("gemma2", **without), tokenizer, rows, probes)
    assert np.abs(masses(rows) - masses(other)).max() > 2e-4


def test_trained_norm_weights_are_used():
    model, tokenizer = examples.tiny("qwen3")
    for name, weight in model.named_parameters():
        if "norm" in name:
            weight.data = torch.linspace(0.5, 1.5, len(weight))
    probes = examples.probes(1)
    rows = read_probes(model, tokenizer, probes, chat=True, readout=Readout(wordings=1))
    assert rows.attrs["engine"] == "tree"
    assert_matches_plain_passes(model, tokenizer, rows, probes)


@pytest.fixture(scope="module")
def gemma():
    return tiny_model("gemma2", sliding_window=5)


@pytest.mark.parametrize("cached", [False, True], ids=["tree", "cached"])
@settings(max_examples=25)
@given(calls=st.lists(SEQUENCES, min_size=1, max_size=3), data=st.data())
def test_any_tree_read_anywhere_in_several_calls_and_passes(gemma, cached, calls, data):
    watched = np.arange(0, 512, 37)
    passes = CachedPasses(gemma, 2) if cached else TreePasses(gemma, SMALL)
    for sequences in calls:
        places = [st.sets(st.integers(0, len(s) - 1), min_size=1, max_size=3) for s in sequences]
        positions = [sorted(data.draw(place)) for place in places]
        with (plain_mode if cached else tree_mode)(gemma):
            scores = passes.predict(list(map(Lookup, map(np.array, sequences), positions)), watched)
        for tokens, read, ours in zip(sequences, positions, scores, strict=True):
            plain = next_token_probabilities(gemma, tokens)
            following = [plain[i, tokens[i + 1]] for i in read if tokens[i + 1 :]]
            np.testing.assert_allclose(np.exp(ours[:, :-1]), plain[read][:, watched], rtol=1e-4)
            np.testing.assert_allclose(np.exp(ours[: len(following), -1]), following, rtol=1e-4)


@given(SEQUENCES)
def test_a_tree_has_one_node_for_each_distinct_prefix(sequences):
    growth = TokenTree().add(list(map(np.array, sequences)), [0] * len(sequences))
    prefixes = {tuple(s[: n + 1]) for s in sequences for n in range(len(s))}
    assert len(growth.tokens) == len(prefixes)
    assert [growth.tokens[path].tolist() for path in growth.paths] == sequences


def test_a_context_goes_through_the_model_once_for_letters_and_confidences():
    model, tokenizer = examples.tiny("qwen3")
    fed = []
    model.get_input_embeddings().register_forward_hook(
        lambda _, x, __: fed.extend(x[0][0].tolist())
    )
    shown = examples.contexts(1).assign(context="~").drop(columns="redrawn")
    readout = Readout(completion=False)
    read_probes(model, tokenizer, examples.probes(1), chat=True, readout=readout, shown=shown)
    assert fed.count(tokenizer.convert_tokens_to_ids("~")) == 1


def test_attention_grows_with_the_number_of_prompts_not_with_its_square(monkeypatch):
    pairs = []

    def counting(q, k, v, *_):
        pairs.append(q.shape[0] * q.shape[2] * k.shape[2])
        return q

    def cost(prompts):
        sequences = [np.arange(100) + 100 * i for i in range(prompts)]
        growth = TokenTree().add(sequences, [0] * prompts)
        states = torch.zeros(1, 1, len(growth.tokens), 2)
        pairs.clear()
        attention = TreeAttention(growth, slice(0, len(growth.tokens)), 16, {})
        attention(None, states, states, states, MaskRule(lambda _b, _h, q, k: k <= q))
        return sum(pairs)

    monkeypatch.setattr("probcoupling.readouts.tree_attention._attend", counting)
    assert cost(80) <= 10.5 * cost(8)


def test_a_model_is_left_as_it_was():
    model, tokenizer = examples.tiny("qwen3")
    before = next_token_probabilities(model, [5, 6, 7])
    model.train()
    read_probes(model, tokenizer, examples.probes(1), chat=False, readout=Readout(wordings=1))
    assert model.training
    np.testing.assert_array_equal(next_token_probabilities(model, [5, 6, 7]), before)


def test_probabilities_that_are_not_finite_fail():
    model, tokenizer = examples.tiny("qwen3")
    model.model.norm.weight.data[0] = torch.nan
    with pytest.raises(InputError, match="not finite"):
        read_probes(model, tokenizer, examples.probes(1), chat=True)


def test_a_model_with_the_hooks_that_spread_it_over_devices_matches_plain_passes():
    model, tokenizer = examples.tiny("qwen3")
    parts = ["embed_tokens", "layers.0", "layers.1", "norm", "rotary_emb"]
    device_map = dict.fromkeys([*(f"model.{part}" for part in parts), "lm_head"], "cpu")
    dispatch_model(model, device_map, force_hooks=True)
    probes = examples.probes(1)
    rows = read_probes(model, tokenizer, probes, chat=True, readout=Readout(wordings=1))
    assert rows.attrs["engine"] == "tree"
    assert_matches_plain_passes(model, tokenizer, rows, probes)


def test_a_model_that_is_partly_offloaded_is_refused():
    model, tokenizer = examples.tiny("qwen3")
    model.lm_head.to("meta")
    with pytest.raises(InputError, match="does not fit"):
        read_probes(model, tokenizer, examples.probes(1), chat=True)
