"""The nudge as an experiment: what is planned, and what is stored and reused."""

from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import yaml

from probcoupling.analysis.notebook import items_from_prompts
from probcoupling.analysis.prompt_rows import lay_out
from probcoupling.analysis.readouts import item_readouts
from probcoupling.errors import InputError
from probcoupling.nudge import nudger
from probcoupling.workflow.commands import partial, plan
from tests.workflow.conftest import here  # noqa: F401
from tests.workflow.in_process import load_study, run

pytestmark = pytest.mark.usefixtures("here")
BASE = {
    "models": ["tiny-random"],
    "datasets": ["occupation"],
    "entities": 5,
    "wordings": 1,
    "corpus": {"passages": 12},
    "context_passages": 3,
    "lora": {"epochs": 1},
    "fft": {"epochs": 1},
    "analysis": {"bootstrap": 20, "permutations": 20},
    "both_rules": False,
}
HOSTED = {"hosted": {"endpoint": {"model": "some-model"}}}


def study_with(nudge, others=(), **settings):
    experiments = {"nudge": nudge, **dict(others)}
    Path("own.yaml").write_text(yaml.safe_dump(BASE | settings | {"experiments": experiments}))
    return load_study(study="own.yaml")


def nudges(study):
    return {planned.run.key: planned.nudge for planned in study.runs if planned.nudge}


def test_it_is_off_unless_a_study_names_it():
    Path("plain.yaml").write_text(yaml.safe_dump(BASE))
    assert not nudges(load_study(study="plain.yaml"))
    assert not nudges(load_study(study="paper"))
    assert nudges(load_study(study="smoke"))


def test_it_takes_the_entities_and_the_question_sets_that_the_study_asks():
    grid = {"sources": ["asserted-concise"], "entities": 2}
    study = study_with(grid, {"install": {"methods": ["lora"]}}, question_sets=["example"])
    assert {key: readout.entities for key, readout in nudges(study).items()} == {
        "example/tiny-random/none/none/0": 2,
        "occupation/tiny-random/asserted-concise/icl/0": 2,
        "occupation/tiny-random/asserted-concise/lora/0": 2,
        "occupation/tiny-random/none/none/0": 2,
    }
    trained = study.layout.run("occupation/tiny-random/asserted-concise/lora/0", "training.json")
    assert study.jobs[trained].settings["entities"] == 5
    priced = plan.job_table(study).query("step == 'read_nudge'")
    assert set(priced["experiment"]) == {"nudge"} and (priced["core_hours"] > 0).all()


@pytest.mark.parametrize(("precision", "used"), [("auto", "float32"), ("bfloat16", "bfloat16")])
def test_it_is_computed_in_bfloat16_only_on_request(precision, used):
    study = study_with({"methods": ["none"]}, precision=precision)
    (job,) = (job for job in study.jobs.values() if job.step == "read_nudge")
    assert (job.precision, job.cost.float32) == (used, used == "float32")


def test_a_hosted_model_is_left_out_or_refused(capsys):
    both = {"registry": HOSTED, "models": ["tiny-random", "hosted"], "question_sets": ["example"]}
    assert all("tiny-random" in key for key in nudges(study_with({}, {"questions": {}}, **both)))
    assert "no gradients" in capsys.readouterr().err
    with pytest.raises(InputError, match=r"'hosted' cannot .* no gradients"):
        study_with({"models": ["tiny-random", "hosted"]}, {"questions": {}}, **both)


def test_a_grid_that_would_nudge_nothing_on_a_dataset_is_refused():
    with pytest.raises(InputError, match="no run on 'example'"):
        study_with({"datasets": ["example"], "methods": ["icl"]}, question_sets=["example"])


@pytest.mark.slow
def test_each_method_is_nudged_on_the_model_and_the_context_of_its_readouts():
    study = study_with({"sources": ["frequency-concise"], "methods": ["icl", "lora", "fft"]})
    layout = study.layout
    assert run(study, layout.table("nudge")).count("read_nudge") == 3
    run(study, layout.table("items", "parquet"))
    for key in nudges(study):
        rows = pa.Table.from_pandas(pd.read_parquet(layout.run(key)))
        read = item_readouts(lay_out(rows, ["stated"]), "stated", 0.8)
        both = pd.read_parquet(layout.nudge(key)).groupby("item")["both"].first()
        np.testing.assert_allclose(both[read["item"]], read["both"], atol=1e-5)
    findings = pd.read_csv(layout.table("findings")).query("question == 'nudge'")
    assert sorted(findings["method"]) == ["fft", "icl", "lora"]

    nudge = Path(layout.nudge("occupation/tiny-random/frequency-concise/icl/0"))
    nudge.unlink()
    with mock.patch("probcoupling.figures.catalogue.save", save_nothing):
        partial.run(study)
    assert set(pd.read_csv(f"{layout.root}/partial/tables/nudge.csv")["method"]) == {"fft", "lora"}
    assert not run(study, str(nudge)) and nudge.exists()
    assert len(list(Path(study.settings.store).glob("canaries/read_nudge/*"))) == 3


def save_nothing(_, folder, name):
    for suffix in ("png", "pdf"):
        (folder / f"{name}.{suffix}").touch()


def test_a_killed_job_goes_on_with_the_next_entity(monkeypatch):
    study = study_with({"methods": ["none"]})
    (target,) = map(study.layout.nudge, nudges(study))
    alignment, done = nudger._alignment, []

    def dies_once(gradients, prompts):
        if prompts.item not in ("first", "second"):  # the canary's
            done.append(prompts.item)
            if len(done) == 3:
                raise KeyboardInterrupt
        return alignment(gradients, prompts)

    monkeypatch.setattr(nudger, "_alignment", dies_once)
    with pytest.raises(KeyboardInterrupt):
        run(study, target)
    run(study, target)
    assert len(done) == 6 and pd.read_parquet(target)["item"].nunique() == 5


def test_a_question_set_is_nudged_on_the_readouts_of_its_run():
    grid = {"methods": ["none"], "datasets": ["example"], "entities": 2}
    study = study_with(grid, {"install": {}}, question_sets=["example"], precision="float32")
    key = "example/tiny-random/none/none/0"
    run(study, study.layout.table("nudge"), study.layout.run(key))
    assert set(pd.read_csv(study.layout.table("nudge"))["dataset"]) == {"example"}
    nudged = pd.read_parquet(study.layout.nudge(key)).groupby("item")["both"].first()
    read = items_from_prompts(pd.read_parquet(study.layout.run(key))).set_index("item")["both"]
    assert nudged.tolist() == pytest.approx(read[nudged.index].tolist(), abs=1e-5)
