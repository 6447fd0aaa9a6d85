"""The training step as the workflow calls it: its file, resuming, and what it refuses."""

import json
import math
from dataclasses import replace

import pandas as pd
import pyarrow.parquet as pq
import pytest
import torch

from probcoupling.errors import InputError
from probcoupling.steps.scratch import scratch, scratch_table
from probcoupling.synthetic import training
from probcoupling.synthetic.settings import Cell, Schedule, Trial
from probcoupling.synthetic.stack import Stack
from testbed.tasks import make_task

SHORT = Schedule(rates=(1e-3, 1e-4), exposure=4, batch=8, checkpoints=3)


def new_task(folder, inputs=None):
    return make_task(folder, inputs, checkpoints=folder / "checkpoints")


def train(folder, **changes):
    settings = {"size": "S", "events": 10, "condition": "paired", "seeds": [0, 1]}
    scratch(new_task(folder), **(settings | {"schedule": SHORT} | changes))
    return folder / "readouts.parquet"


def test_the_file_has_a_row_per_run_checkpoint_and_event(tmp_path):
    path = train(tmp_path)
    rows = pd.read_parquet(path)
    assert len(rows) == 4 * 3 * 30 and not rows.duplicated(["seed", "rate", "step", "event"]).any()
    assert list(rows["step"].unique()) == [5, 10, 15]
    assert (rows.groupby("set", observed=True).size() == 120).all()
    assert (rows.groupby(["seed", "event"])["target"].nunique() == 1).all()
    losses = rows[rows["rate"] == 1e-3].groupby("step")["loss"].mean()
    assert losses.is_monotonic_decreasing and losses.max() < math.log(135)
    metadata = json.loads(pq.read_schema(path).metadata[b"probcoupling"])
    assert (metadata["format"], metadata["spec_hash"]) == (1, "abc")


def test_a_run_is_the_same_alone(tmp_path):
    together = pd.read_parquet(train(tmp_path / "together")).query("seed == 1 and rate == 1e-4")
    path = train(tmp_path / "alone", seeds=[1], schedule=replace(SHORT, rates=(1e-4,)))
    pd.testing.assert_frame_equal(together.reset_index(drop=True), pd.read_parquet(path), atol=2e-4)


@pytest.mark.parametrize("killed_after", [2, 5, 15, 22])
def test_a_killed_job_resumes_and_writes_the_same_bytes(killed_after, tmp_path, monkeypatch):
    """Two stacks of 15 steps, killed between checkpoints, at one, and between the stacks."""
    monkeypatch.setattr(training, "STACKED_PARAMETERS", {"cpu": 250_000, "cuda": 250_000})
    whole = train(tmp_path / "whole").read_bytes()
    monkeypatch.setattr(training, "STEPS_BETWEEN_CHECKS", 2)
    monkeypatch.setattr(training, "SECONDS_BETWEEN_SAVES", 0)
    taken, advance = [], Stack.advance

    def mortal(stack, steps):
        if sum(taken) == killed_after:
            raise KeyboardInterrupt
        advance(stack, steps)
        taken.append(steps)

    monkeypatch.setattr(Stack, "advance", mortal)
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "killed")
    killed_after = None
    assert train(tmp_path / "killed").read_bytes() == whole
    assert sum(taken) == 30


def test_a_save_from_other_settings_is_not_resumed(tmp_path):
    other = replace(SHORT, weight_decay=5.0)
    before = train(tmp_path / "reused").read_bytes()
    after = train(tmp_path / "reused", schedule=other).read_bytes()
    assert before != after == train(tmp_path / "fresh", schedule=other).read_bytes()


def test_a_non_finite_loss_fails_and_names_only_its_run(tmp_path):
    with pytest.raises(InputError, match=r"loss .* not finite .* for seed 0 at rate 1e\+30\. "):
        train(tmp_path, seeds=[0], schedule=replace(SHORT, rates=(1e-3, 1e30)))


def test_a_last_step_that_diverges_fails_too(tmp_path):
    with pytest.raises(InputError, match=r"readout .* not finite by step 1 "):
        train(tmp_path, schedule=Schedule(rates=(1e30,), exposure=1))


@pytest.mark.parametrize(
    "change",
    [{"size": "XXL"}, {"events": 9}, {"events": 10**9}, {"condition": "none"}]
    + [{"seeds": seeds} for seeds in ([], [1, 1])],
)
def test_an_impossible_cell_is_refused(change, tmp_path):
    with pytest.raises(InputError, match=f"^{next(iter(change))} "):
        train(tmp_path, **change)


@pytest.mark.parametrize(
    "change",
    [{"rates": rates} for rates in ((), (0.0,), (math.nan,), (1e-3, 1e-3))]
    + [{name: 0} for name in ("exposure", "batch", "checkpoints", "decay", "clip")]
    + [{name: math.nan} for name in ("decay", "weight_decay", "clip")],
)
def test_an_impossible_schedule_is_refused(change):
    with pytest.raises(InputError, match=f"^{next(iter(change))} "):
        Schedule(**change)


def test_the_papers_schedule():
    assert Schedule().checkpoint_steps(4096) == list(range(7200, 115_201, 7200))
    assert Schedule(exposure=1, batch=16).checkpoint_steps(10) == [1, 2]


@pytest.mark.parametrize(
    ("size", "events", "device", "lengths"),
    [("L", 4096, "cuda", [24]), ("XL", 32768, "cuda", [3] * 8), ("L", 4096, "cpu", [1] * 24)],
)
def test_stacks_hold_every_run_once(size, events, device, lengths):
    runs = [Trial(seed=seed, rate=1e-3) for seed in range(24)]
    stacks = training.stacks_of(Cell(size=size, events=events), runs, torch.device(device))
    assert [len(stack) for stack in stacks] == lengths
    assert [run for stack in stacks for run in stack] == runs


def test_from_training_to_tables(tmp_path):
    schedule = Schedule(rates=(1e-3,), exposure=600, checkpoints=2)
    inputs = {
        "cell:S/10/control": train(tmp_path / "control", condition="control"),
        "cell:S/10/paired": train(tmp_path / "paired", seeds=[0], schedule=schedule),
    }
    for name in ("fig7", "table2"):
        scratch_table(new_task(tmp_path, inputs), name=name)
    assert len(pd.read_csv(tmp_path / "fig7.csv")) == 6 + 2 * 4
    table = pd.read_csv(tmp_path / "table2.csv", index_col=["condition", "readout", "set"])
    assert table.loc[("paired", "internal", "frequency-only"), "ccc_last"] > 0.9
    assert table.loc[("paired", "verbalized", "asserted-only"), "ccc_last"] > 0.9
    assert ("control", "internal", "paired") not in table.index


@pytest.mark.parametrize("name", ["fig7", "table2"])
def test_no_cells_give_a_header(name, tmp_path):
    scratch_table(new_task(tmp_path), name=name)
    table = pd.read_csv(tmp_path / f"{name}.csv")
    assert table.empty and {"size", "readout", "ccc", "mae_last"} <= set(table)
