import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import chisquare

from probcoupling import streams
from probcoupling.errors import InputError
from probcoupling.models.tiny import FAMILIES, tiny_model, tiny_tokenizer, write_tiny_model
from probcoupling.readouts.prompts import confidence_prompt, letter_prompt
from probcoupling.readouts.sampled import asking, local
from probcoupling.readouts.sampled.local import LocalSampler
from probcoupling.steps.read import sample_local
from tests.data.questions.running import make_task
from tests.readouts.sampled.jobs import SETTINGS, example_probes, summarise

SHORT = letter_prompt("Who?", "Al", "Bo", 0)
PROMPTS = [SHORT, confidence_prompt(SHORT, "A", 0), letter_prompt("Why not?", "x", "y", 1, "Hm.")]


@torch.no_grad()
def next_token_probabilities(model, ids):
    return model(torch.tensor([ids]), use_cache=False).logits[0, -1].double().softmax(-1).numpy()


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("batch", [256, 3])
def test_replies_are_those_of_one_plain_pass_per_token(monkeypatch, family, batch):
    """Padding, the shared cache, and replies that end early must change nothing."""
    monkeypatch.setattr(local, "BATCH_REPLIES", batch)
    model, tokenizer = tiny_model(family), tiny_tokenizer(family)
    ends = model.generation_config.eos_token_id = list(range(2, 512, 7))
    sampler = LocalSampler(model, tokenizer, chat=True, tokens=5)
    replies = sampler.sample(PROMPTS, 4, "test")

    for text, samples in zip(sampler.show(PROMPTS), replies, strict=True):
        for number, sample in enumerate(samples):
            prompt, reply = tokenizer(text, add_special_tokens=False).input_ids, []
            for uniform in streams.stream("test", text, number).random(5):
                cumulative = next_token_probabilities(model, prompt + reply).cumsum()
                if (token := int((cumulative < uniform).sum())) in ends:
                    break
                reply.append(token)
            assert sample.text == tokenizer.decode(reply, skip_special_tokens=True)
            assert sample.cut == (len(reply) == 5)
    assert {sample.cut for samples in replies for sample in samples} == {True, False}


def test_the_checkpoints_decoding_defaults_are_ignored():
    model, tokenizer = tiny_model("qwen2"), tiny_tokenizer("qwen2")
    model.generation_config.update(
        do_sample=True, top_k=5, top_p=0.5, temperature=0.3, repetition_penalty=2.0
    )
    sampler = LocalSampler(model, tokenizer, chat=False, tokens=1)
    ids = tokenizer(sampler.show([SHORT])[0], add_special_tokens=False).input_ids
    texts = [tokenizer.decode([token], skip_special_tokens=True) for token in range(512)]
    expected = 4000 * pd.Series(next_token_probabilities(model, ids)).groupby(texts).sum()
    drawn = pd.Series([sample.text for sample in sampler.sample([SHORT], 4000, "test")[0]])
    observed = drawn.value_counts().reindex(expected.index, fill_value=0)
    bins = np.where(expected >= 10, expected.index, "all rare tokens")
    assert chisquare(observed.groupby(bins).sum(), expected.groupby(bins).sum()).pvalue > 0.001


def test_a_prompt_is_never_truncated():
    model = tiny_model("qwen2", max_position_embeddings=24)
    sampler = LocalSampler(model, tiny_tokenizer("qwen2"), chat=True, tokens=4)
    with pytest.raises(InputError, match="exceed the model's context of 24"):
        sampler.sample(PROMPTS, 2, "test")


def test_a_killed_job_resumes_and_a_babbling_model_gets_no_number(tmp_path, monkeypatch):
    write_tiny_model("olmo2", tmp_path / "model")
    lock = {"model_id": str(tmp_path / "model"), "revision": "main", "chat": True}
    (tmp_path / "lock.json").write_text(json.dumps(lock))
    inputs = {"lock": tmp_path / "lock.json", "probes": example_probes(tmp_path, 4)}
    settings = SETTINGS | {"sampling": replace(SETTINGS["sampling"], tokens=4)}
    monkeypatch.setattr(asking, "ITEMS_AT_ONCE", 2)
    whole = make_task(tmp_path / "whole" / "out", inputs)
    sample_local(whole, **settings)

    parts, sample_readouts = [], sample_local.sample_readouts

    def dies_once(part, *arguments, **options):
        parts.append(part.item.iloc[0])
        if len(parts) == 2:
            raise KeyboardInterrupt
        return sample_readouts(part, *arguments, **options)

    monkeypatch.setattr(sample_local, "sample_readouts", dies_once)
    resumed = make_task(tmp_path / "resumed" / "out", inputs)
    with pytest.raises(KeyboardInterrupt):
        sample_local(resumed, **settings)
    sample_local(resumed, **settings)
    assert len(parts) == 3
    file = whole.out / "readouts.parquet"
    assert (resumed.out / "readouts.parquet").read_bytes() == file.read_bytes()

    _, alignment = summarise(tmp_path, file)
    assert alignment.low_mass
    assert np.isnan(alignment.ccc_internal_verbalized)
