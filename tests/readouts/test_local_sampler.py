import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import chisquare
from transformers import AutoConfig

from probcoupling import streams
from probcoupling.errors import InputError
from probcoupling.models.hardware import Hardware
from probcoupling.models.tiny import FAMILIES, tiny_model, tiny_tokenizer, write_tiny_model
from probcoupling.models.twin import tiny_twin
from probcoupling.readouts import local_sampler, protocol, sampled
from probcoupling.readouts.agreement import WHOLE
from probcoupling.readouts.local_sampler import BATCHED, LocalSampler
from probcoupling.readouts.prompts import confidence_prompt, letter_prompt
from probcoupling.readouts.readout_file import read_provenance
from probcoupling.readouts.settings import Readout
from probcoupling.steps.read import sample_local
from testbed.tasks import make_task
from tests.readouts import examples
from tests.readouts.jobs import SETTINGS, example_probes, summarise

SHORT = letter_prompt("Who?", "Al", "Bo", 0)
PROMPTS = [SHORT, confidence_prompt(SHORT, "A", 0), letter_prompt("Why not?", "x", "y", 1, "Hm.")]


@torch.no_grad()
def next_token_probabilities(model, ids):
    return model(torch.tensor([ids]), use_cache=False).logits[0, -1].double().softmax(-1).numpy()


def prepared(model, tokenizer, *, chat=True, tokens, shown=None):
    sampler = LocalSampler(model, tokenizer, chat=chat, tokens=tokens)
    sampler.prepare(protocol.probes_by_item(examples.probes(1), Readout(), shown), Readout())
    return sampler


@pytest.mark.parametrize(
    ("family", "batch", "engine"),
    [
        *((family, batch, BATCHED) for family in FAMILIES for batch in (256, 3)),
        ("qwen3_5_text", 256, BATCHED),
        ("bart", 256, WHOLE),  # its positions count the padding
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_replies_are_those_of_one_plain_pass_per_token(monkeypatch, family, batch, engine):
    """Padding, the shared cache, and replies that end early must change nothing."""
    monkeypatch.setattr(local_sampler, "BATCH_REPLIES", batch)
    if family in FAMILIES:
        model, tokenizer = examples.tiny(family)
    else:
        model, tokenizer = tiny_twin(AutoConfig.for_model(family)), tiny_tokenizer("qwen2")
    ends = model.generation_config.eos_token_id = list(range(2, 512, 7))
    sampler = prepared(model, tokenizer, tokens=5)
    assert sampler.engine is engine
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
    sampler = prepared(model, tokenizer, chat=False, tokens=1)
    ids = tokenizer(sampler.show([SHORT])[0], add_special_tokens=False).input_ids
    texts = [tokenizer.decode([token], skip_special_tokens=True) for token in range(512)]
    expected = 4000 * pd.Series(next_token_probabilities(model, ids)).groupby(texts).sum()
    drawn = pd.Series([sample.text for sample in sampler.sample([SHORT], 4000, "test")[0]])
    observed = drawn.value_counts().reindex(expected.index, fill_value=0)
    bins = np.where(expected >= 10, expected.index, "all rare tokens")
    assert chisquare(observed.groupby(bins).sum(), expected.groupby(bins).sum()).pvalue > 0.001


def test_a_prompt_is_never_truncated():
    model, tokenizer = examples.tiny("qwen2", max_position_embeddings=300)
    prepared(model, tokenizer, tokens=4)
    with pytest.raises(InputError, match=r"sampling.tokens allows 250 more.* holds 300"):
        prepared(model, tokenizer, tokens=250)


def test_text_that_spells_a_control_token_is_refused():
    shown = examples.contexts(1).assign(context="not <|eos|> fine")
    with pytest.raises(InputError, match=r"person-0 holds '<\|eos\|>'"):
        prepared(*examples.tiny("qwen2"), tokens=4, shown=shown)


def test_a_killed_job_resumes_and_a_babbling_model_gets_no_number(tmp_path, monkeypatch):
    write_tiny_model("olmo2", tmp_path / "model")
    lock = {"model_id": str(tmp_path / "model"), "revision": "main", "chat": True}
    (tmp_path / "lock.json").write_text(json.dumps(lock))
    inputs = {"lock": tmp_path / "lock.json", "probes": example_probes(tmp_path, 4)}
    settings = SETTINGS | {"sampling": replace(SETTINGS["sampling"], tokens=4)}
    monkeypatch.setattr(sampled, "ITEMS_AT_ONCE", 2)
    whole = make_task(tmp_path / "whole" / "out", inputs)
    sample_local(whole, **settings)

    chunks, ask = [], protocol.ask

    def dies_in_the_second_chunk(chunk, *arguments):
        chunks.append(chunk[0].item)
        if len(chunks) == 2:
            raise KeyboardInterrupt
        return ask(chunk, *arguments)

    monkeypatch.setattr(protocol, "ask", dies_in_the_second_chunk)
    resumed = make_task(tmp_path / "resumed" / "out", inputs)
    with pytest.raises(KeyboardInterrupt):
        sample_local(resumed, **settings)
    sample_local(resumed, **settings)
    assert len(chunks) == 3
    file = whole.out / "readouts.parquet"
    assert (resumed.out / "readouts.parquet").read_bytes() == file.read_bytes()

    sample_local(replace(resumed, hardware=Hardware("cpu", "bfloat16")), **settings)
    assert len(chunks) == 5, "chunks of another precision were reused"
    provenance = read_provenance(resumed.out / "readouts.parquet")
    assert (provenance["dtype"], provenance["engine"]) == ("bfloat16", "sampled, cached batches")

    _, alignment = summarise(tmp_path, file)
    assert alignment.low_mass
    assert np.isnan(alignment.ccc_internal_verbalized)
