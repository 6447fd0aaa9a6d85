import json

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from probcoupling.readouts.settings import Readout
from probcoupling.steps.read import read_trained, read_untouched, train_and_read
from probcoupling.steps.train import train_full, train_lora
from probcoupling.training.recipe import Full, Lora
from testbed.tasks import make_task
from tests.readouts.examples import probes
from tests.training.jobs import write_job

SETTINGS = {"entities": 2, "seed": 0}
RECIPE, READOUT = Full(learning_rate=1e-2, epochs=2), Readout(wordings=1)


@pytest.fixture
def task(tmp_path):
    job = write_job(tmp_path, RECIPE, "gemma2")
    probes().to_parquet(tmp_path / "probes.parquet")

    def make(name, **more):
        inputs = {"lock": tmp_path / "lock.json", "probes": tmp_path / "probes.parquet"}
        return make_task(tmp_path / name, inputs | {"training_set": job.training_set} | more)

    return make


def readouts(step, task, **settings):
    step(task, readout=READOUT, **settings)
    return pd.read_parquet(task.out / "readouts.parquet")


def test_training_and_reading_at_once_equals_one_after_the_other(task):
    kept, dropped = task("kept"), task("dropped")
    train_full(kept, recipe=RECIPE, **SETTINGS)
    expected = readouts(read_trained, task("read", training=kept.out / "training.json"))
    found = readouts(train_and_read, dropped, recipe=RECIPE, **SETTINGS)
    assert_frame_equal(found, expected, check_exact=True)
    assert not found["p_a"].equals(readouts(read_untouched, task("untouched"))["p_a"])
    assert {path.name for path in dropped.out.iterdir()} == {
        "readouts.parquet",
        "training-log.json",
    }
    assert (dropped.out / "training-log.json").read_text() == (
        kept.out / "training.json"
    ).read_text()


def test_a_job_that_fails_while_reading_does_not_train_again(task, tmp_path, monkeypatch):
    with pytest.raises(FileNotFoundError):
        readouts(train_and_read, task("run", probes=tmp_path / "gone"), recipe=RECIPE, **SETTINGS)
    monkeypatch.delattr("probcoupling.training.fine_tune.fine_tune")
    assert len(readouts(train_and_read, task("run"), recipe=RECIPE, **SETTINGS))


def test_an_adapter_moves_the_readouts(task):
    trained = task("lora")
    train_lora(trained, recipe=Lora(learning_rate=1e-2, epochs=2), **SETTINGS)
    assert json.loads((trained.out / "training.json").read_text())["method"] == "lora"
    after = readouts(read_trained, task("read", training=trained.out / "training.json"))
    before = readouts(read_untouched, task("untouched"))
    assert (after["p_a"] / before["p_a"]).max() > 1.1
