"""The benchmarks count rightly, and their peers do the work that they are timed on."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch

from benchmarks import measure, readout_peers
from benchmarks.measure import Side, alternate, record
from probcoupling.models import kernels
from probcoupling.models.tiny import tiny_model


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.setattr(measure, "TABLE", tmp_path / "bench.csv")
    return measure.TABLE


def test_a_row_holds_the_median_of_the_pairs_and_replaces_its_own_kind(table):
    about = {"case": "a", "model": "m", "work": "w"}
    record(Side([9]), Side([9]), **about)
    record(Side([5]), passages="concise", **about)
    record(Side([1, 2, 4]), Side([3, 2, 8]), **about)
    alone, row = pd.read_csv(table).itertuples()
    assert (row.ratio, row.ratio_min, row.ratio_max, row.peer_seconds) == (2, 1, 3, 3)
    assert (alone.passages, alone.ours_seconds) == ("concise", 5)


@pytest.mark.parametrize("theirs", [1.1, np.nan])
def test_sides_that_disagree_get_no_row(theirs, table):
    found = alternate(lambda: [0, 1], lambda: [0, theirs], profile=False)
    with pytest.raises(SystemExit, match="differ by"):
        record(*found, tolerance=0.01, case="a", model="m", work="w")
    assert not table.exists()


@pytest.mark.parametrize("onednn", [False, torch.backends.mkldnn.is_available()])
def test_a_profile_counts_each_product_once(onednn, monkeypatch):
    monkeypatch.setattr(kernels, "ONEDNN", onednn)
    x, weight, side = torch.ones(2, 3, 5), torch.ones(7, 5), Side()
    side.run(lambda: (kernels.linear(x, weight, torch.ones(7)), x @ x.mT), profile=True)
    assert side.flop == 2 * (6 * 5 * 7 + 2 * 3 * 5 * 3)


@pytest.mark.parametrize(
    "peer",
    [
        readout_peers.cropped_cache,
        readout_peers.padded_batches,
        partial(readout_peers.masked_rows, row_tokens=9),
    ],
)
def test_a_readout_peer_gives_the_probabilities_of_whole_passes(peer):
    model, draw, watched = tiny_model("qwen3").eval(), np.random.default_rng(0), [3, 8, 5]
    prompts = [draw.integers(3, 5, size).tolist() for size in draw.integers(2, 9, 20)]
    with torch.no_grad():
        whole = [model(torch.tensor([one])).logits[0, -1].softmax(-1)[watched] for one in prompts]
    np.testing.assert_allclose(peer(model, prompts, watched), torch.stack(whole), rtol=1e-4)
