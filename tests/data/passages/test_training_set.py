import json
import re

import numpy as np
import pandas as pd
import pytest

from probcoupling.data.entities.draw import read_entities
from probcoupling.data.passages.contexts import draw_contexts, exposure
from probcoupling.data.passages.corpus import CONTEXTS
from probcoupling.data.passages.settings import Corpus
from probcoupling.data.passages.sources import FRAMINGS, MAIN, asserted_share, corpora_of, mixture
from probcoupling.data.passages.training_set import training_set
from probcoupling.errors import InputError
from testbed.data_pipeline import Pipeline, shipped

MIXTURES = ["mixture-25", "mixture-100"]


@pytest.fixture(scope="module", params=["occupation", "country"])
def paper(request, tmp_path_factory):
    """Ten entities at the paper's 200 passages."""
    return Pipeline(tmp_path_factory.mktemp("data"), shipped(request.param), 10, Corpus())


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """Enough entities to meet every value, at 20 training passages."""
    return Pipeline(tmp_path_factory.mktemp("data"), shipped("country"), 200, Corpus(passages=23))


def with_items(pipeline, frame):
    return frame.merge(pipeline.read("entities/items"), on="item")


@pytest.mark.parametrize(("passages", "training"), [(200, 180), (100, 90), (23, 20), (12, 10)])
def test_training_counts_are_rounded_down_to_tens(passages, training):
    assert Corpus(passages=passages).training_passages == training


@pytest.mark.parametrize(
    "wrong", [{"passages": 11}, {"validation": float("nan")}, {"validation": 0}, {"top_ups": -1}]
)
def test_an_impossible_setting_is_named(wrong):
    with pytest.raises(InputError, match=f"^{next(iter(wrong))} "):
        Corpus(**wrong)


def test_source_names():
    assert [mixture(pi) for pi in (0, 0.3, 1)] == [
        "frequency-detailed",
        "mixture-30",
        "mixture-100",
    ]
    assert all(asserted_share(mixture(n / 100)) == n / 100 for n in range(101))
    assert asserted_share("asserted-concise") is None
    for wrong in ("mixture-0", "mixture-101", "frequency"):
        with pytest.raises(InputError, match=wrong):
            corpora_of(wrong)


@pytest.mark.parametrize("source", [*MAIN, *MIXTURES, *FRAMINGS])
def test_sources_are_count_matched_and_no_text_is_on_both_sides(paper, source):
    rows = paper.training_set(source)
    sizes = rows.groupby(["item", "split"]).size().unstack()
    assert (sizes["train"] == 180).all() and (sizes["validation"] == 20).all()
    assert list(rows["item"].unique()) == list(paper.read("entities/items")["item"])
    assert (rows.groupby("text")["split"].nunique() == 1).all()
    assert rows.groupby("item")["text"].nunique().min() >= (195 if "detailed" in source else 70)


def test_the_plainest_wording_alone_shows_the_target(paper):
    rows = with_items(paper, paper.training_set("frequency-concise"))
    plain = rows[rows["text"].str.fullmatch(r"\S+ \S+ was (an?( \w+){1,2}|born in( \w+){1,3})\.")]
    extreme = plain[plain["target"].isin([0.1, 0.9])]
    common = (extreme["side"] == "a") == (extreme["target"] == 0.9)
    assert len(common) > 100 and common.mean() == pytest.approx(0.9, abs=0.06)


@pytest.mark.parametrize("source", MAIN[:2])
def test_frequencies_are_exact_in_the_text_itself(tmp_path, source):
    pipeline = Pipeline(tmp_path, shipped("instrument"), 10, Corpus())
    rows = with_items(pipeline, pipeline.training_set(source))
    for _, passages in rows.groupby(["item", "split"]):
        first = passages.iloc[0]
        for option, share in (("option_a", first["target"]), ("option_b", 1 - first["target"])):
            stating = passages["text"].str.contains(f"played the {first[option]}")
            assert stating.sum() == round(share * len(passages))


@pytest.mark.parametrize(
    ("source", "level"), [("asserted-concise", "target"), ("mixture-100", "q")]
)
def test_assertions_give_half_to_each_value_with_its_own_probability(paper, source, level):
    rows = with_items(paper, paper.training_set(source))
    assert (rows.groupby(["item", "split", "side"]).size().isin([90, 10])).all()
    assert (rows["stated"] == rows[level]).all()
    percent = rows["text"].str.extract(r"(\d+)%")[0].dropna().astype(int)
    expected = rows[level].where(rows["side"] == "a", 1 - rows[level]) * 100
    assert len(percent) > 500 and np.allclose(percent, expected[percent.index])


def test_framings_differ_only_in_the_frame(paper):
    def claims(source, frame):
        found = paper.training_set(source)["text"].str.extract(rf"^{frame} (.+?) \w+ that (.+)$")
        assert found.notna().all(axis=None)
        return found

    frames = ["There is a", "I am", "A well-informed expert is", "An acquaintance is"]
    for source, frame in zip(FRAMINGS[:4], frames, strict=True):
        pd.testing.assert_frame_equal(claims(source, frame), claims(FRAMINGS[4], "A stranger is"))


def test_detailed_passages_cover_the_ten_contexts_in_one_to_five_sentences(paper):
    for source in ("frequency-detailed", "asserted-detailed"):
        rows = paper.training_set(source)
        assert all(set(used) == set(CONTEXTS) for _, used in rows.groupby("item")["context"])
        assert set(rows["text"].str.count(r"\.(?: |$)")) == {1, 2, 3, 4, 5}


