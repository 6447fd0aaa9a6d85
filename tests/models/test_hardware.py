"""The choice of device and precision, and loading on a GPU that is only pretended."""

import warnings
from unittest import mock

import pytest
import torch
from huggingface_hub import constants
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM
from transformers.integrations import hub_kernels

from probcoupling.errors import InputError
from probcoupling.models import hardware
from probcoupling.models.fetching import fetch_model
from probcoupling.models.hardware import CPU, Hardware, choose_hardware
from probcoupling.models.loading import load_model, load_trained
from probcoupling.models.tiny import FAMILIES, tiny_model
from probcoupling.training.sharding import Workers


@pytest.mark.parametrize(
    ("flags", "precision"),
    [("avx2 fma", "float32"), ("avx512f avx512_bf16", "bfloat16"), ("amx_bf16", "bfloat16")],
)
def test_auto_is_bfloat16_on_a_cpu_that_has_it(flags, precision, monkeypatch):
    monkeypatch.setattr(hardware, "cpu_has_bfloat16", hardware.cpu_has_bfloat16.__wrapped__)
    monkeypatch.setattr(hardware.Path, "read_text", lambda _: f"flags\t: fpu {flags}\n")
    assert choose_hardware("cpu") == Hardware("cpu", precision)
    assert choose_hardware("cpu", "float32") == CPU


def test_a_gpu_that_torch_cannot_use_is_an_error_with_its_cause_and_cure(monkeypatch):
    def old_driver(*_, **__):
        warnings.warn("The NVIDIA driver on your system is too old", stacklevel=1)
        raise RuntimeError("No CUDA GPUs are available")

    monkeypatch.setattr(torch, "ones", old_driver)
    with pytest.raises(
        InputError, match=r"(?s)driver on your system is too old.*pip install.*cu126"
    ):
        choose_hardware("cuda")


def test_a_gpu_without_bfloat16_gets_float32(monkeypatch):
    monkeypatch.setattr(hardware, "_working_gpu_has_bfloat16", lambda: False)
    assert choose_hardware("cuda") == Hardware("cuda", "float32")
    with pytest.raises(InputError, match="this GPU does not have"):
        choose_hardware("cuda", "bfloat16")


def test_each_worker_names_its_own_gpu():
    workers = Workers(hardware=Hardware("cuda", "bfloat16"), rank=3, count=4, sharded=True)
    assert workers.device == torch.device("cuda", 3)


@pytest.mark.parametrize("family", FAMILIES)
def test_models_adapters_and_trained_weights_load_offline_on_a_gpu(family, tmp_path, monkeypatch):
    lock = fetch_model(f"random/{family}", "main", chat=True, store=tmp_path)
    tiny_model(family).save_pretrained(tmp_path / "full")
    adapter = LoraConfig(target_modules="all-linear")
    get_peft_model(tiny_model(family), adapter).save_pretrained(tmp_path / "lora")

    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(hub_kernels, "get_device_type", lambda _: "cuda", raising=False)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda *_, **__: (9, 0))
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: mock.Mock(major=9, minor=0))
    with pytest.raises(ValueError, match=r"(?i)kernel"):  # the pretence works
        AutoModelForCausalLM.from_pretrained(tmp_path / "full")
    assert load_model(lock, tmp_path, CPU).config.model_type == family
    for name in ("full", "lora"):
        assert load_trained(lock, tmp_path, tmp_path / name, CPU).config.model_type == family
