"""SmolLM2-135M-Instruct, sampled in this process and behind a real server. `-s` shows figures."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2

from probcoupling.errors import InputError
from probcoupling.lm.settings import Readout
from probcoupling.sampled.settings import Sampling
from probcoupling.steps import fetch, read_untouched, sample_hosted, sample_local
from tests.endpoint import real_server
from tests.questions.running import make_task
from tests.sampled.jobs import SETTINGS, example_probes, summarise

pytestmark = pytest.mark.slow
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture
def lock(tmp_path):
    task = make_task(tmp_path / "fetch", {})
    fetch.run(task, model_id=MODEL, revision="main", chat=True)
    return task.out / "lock.json"


def test_letter_frequencies_agree_with_the_internal_readout(tmp_path, lock):
    inputs = {"lock": lock, "probes": example_probes(tmp_path, 6)}
    exact, drawn = make_task(tmp_path / "exact", inputs), make_task(tmp_path / "drawn", inputs)
    read_untouched.run(exact, readout=Readout(wordings=1))
    sampling = Sampling(samples=100, confidence_samples=4, tokens=8)
    sample_local.run(drawn, **SETTINGS | {"sampling": sampling})

    logits = pd.read_parquet(exact.out / "readouts.parquet").query("kind == 'letter'")
    sampled = pd.read_parquet(drawn.out / "readouts.parquet").query("kind == 'sampled-letter'")
    logits, sampled = logits.set_index("prompt"), sampled.set_index("prompt").loc[logits.prompt]
    assert len(sampled) == 12

    internal = logits.p_a / (logits.p_a + logits.p_b)
    matched = sampled.samples - sampled.unparsed
    frequency = sampled.p_a * sampled.samples / matched

    def p_value(probability):
        z = (frequency - probability) / np.sqrt(probability * (1 - probability) / matched)
        return chi2.sf((z**2).sum(), len(z))

    sharpened = internal**2 / (internal**2 + (1 - internal) ** 2)
    print(
        f"matched {matched.sum()} of {sampled.samples.sum()}; "
        f"internal {internal.min():.2f} to {internal.max():.2f}; "
        f"mean absolute difference {(frequency - internal).abs().mean():.3f}; "
        f"chi-square p {p_value(internal):.2f}, at temperature 0.5 {p_value(sharpened):.0e}"
    )
    assert matched.sum() > 0.8 * sampled.samples.sum()
    assert p_value(internal) > 0.001
    assert p_value(sharpened) < 0.001, "too few samples to notice a wrong temperature"


def test_a_hosted_run_against_a_real_server(tmp_path, monkeypatch, lock):
    monkeypatch.setattr(real_server, "MODEL", MODEL)
    inputs = {"probes": example_probes(tmp_path, 2)}
    settings = SETTINGS | {"sampling": Sampling(samples=6, confidence_samples=3, tokens=8)}
    with real_server.serve_real(tmp_path / "server.log") as endpoint:
        as_it_comes = replace(endpoint, extra={}, concurrency=2)
        with pytest.raises(InputError, match="is not sampling"):
            sample_hosted.run(
                make_task(tmp_path / "greedy", inputs), endpoint=as_it_comes, **settings
            )
        extra = {"generation_config": json.dumps({"do_sample": True, "top_k": 0})}
        task = make_task(tmp_path / "out", inputs)
        sample_hosted.run(task, endpoint=replace(as_it_comes, extra=extra), **settings)

    rows = pd.read_parquet(task.out / "readouts.parquet")
    print(rows.groupby("kind")[["samples", "unparsed"]].sum(), *rows.replies, sep="\n")
    assert rows.replies.map(lambda replies: len(set(replies)) > 1).mean() > 0.5
    assert (rows.p_a + rows.p_b).max() > 0
    assert rows.stated.notna().any()
    items, alignment = summarise(tmp_path, task.out / "readouts.parquet")
    assert items.internal.notna().any()
    assert alignment.unparsed == rows.unparsed.sum()
