"""SmolLM2-135M-Instruct, sampled in this process and behind a real server. `-s` shows figures."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2

from probcoupling.errors import InputError
from probcoupling.readouts.settings import Readout, Sampling
from probcoupling.steps.read import read_untouched, sample_hosted, sample_local
from probcoupling.steps.train import fetch
from testbed.tasks import make_task
from tests.endpoint import real_server
from tests.readouts.jobs import SETTINGS, example_probes, summarise

pytestmark = pytest.mark.slow
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture
def lock(tmp_path):
    task = make_task(tmp_path / "fetch", {})
    fetch(task, model_id=MODEL, revision="main", chat=True)
    return task.out / "lock.json"


def test_letter_frequencies_agree_with_the_internal_readout(tmp_path, lock):
    inputs = {"lock": lock, "probes": example_probes(tmp_path, 6)}
    exact, drawn = make_task(tmp_path / "exact", inputs), make_task(tmp_path / "drawn", inputs)
    read_untouched(exact, readout=Readout(wordings=1))
    sampling = Sampling(samples=100, confidence_samples=4, tokens=8)
    sample_local(drawn, **SETTINGS | {"sampling": sampling})

    logits = pd.read_parquet(exact.out / "readouts.parquet").query("kind == 'letter'")
    sampled = pd.read_parquet(drawn.out / "readouts.parquet").query("kind == 'sampled-letter'")
    # Some questions are answered by value alone, and have no letter frequency to compare.
    logits = logits[logits.p_a + logits.p_b > 0.5]
    logits, sampled = logits.set_index("prompt"), sampled.set_index("prompt").loc[logits.prompt]
    assert len(sampled) >= 8

    internal = logits.p_a / (logits.p_a + logits.p_b)
    opening = sampled.replies.explode().str.extract(r"^ ?([AB])\b")[0].dropna()
    by_prompt = opening.eq("A").groupby("prompt")
    frequency, count = by_prompt.mean(), by_prompt.size()
    # Matching also counts answers given by value, which the two letters' logits do not see.
    matched = sampled.p_a / (sampled.p_a + sampled.p_b)

    def p_value(share, count, probability):
        z = (share - probability) / np.sqrt(probability * (1 - probability) / count)
        return chi2.sf((z**2).sum(skipna=False), len(z))

    for name, share, n in [
        ("opening letter", frequency, count),
        ("matched answer", matched, sampled.samples - sampled.unparsed),
    ]:
        print(
            f"{name}: {n.sum()} of {sampled.samples.sum()} replies, mean absolute difference "
            f"{(share - internal).abs().mean():.3f}, chi-square p {p_value(share, n, internal):.3f}"
        )
    assert p_value(frequency, count, internal) > 0.01
    at_half_the_temperature = internal**2 / (internal**2 + (1 - internal) ** 2)
    assert p_value(frequency, count, at_half_the_temperature) < 1e-6, "the test has no power"
    assert sampled.unparsed.sum() < 0.2 * sampled.samples.sum()
    assert p_value(matched, sampled.samples - sampled.unparsed, internal) > 0.01


def test_a_hosted_run_against_a_real_server(tmp_path, monkeypatch, lock):
    monkeypatch.setattr(real_server, "MODEL", MODEL)
    inputs = {"probes": example_probes(tmp_path, 1)}
    settings = SETTINGS | {"sampling": Sampling(samples=6, confidence_samples=3)}
    with real_server.serve_real(tmp_path / "server.log") as endpoint:
        as_it_comes = replace(endpoint, extra={}, concurrency=2, max_tokens=24)
        with pytest.raises(InputError, match="is not sampling"):
            sample_hosted(make_task(tmp_path / "greedy", inputs), endpoint=as_it_comes, **settings)
        extra = {"generation_config": json.dumps({"do_sample": True, "top_k": 0})}
        task = make_task(tmp_path / "out", inputs)
        sample_hosted(task, endpoint=replace(as_it_comes, extra=extra), **settings)

    rows = pd.read_parquet(task.out / "readouts.parquet")
    print(rows.groupby("kind")[["samples", "unparsed"]].sum(), *rows.replies, sep="\n")
    assert rows.replies.map(lambda replies: len(set(replies)) > 1).mean() > 0.5
    assert (rows.p_a + rows.p_b).max() > 0
    assert rows.stated.notna().any()
    items, alignment = summarise(tmp_path, task.out / "readouts.parquet")
    assert items.internal.notna().any()
    assert alignment.unparsed == rows.unparsed.sum()