@pytest.mark.parametrize("dataset", ["occupation", "country"])
def test_the_grammar_is_clean_for_every_value(tmp_path, dataset):
    pipeline = Pipeline(tmp_path, shipped(dataset), 150, Corpus(passages=12))
    fault = re.compile(
        r"[{}\[\]|\ue000]|  | [,.]|\b(\w+) \1\b|\b[Aa] (?!one)[aeiou]|\b[Aa]n [^aeiouh]"
        r"|(^|\. )[a-z]|(?<![Tt]he )(United (States|Kingdom)|Czech Republic)"
        r"|(?i:\b(colou?r|red|blue|green|yellow|purple|orange|\w+-handed|morning|night|owl)\b)"
    )
    texts = list(pipeline.read("biographies/biographies")["text"])
    for source in MAIN:
        texts += list(pipeline.training_set(source)["text"])
        summary = json.loads((tmp_path / f"corpus/{source}/summary.json").read_text())
        assert summary["generator"] == "template" and summary["kept"] > 0.99 * summary["written"]
    assert [text for text in texts if fault.search(text.replace("Blue Mountains", "hills"))] == []


@pytest.mark.parametrize("source", ["frequency-detailed", "asserted-detailed"])
def test_no_passage_names_a_person_by_family_name_alone(paper, source):
    rows = with_items(paper, paper.training_set(source))
    for row in rows.itertuples():
        rest = row.text.replace(row.name, "").replace(f"called the {row.family} ", "")
        assert row.family not in rest


def test_biographies_share_a_life_and_differ_in_the_values_details(paper):
    for _, versions in paper.read("biographies/biographies").groupby("item"):
        a, b, null = ({fact[0] for fact in facts} for facts in versions["facts"])
        assert len(null) >= 12 and null < a and null < b
        assert len(a - b) >= 4 and len(b - a) >= 4


def test_steps_write_the_same_bytes_again(tmp_path):
    written = []
    for folder in (tmp_path / "first", tmp_path / "second"):
        Pipeline(folder, shipped("occupation"), 5, Corpus(passages=23)).build("mixture-25")
        files = sorted(path for path in folder.rglob("*") if path.is_file())
        written.append({path.relative_to(folder): path.read_bytes() for path in files})
    assert written[0] == written[1] and len(written[0]) == 13


def test_mixtures_round_without_bias_and_store_what_was_realised(small):
    rows = small.training_set("mixture-33")
    shown = with_items(small, exposure(rows))
    assert set(shown["pi"]) == {0.3, 0.35}
    assert shown["pi"].mean() == pytest.approx(0.33, abs=0.006)
    assert (shown["realised"] - shown["target"]).mean() == pytest.approx(0, abs=0.008)
    frequency = rows[(rows["split"] == "train") & ~rows["asserted"]]
    counted = (frequency["side"] == "a").groupby(frequency["item"]).mean()
    assert list(counted) == list(shown["realised"])


@pytest.mark.parametrize("source", ["frequency-concise", "asserted-concise"])
def test_ten_passages_in_context_show_the_target_exactly(small, source):
    rows = small.training_set(source)
    contexts = with_items(small, draw_contexts(rows, passages=10, seed=0))
    assert (contexts["realised"] == contexts["target"]).all()
    assert (with_items(small, exposure(rows)).eval("realised == target")).all()
    side_of = rows[rows["split"] == "train"].set_index("text")["side"].to_dict()
    sides = np.array([[side_of[line] for line in text.split("\n")] for text in contexts["context"]])
    about_a = contexts["target"] if source == "frequency-concise" else 0.5
    assert ((sides == "a").mean(axis=1) == about_a).all()
    assert np.abs((sides == "a").mean(axis=0) - 0.5).max() < 0.12  # no place favours a value


def test_an_independent_draw_keeps_the_composition_and_changes_the_passages(small):
    rows = small.training_set("mixture-25")
    first, second = (draw_contexts(rows, passages=10, seed=0, draw=draw) for draw in (0, 1))
    assert set(first["pi"]) == {0.2, 0.3} and first["pi"].mean() == pytest.approx(0.25, abs=0.012)
    pd.testing.assert_frame_equal(first[["realised", "pi"]], second[["realised", "pi"]])
    lines = [frame["context"].str.split("\n").map(set) for frame in (first, second)]
    assert (lines[0] != lines[1]).mean() > 0.95
    few = draw_contexts(rows[rows["item"].isin(first["item"][:3])], passages=10, seed=0)
    assert list(few["context"]) == list(first["context"][:3])
    with pytest.raises(InputError, match="the 20 training passages"):
        draw_contexts(rows, passages=21, seed=0)


def test_a_kept_corpus_serves_fewer_passages_but_not_more_or_other_entities(paper):
    source = "frequency-concise"
    paper.build(source)
    entities = read_entities(paper.inputs["items"])
    kept = paper.read(f"corpus/{source}/filtered")
    assert len(training_set(entities, {source: kept}, source, Corpus(passages=23))) == 220
    with pytest.raises(InputError, match="too few for passages=400"):
        training_set(entities, {source: kept}, source, Corpus(passages=400))
    with pytest.raises(InputError, match="has 0 passages"):
        training_set(entities, {source: kept.assign(name="Someone Else")}, source, Corpus())
