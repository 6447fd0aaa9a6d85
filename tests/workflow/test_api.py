import re

import pandas as pd
import pytest

from probcoupling import api
from tests.workflow.checkout import BFLOAT16_SLACK, ROOT

READOUTS = ["internal", "verbalized", "confidence", "target"]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return api.load("random/qwen3", store=tmp_path_factory.mktemp("store"), device="cpu")


def test_the_numbers_equal_the_pipelines(smoke, tiny):
    questions = pd.read_parquet(smoke.results / "data/example/items.parquet").set_index("item")
    questions["answer"] = questions["target"].map({1: "option_a", 0: "option_b"})
    ours = api.read(*tiny, questions, chat=True, wordings=1)

    tables = api.results(smoke.results)
    theirs = tables["items"].query("dataset == 'example'").set_index("item").loc[ours.index]
    assert ours[READOUTS].to_numpy() == pytest.approx(
        theirs[READOUTS].to_numpy(), abs=1e-6 + BFLOAT16_SLACK, nan_ok=True
    )
    row = tables["alignment"].set_index("dataset").loc["example"]
    statistics = api.alignment(ours["internal"], ours["verbalized"], ours["target"])
    for name in ("ccc_internal_target", "ccc_internal_verbalized", "partial"):
        assert statistics[name] == pytest.approx(row[name], abs=1e-4 + BFLOAT16_SLACK)


def test_a_context_is_shown_before_its_own_question_only(tiny):
    questions = pd.DataFrame({"question": ["Who?", "Who?"], "option_a": "x", "option_b": "y"})
    bare = api.read(*tiny, questions, chat=True, wordings=1)["internal"]
    questions["Context"] = [None, "It was x."]
    rows = api.score(*tiny, questions, chat=True, wordings=1)
    assert rows["prompt"].str.contains("It was x.").equals(rows["item"] == "q2")
    shown = api.read(*tiny, questions, chat=True, wordings=1)["internal"]
    assert shown[0] == pytest.approx(bare[0], abs=1e-5 + BFLOAT16_SLACK)
    assert shown[1] != pytest.approx(bare[1], abs=1e-3)


def test_a_missing_option_is_named(tiny):
    questions = pd.DataFrame({"question": ["A?", "B?"], "option_a": "x", "option_b": ["y", None]})
    with pytest.raises(api.InputError, match="Question 2: option_b is empty"):
        api.read(*tiny, questions, chat=True)


def test_the_documented_examples_run(smoke, tiny, monkeypatch):
    monkeypatch.setattr(api, "load", lambda _: tiny)
    code = "\n".join(
        re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)
    )
    names = {}
    exec(code.replace("results/quick", str(smoke.results)), names)
    assert names["readouts"]["internal"].between(0, 1).all()
    assert 0 < names["test"]["coupling_p"] <= 1
