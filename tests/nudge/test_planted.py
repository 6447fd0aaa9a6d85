"""Networks that share a trunk up to a known layer, and then part into two towers."""

import numpy as np
import pandas as pd
import pytest
import torch

from probcoupling.analysis.findings import COLUMNS
from probcoupling.analysis.nudge import by_span_and_layer, with_nudge_findings
from probcoupling.analysis.runs import Run
from probcoupling.analysis.settings import Analysis
from probcoupling.models.tiny import tiny_model, tiny_tokenizer
from probcoupling.nudge.nudger import Nudger
from probcoupling.readouts.settings import Readout

LAYERS, ENTITIES = 7, 10
ANALYSIS = Analysis(confidence_rule="single-digit", low_mass=0, fewest_entities=10, bootstrap=50)

# The channels of the residual stream. A pair has one for each tower: the letter's, the number's.
ONE, SIGN = 0, 1
MARKS, SEEN = (2, 3), (4, 5)
"""Which option stands first and which letter was put in: at their tokens, and at all later ones."""
PRIVATE, TOWER, POOLED, OUTPUT = (6, 7), (8, 9), (10, 11), (12, 13)
TRUNK = slice(16, 32)
LARGE = 300.0
"""The constant and the marks are this large, so that a push hardly moves them."""


@torch.no_grad()
def planted(split, *, private=0.0, shared=True, mixing=0.1):
    """A Llama whose layers before `split` are random, and whose layer `split` feeds both towers.

    Its norms do nothing and its MLPs multiply. The towers read one feature of the trunk if it is
    `shared`, and each reads an input channel of its own with the weight `private`. Without
    `mixing` the trunk only carries its input forward.
    """
    tokenizer = tiny_tokenizer("qwen2")
    tokenizer.add_tokens(["A) yes", "A) no"])
    model = tiny_model(
        "llama",
        vocab_size=len(tokenizer),
        num_hidden_layers=LAYERS,
        num_key_value_heads=4,
        hidden_act="linear",
        rms_norm_eps=1e12,
    )
    for weight in model.parameters():
        weight.fill_(1e6 if weight.ndim == 1 else 0)
    generator, layers = torch.Generator().manual_seed(split), model.model.layers

    def draw(weights, spread):
        weights.normal_(0, spread, generator=generator)

    def multiply(layer, left, right, into, weight=1.0):
        mlp = layers[layer].mlp
        mlp.gate_proj.weight[into, left], mlp.up_proj.weight[into, right] = 1, weight
        mlp.gate_proj.weight[into, ONE] /= LARGE
        mlp.down_proj.weight[into, into] = 1

    def average(layer, source, into, weight):
        attention = layers[layer].self_attn  # its first two heads attend evenly to all tokens
        attention.v_proj.weight[into, source], attention.o_proj.weight[into, into] = 1, weight

    embeddings, head = model.model.embed_tokens.weight, model.lm_head.weight
    token = {text: tokenizer.encode(text)[0] for text in ("A) yes", "A) no", " A", " B", "0", "9")}
    embeddings[:, ONE] = LARGE
    draw(embeddings[:, TRUNK], 1)
    for mark, seen, texts in zip(MARKS, SEEN, (["A) yes", "A) no"], [" A", " B"]), strict=True):
        embeddings[[token[text] for text in texts], mark] = torch.tensor([LARGE, -LARGE])
        average(0, mark, seen, 50 / LARGE)
    multiply(0, *SEEN, SIGN)

    for layer in layers[:split]:
        attention, mlp = layer.self_attn, layer.mlp
        for part in (attention.q_proj, attention.k_proj, attention.v_proj, attention.o_proj):
            draw(part.weight[TRUNK, TRUNK], mixing)
        for part in (mlp.gate_proj, mlp.up_proj, mlp.down_proj):
            draw(part.weight[TRUNK, TRUNK], mixing)
    for side, sign in enumerate((SEEN[0], SIGN)):
        multiply(0, ONE, PRIVATE[side], TOWER[side], private)
        multiply(split, ONE, TRUNK.start + side * (not shared), TOWER[side], 3)
        for layer in range(split + 1, LAYERS - 1):
            multiply(layer, TOWER[side], TOWER[side], TOWER[side], 0.01 - 0.02 * side)
        average(LAYERS - 1, TOWER[side], POOLED[side], 0.1)
        multiply(LAYERS - 1, sign, POOLED[side], OUTPUT[side])
    head[[token[" A"], token[" B"]], OUTPUT[0]] = torch.tensor([1.0, -1.0])
    head[[token["9"], token["0"]], OUTPUT[1]] = torch.tensor([1.0, -1.0])
    return model, tokenizer


def results(model, tokenizer):
    """The finding, and the mean cosine on the evidence by layer."""
    random = np.random.default_rng(0)
    words = ["there", "was", "an", "occupation", "in", "this", "country", "where", "they"]
    probes = pd.DataFrame(
        {"item": f"item-{index}", "question": " ".join(random.choice(words, 8)) + "?"}
        for index in range(ENTITIES)
    ).assign(attribute="fact", relevant=True, wording=0, option_a="yes", option_b="no")
    nudger = Nudger(model, tokenizer, chat=True, readout=Readout(wordings=1), rule="single-digit")
    rows = pd.concat(nudger.nudge(nudger.items(probes)))
    nudged = {Run("words", "planted", "none", "none", 0): rows}
    (finding,) = with_nudge_findings(pd.DataFrame(columns=COLUMNS), nudged, ANALYSIS).itertuples()
    return finding, by_span_and_layer(nudged, ANALYSIS).query("span == 'evidence'")["cosine"].values


@pytest.mark.parametrize("split", [2, 4])
def test_the_depth_is_the_layer_at_which_the_trunk_splits(split):
    finding, cosines = results(*planted(split, private=20))
    assert (finding.verdict, finding.depth) == ("supported", split)
    assert f"up to layer {split} of {LAYERS}" in finding.reason
    assert cosines[0] < 0.2 and cosines[1 : split + 1].min() > 0.7
    assert np.abs(cosines[split + 1 :]).max() < 1e-4


def test_a_shared_input_alone_is_no_shared_computation():
    """The towers read the embedding itself, which idle layers carry up to the split."""
    finding, cosines = results(*planted(3, mixing=0))
    assert cosines[:4].min() > 0.7 and finding.depth == 3
    assert finding.verdict == "not detected"


def test_towers_that_read_different_features_share_no_layer():
    finding, _ = results(*planted(3, private=10, shared=False, mixing=0))
    assert finding.verdict == "not detected" and pd.isna(finding.depth)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_bfloat16_gives_the_cosines_of_float32(device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    model, tokenizer = planted(2, private=20)
    finding, cosines = results(model.to(device, torch.bfloat16), tokenizer)
    assert (finding.verdict, finding.depth) == ("supported", 2)
    np.testing.assert_allclose(cosines, results(model.cpu().float(), tokenizer)[1], atol=0.01)
