"""The user's table of entities and passages, through a study's own data jobs."""

import json
import os
import shutil
from pathlib import Path
from unittest import mock

import pandas as pd
import pytest

from probcoupling.data.passages.contexts import exposure
from probcoupling.data.user_corpus import read_user_corpus
from probcoupling.errors import InputError
from tests.workflow.checkout import ROOT
from tests.workflow.in_process import load_study, run

ISLANDS = pd.read_csv(ROOT / "examples/islands.csv", dtype=str)
SET = "results/mine/data/mine/sets/{}/training_set.parquet"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with mock.patch.dict(os.environ):
        yield tmp_path


def study(table=ISLANDS, **changes):
    table.to_csv("mine.csv", index=False)
    settings = {"models": "tiny-random", "datasets": "mine.csv", "entities": 10}
    settings["corpus"] = {"passages": 12}
    settings["experiments"] = {"install": {"sources": "frequency-concise", "methods": "icl"}}
    Path("mine.yaml").write_text(json.dumps(settings | changes))
    return load_study(study="mine.yaml")


def edited(row, **cells):
    table = ISLANDS.copy()
    for column, text in cells.items():
        table.loc[row, column] = text
    return table


def assertions(source, **numbers):
    rows = [
        {
            "name": name,
            "value": value,
            "text": f"Bericht {n}: zu {chance} % lebt {name} von {value}.",
        }
        for name in ("Aal", "Bek")
        for value, chance in (("Salz", 85), ("Wolle", 15))
        for n in range(6)
    ]
    about = {"question": "Wovon {lebt} sie?", "option_a": "Salz", "option_b": "Wolle"}
    return pd.DataFrame(rows).assign(source=source, **about, **numbers)


def test_the_model_is_shown_the_users_texts_in_the_targets_shares():
    planned = study()
    run(planned, SET.format("frequency-concise"))
    rows = pd.read_parquet(SET.format("frequency-concise"))
    entities = ISLANDS.dropna()
    assert list(exposure(rows)["realised"]) == list(entities["target"].astype(float))
    given = rows.merge(ISLANDS, on="text").merge(entities, on="name", suffixes=("_row", ""))
    assert len(given) == 110
    assert list(given["side"] == "a") == list(given["value_row"] == given["option_a"])
    probes = pd.read_parquet("results/mine/data/mine/probes.parquet").query("relevant")
    asked = ["question", "option_a", "option_b"]
    assert probes[asked].to_numpy().tolist() == entities[asked].to_numpy().tolist()
    assert {each.run.generator for each in planned.runs} == {"user"}

    shutil.move("results/mine/data", "frozen")
    assert {each.run.generator for each in study(frozen_corpus="frozen").runs} == {"user"}
    with pytest.raises(InputError, match="`levels` cannot change"):
        study(frozen_corpus="frozen", levels=[0.2, 0.8])


def test_a_mixture_of_the_users_passages_asserts_their_q():
    numbers = {"target": "0,5", "q": "85%"}
    plain = assertions("Frequency detailed", **numbers)
    plain["text"] = plain["text"].str.replace(r"zu \d+ % ", "", regex=True)
    table = pd.concat([plain, assertions("conflicting-concise", **numbers)])
    grid = {"models": "tiny-random", "pi": 0.5, "methods": "icl"}
    run(study(table, entities=2, experiments={"mixtures": grid}), SET.format("mixture-50"))
    rows = pd.read_parquet(SET.format("mixture-50")).query("split == 'train'")
    assert list(rows["asserted"]) == list(rows["text"].str.contains("%"))
    assert list(rows["stated"].dropna()) == [0.85] * 10


@pytest.mark.parametrize("suffix", ["tsv", "jsonl", "json", "parquet"])
def test_every_format_gives_the_same_corpus(suffix, here):
    typed = ISLANDS.astype({"target": "float32"})
    typed.to_parquet("mine.parquet")
    typed.to_json("mine.jsonl", orient="records", lines=True)
    typed.to_json("mine.json", orient="records")
    typed.to_csv("mine.tsv", sep="\t", index=False)
    expected = study().datasets["mine"].table
    found = study(datasets=f"mine.{suffix}").datasets["mine"].table
    assert (found.texts, found.questions) == (expected.texts, expected.questions)
    assert [each.target for each in found.entities] == [
        0.7,
        0.1,
        0.9,
        0.3,
        0.5,
        0.3,
        0.9,
        0.5,
        0.1,
        0.7,
    ]


def test_names_values_and_numbers_may_be_typed_in_other_ways():
    expected = study().datasets["mine"].table.texts
    typed = edited(3, name="VARNHOLM.", value="Salt", source="Frequency concise", target="7E-01")
    assert study(typed).datasets["mine"].table.texts == expected


def test_fewer_entities_are_the_first_ones():
    found = read_user_corpus(ROOT / "examples/islands.csv", "mine", 2)
    assert [each.name for each in found.entities] == ["Varnholm", "Oskerry"]
    assert len(found.passages("frequency-concise")) == 24


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (edited(0, target="70"), "line 2: target must be from 0.01 to 0.99"),
        (edited(0, target="likely"), "line 2: target is 'likely'"),
        (edited(0, target=""), "no row about Varnholm has a target"),
        (edited(3, target="0.3"), "line 5: target is 0.3, but an earlier row"),
        (edited(0, option_b="Salt"), "two options of Varnholm are the same"),
        (edited(3, value="tea"), "line 5: value is 'tea'"),
        (edited(3, source="facts"), "line 5: source is 'facts'"),
        (edited(3, text=""), "line 5: text is empty"),
        (edited(3, text="long " * 2000), "line 5: text is over the limit"),
        (edited(3, source="conflicting-concise"), "no row about Varnholm has a q"),
        (assertions("asserted-concise", target="0.15"), "states a probability of 0.85"),
        (ISLANDS.drop(index=3), "has 7 frequency-concise passages .* needs 7 for training and 1"),
        (ISLANDS.assign(text="Salt."), r"\(1 distinct\)"),
        (ISLANDS.assign(source="frequency-detailed"), "no frequency-concise passages"),
        (ISLANDS[:0], "has no passages"),
        (ISLANDS[:24], "`entities` is 10, but mine.csv holds only 2"),
    ],
)
def test_a_faulty_table_is_refused_before_any_job(table, message):
    with pytest.raises(InputError, match=message):
        study(table)


@pytest.mark.parametrize("setting", [{"levels": [0.1, 0.9]}, {"mixture_q": {"slope": 2}}])
def test_settings_that_the_table_would_override_are_refused(setting):
    with pytest.raises(InputError, match=f"`{next(iter(setting))}` cannot change"):
        study(**setting)


def test_levels_and_a_mapping_reach_the_entities_of_a_study():
    mapping = {"mapping": {"0.25": 0.05, "0.6": 0.9}}
    items = "results/mine/data/occupation/items.parquet"
    run(study(datasets="occupation", levels=[0.6, 0.25], mixture_q=mapping), items)
    pairs = pd.read_parquet(items).value_counts(["target", "q"])
    assert pairs.to_dict() == {(0.25, 0.05): 5, (0.6, 0.9): 5}
    with pytest.raises(InputError, match="no q for the target"):
        study(datasets="occupation", mixture_q=mapping)
