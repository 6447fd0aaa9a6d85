"""Hosted log probabilities against the local readout of the same model. `-s` shows figures."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from probcoupling.readouts import protocol
from probcoupling.readouts.logits import LogitScorer
from probcoupling.readouts.prompt_file import Request, shipped_prompts
from probcoupling.readouts.prompts import Prompt
from probcoupling.readouts.readout_file import read_provenance
from probcoupling.readouts.settings import Readout, Sampling
from probcoupling.readouts.tree import CPU_LIMITS, TreePasses, tree_mode
from probcoupling.steps.read import sample_hosted
from testbed.tasks import make_task
from tests.readouts.jobs import SETTINGS, example_probes
from tests.readouts.llama_server import serve_gguf, write_gguf

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("llama-server"), reason="needs llama.cpp's llama-server")
def test_logprobs_agree_with_the_local_readout(tmp_path, monkeypatch):
    pytest.importorskip("gguf")
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    write_gguf(model, tokenizer, tmp_path / "model.gguf")
    task = make_task(tmp_path / "out", {"probes": example_probes(tmp_path, 2)})
    with serve_gguf(tmp_path / "model.gguf") as endpoint:
        # So small a model seldom writes a number. A grammar makes it, and changes no logprob.
        endpoint = replace(endpoint, extra={"grammar": 'root ::= "0." [0-9]'})
        sample_hosted(task, endpoint=endpoint, **SETTINGS | {"sampling": Sampling(logprobs=True)})
    (tmp_path / "model.gguf").unlink()
    assert read_provenance(task.out / "readouts.parquet")["engine"] == "hosted logprobs"
    hosted = pd.read_parquet(task.out / "readouts.parquet")

    # An API cannot prefill a reply, so here the local model gets no prefill either.
    monkeypatch.setattr(Request, "gap", "")
    readout = Readout(prompts=replace(shipped_prompts(), confidence=(Request("", ""),)))
    queries = [
        protocol.Query(
            row.kind, row, 0, 0, Prompt(tuple(m["content"] for m in json.loads(row.prompt)), "")
        )
        for row in hosted.itertuples()
    ]
    scorer = LogitScorer(tokenizer, model.config, chat=True, readout=readout)
    with tree_mode(model):
        local = pd.DataFrame(scorer.score(TreePasses(model, CPU_LIMITS), queries))
    for column in ("p_a", "p_b", "p_zero", "p_one", "digits"):
        ours, theirs = (np.stack(rows[column].dropna()) for rows in (local, hosted))
        print(f"{column}: {ours.size} masses differ by at most {np.abs(ours - theirs).max():.1e}")
        np.testing.assert_allclose(theirs, ours, rtol=5e-3)
