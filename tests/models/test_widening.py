"""A checkpoint of 16 bits gives float32's numbers without float32's memory."""

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from probcoupling.models import kernels
from probcoupling.models.hardware import CPU
from probcoupling.models.loading import load_model, with_soft_caps
from probcoupling.models.lock import Lock
from probcoupling.models.tiny import tiny_model
from probcoupling.models.twin import tiny_twin
from probcoupling.models.widening import precision_of
from probcoupling.training.recipe import Lora
from tests.training.jobs import finish, write_job

TOKENS = torch.arange(3, 40)[None]


@pytest.fixture(autouse=True)
def in_parts(monkeypatch):
    monkeypatch.setitem(kernels.WIDENED_AT_ONCE, "cpu", 700)


@pytest.mark.parametrize(
    ("family", "dtype", "halved"),
    [
        ("llama", torch.bfloat16, True),
        ("smollm3", torch.float16, True),
        ("gemma2", torch.bfloat16, None),
        ("gpt2", torch.bfloat16, None),
        ("mamba", torch.bfloat16, False),  # it uses a matrix outside its layer
    ],
)
def test_a_widened_model_has_float32s_logits(family, dtype, halved, tmp_path):
    tiny_twin(AutoConfig.for_model(family)).to(dtype).save_pretrained(tmp_path)
    model = load_model(Lock(model_id=str(tmp_path), revision="", chat=False), tmp_path, CPU)
    plain = with_soft_caps(AutoModelForCausalLM.from_pretrained(tmp_path, dtype=torch.float32))
    torch.testing.assert_close(model(TOKENS).logits, plain(TOKENS).logits, rtol=1e-4, atol=1e-4)
    assert precision_of(model) == torch.float32
    ours, whole = (sum(weight.nbytes for weight in one.parameters()) for one in (model, plain))
    assert halved in (None, ours < 0.52 * whole)


def test_lora_on_a_widened_model_is_lora_on_the_float32_one(tmp_path):
    found = []
    for dtype in (torch.bfloat16, torch.float32):
        (folder := tmp_path / str(dtype)).mkdir()
        job = write_job(folder, Lora(learning_rate=1e-3, epochs=2))
        model = tiny_model("qwen3", tie_word_embeddings=True)
        model.bfloat16().to(dtype).save_pretrained(folder / "model")
        found.append(finish(job, folder / "out"))
    assert found[0][0]["validation_loss"] == pytest.approx(found[1][0]["validation_loss"], rel=1e-5)
    torch.testing.assert_close(found[0][1], found[1][1], rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("transposed", [False, True])
def test_bfloat16_without_its_instructions_rounds_as_torch_does(transposed, monkeypatch):
    monkeypatch.setattr(kernels, "cpu_has_bfloat16", lambda: False)
    generator = torch.Generator().manual_seed(0)
    x, weight = (torch.randn(size, 48, generator=generator).bfloat16() for size in (5, 70))
    weight = weight.T.contiguous().T if transposed else weight
    torch.testing.assert_close(kernels.linear(x, weight), x @ weight.T)


@pytest.mark.parametrize("onednn", [False, torch.backends.mkldnn.is_available()])
@pytest.mark.parametrize("shape", [(70, 48), (5, 300), (300, 5), (20, 30)])
def test_a_product_in_tiles_has_the_value_and_gradient_of_a_whole_one(shape, onednn, monkeypatch):
    monkeypatch.setattr(kernels, "ONEDNN", onednn)
    generator = torch.Generator().manual_seed(0)
    x = torch.randn(3, shape[0], generator=generator, requires_grad=True)
    weight = torch.randn(shape, generator=generator).bfloat16()
    found, expected = kernels.product(x, weight), x @ weight.float()
    gradients = [torch.autograd.grad(y.sin().sum(), x)[0] for y in (found, expected)]
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-3)
