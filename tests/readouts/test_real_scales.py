"""Each scale on a real model, against a plain forward pass for each answer. `-s` shows figures."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from probcoupling.readouts.prompt_file import read_prompts
from probcoupling.readouts.reader import read_probes
from probcoupling.readouts.settings import Readout
from testbed.plain_readouts import masses, plain_answer_mass, plain_readouts
from tests.readouts import examples
from tests.readouts.jobs import EXAMPLES

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def smol():
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    return model, AutoTokenizer.from_pretrained(MODEL)


@pytest.mark.parametrize(
    ("name", "compared"),
    [
        ("decimals", []),
        ("percentages", ["0", "1", "10", "85", "100"]),
        ("words", ["unlikely", "likely", "very likely", "certain"]),
    ],
)
def test_a_real_model_matches_plain_passes(smol, name, compared):
    prompts = replace(read_prompts(EXAMPLES / f"{name}.yaml"), least_mass=0)
    readout = Readout(prompts=prompts, wordings=1, unrelated=False, completion=False)
    probes = examples.probes(1)
    rows = read_probes(*smol, probes, chat=True, readout=readout).query("kind == 'confidence'")
    rows = rows.iloc[[0, -1]]
    if prompts.scale:
        places = [i for i, answer in enumerate(prompts.scale) if answer.text in compared]
        ours = np.stack(rows.answer_masses)[:, places]
        plain = [
            [plain_answer_mass(*smol, t, prompts.scale[i]) for i in places] for t in rows.prompt
        ]
        mass = rows.stated_mass
    else:
        ours, plain = masses(rows), masses(plain_readouts(*smol, rows, probes))
        mass = rows.p_exactly_zero + rows.p_decimal + rows.p_exactly_one
    gap = np.abs(ours / plain - 1).max()
    print(
        f"\n{name}: {ours.size} masses differ by {gap:.1e} at most; {mass.mean():.2f} on the scale"
    )
    np.testing.assert_allclose(ours, plain, rtol=2e-3, atol=0 if prompts.scale else 1e-4)
