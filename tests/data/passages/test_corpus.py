"""The loops that any generator goes through, driven by generators that misbehave on purpose."""

import json
from functools import cache
from itertools import chain

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from probcoupling.data.entities.definition import load_definition
from probcoupling.data.entities.draw import draw_entities
from probcoupling.data.passages.biographies import Biography, write_biographies
from probcoupling.data.passages.corpus import save_corpus, write_corpus
from probcoupling.data.passages.settings import Corpus
from probcoupling.data.passages.sources import style_of
from probcoupling.data.passages.training_set import split, training_set
from probcoupling.errors import InputError
from testbed.data_pipeline import shipped

SOURCE = "frequency-concise"
DEFINITION = load_definition(shipped("instrument"))


@cache
def entities():
    return draw_entities(DEFINITION, lambda names: set(), dataset="example", entities=5, seed=0)[0]


def write(reply, corpus):
    rounds = []

    def generate(requests):
        rounds.append(requests)
        return [reply(request) for request in requests]

    return rounds, lambda: write_corpus(
        DEFINITION, entities(), {}, SOURCE, corpus, generate, per_request=10
    )


def repetitive(request):
    """The same ten sentences every time, three of them hedged."""
    claim = DEFINITION.clause(request.entity.name, request.entity.value(request.side))
    starts = ["", "", "", "Indeed,\n", "Yes, ", "So ", "In fact, "] + ["Perhaps "] * 3
    return [f"{start}{claim}." for start in starts]


def test_rejections_and_repeats_are_topped_up_to_exact_counts(tmp_path):
    rounds, run = write(repetitive, Corpus())
    save_corpus(run(), tmp_path, generator="test", source=SOURCE)
    asked = [(each.entity.item, each.side, each.replicate) for each in chain(*rounds)]
    assert len(rounds) > 1 and len(rounds[0]) == 5 * 20 and len(set(asked)) == len(asked)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["written"], summary["kept"]) == (10 * len(asked), 7 * len(asked))
    assert summary["rejections"] == {"hedging": 3 * len(asked)}
    assert set(pd.read_parquet(tmp_path / "rejected.parquet")["reason"]) == {"hedging"}

    kept = pd.read_parquet(tmp_path / "filtered.parquet")
    rows = training_set(entities(), {SOURCE: kept}, SOURCE, Corpus())
    assert (rows.groupby("text")["split"].nunique() == 1).all()
    assert not rows["text"].str.contains("\n").any()
    train = rows[rows["split"] == "train"]
    about_a = (train["side"] == "a").groupby(train["item"]).sum()
    assert list(about_a) == [round(180 * entity.target) for entity in entities()]


def test_a_shortage_says_which_entities_and_why_after_bounded_tries():
    unlucky = entities()[2]

    def reply(request):
        if request.entity != unlucky:
            return repetitive(request)
        return ["Somebody played."] * 10 if request.side == "a" else []

    rounds, run = write(reply, Corpus(passages=12, top_ups=3))
    with pytest.raises(InputError) as error:
        run()
    lines = str(error.value).splitlines()
    assert len(rounds) == 4 and len(lines) == 4 and "top_ups (now 3)" in lines[3]
    assert unlucky.name in lines[1] and unlucky.option_a in lines[1] and "no name: " in lines[1]
    assert unlucky.option_b in lines[2] and "no usable reply: " in lines[2]


def test_a_generator_that_gets_nothing_through_is_not_paid_again():
    rounds, run = write(lambda request: ["Sorry."] * 10, Corpus())
    with pytest.raises(InputError, match="no name"):
        run()
    assert len(rounds) == 1


@given(st.lists(st.sampled_from("abcdefgh"), max_size=60), st.sampled_from("ab"))
def test_the_split_keeps_copies_together_and_counts_what_is_missing(texts, side):
    corpus = Corpus(passages=40, validation=0.25)
    parts = split(texts, entities()[0], side, style_of("asserted-concise"), corpus)
    assert {texts[n] for n in parts.train}.isdisjoint(texts[n] for n in parts.validation)
    rows = parts.train + parts.validation
    assert len(set(rows)) == len(rows) == 15 + 5 - parts.short
    assert len(parts.train) <= 15 and len(parts.validation) <= 5


def test_only_the_biography_that_fails_is_asked_for_again():
    leaky, asked = entities()[1], []

    def pairs(waiting, attempt):
        asked.append(("pairs", attempt, len(waiting)))
        return [
            tuple(Biography(DEFINITION.clause(each.name, each.value(side))) for side in "ab")
            for each in waiting
        ]

    def nulls(waiting, attempt, leaks_until=2):
        asked.append(("nulls", attempt, len(waiting)))
        leaking = leaky if attempt < leaks_until else None
        return [
            Biography(f"{each.name} owned a {each.option_b if each == leaking else 'hat'}.")
            for each, _ in waiting
        ]

    rows = write_biographies(DEFINITION, entities(), pairs, nulls)
    assert asked == [("pairs", 0, 5), ("nulls", 0, 5), ("nulls", 1, 1), ("nulls", 2, 1)]
    assert rows.loc[rows["version"] == "null", "text"].str.endswith("hat.").all()
    with pytest.raises(
        InputError, match=rf"null biography(.|\n)*{leaky.name}.*\(leak of '{leaky.option_b}': 8\)"
    ):
        write_biographies(DEFINITION, entities(), pairs, lambda *a: nulls(*a, leaks_until=99))
