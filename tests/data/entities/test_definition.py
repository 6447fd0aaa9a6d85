import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from probcoupling.data.entities.definition import load_definition
from probcoupling.data.grammar import wordings
from probcoupling.data.passages.settings import Corpus
from probcoupling.data.passages.sources import MAIN
from probcoupling.errors import InputError
from probcoupling.shipped import workflow_root
from testbed.data_pipeline import Pipeline, shipped

EXAMPLE = shipped("instrument").read_text("utf-8")
VALUES = "[oboe, cello, harp, trumpet, accordion, banjo]"
CLAIM = '"{name} played the {value}"'


def saved(folder, text, encoding="utf-8"):
    path = folder / "mine.yaml"
    path.write_bytes(text.encode(encoding))
    return path


@pytest.mark.parametrize(
    "values",
    [
        ["No", "None", "007", "null", "NA", "1e3", "$5", "1.10"],
        ["tennis", "table tennis"],
        ["C", "C++", "C#"],
        ["A", "B", "AB", "O"],
        ["bees", "chess", "maps"],  # the shared facts hold these
        ["{x}", "[a|b]", "=1+1", "Öl"],
    ],
)
def test_awkward_values_stay_as_typed_through_every_source(tmp_path, values):
    listed = "".join(f"\n  - {f'{v!r}' if v[0] in '{[' else v}" for v in values)
    text = EXAMPLE.replace(VALUES, listed).replace(CLAIM, '"The choice of {name} was {value}."')
    pipeline = Pipeline(tmp_path, saved(tmp_path, text), 20, Corpus(passages=12))
    items = pipeline.read("entities/items")
    assert {*items["option_a"], *items["option_b"]} == set(values)
    asked = pipeline.read("entities/probes").query("relevant and wording == 0")
    assert list(asked["option_a"]) == list(items["option_a"])
    assert list(asked["completion_b"]) == list(" " + items["option_b"])
    for source in MAIN:
        for row in pipeline.training_set(source).merge(items, on="item").itertuples():
            assert f" was {row.option_a if row.side == 'a' else row.option_b}" in row.text
            assert not re.search(r"[a-z,] The choice|\.\.", row.text)


@pytest.mark.parametrize(("entities", "passages", "used"), [(25, 200, 200), (100, 12, 11)])
def test_the_least_dataset_is_filled_in_a_few_top_ups(tmp_path, entities, passages, used):
    corpus = Corpus(passages=passages, top_ups=3)
    pipeline = Pipeline(tmp_path, shipped("instrument"), entities, corpus)
    for source in ("frequency-concise", "authority-low"):  # the fewest different sentences
        rows = pipeline.training_set(source)
        assert len(rows) == entities * used
        assert (rows.groupby("text")["split"].nunique() == 1).all()


def test_a_claim_that_starts_with_the_value_has_no_completion(tmp_path):
    path = saved(tmp_path, EXAMPLE.replace(CLAIM, '"The {value} was played by {name}"'))
    assert Pipeline(tmp_path, path, 5, Corpus()).read("entities/probes")["completion"].isna().all()


def test_the_files_in_the_docs_work(tmp_path):
    page = (workflow_root() / "docs/own-dataset.md").read_text("utf-8")
    blocks = re.findall(r"```yaml\n(attribute:.*?)```", page, re.S)
    assert len(blocks) == 2
    for number, block in enumerate(blocks):
        pipeline = Pipeline(tmp_path / str(number), saved(tmp_path, block), 10, Corpus(passages=23))
        assert all(len(pipeline.training_set(source)) == 220 for source in MAIN)
        assert all(pipeline.read(f"corpus/{source}/rejected").empty for source in MAIN)


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_windows_files_read_the_same(tmp_path, encoding, newline):
    path = saved(tmp_path, EXAMPLE.replace("\n", newline), encoding)
    assert load_definition(path) == load_definition(shipped("instrument"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("questions:", "question:", "unknown key `question`. Did you mean 'questions'"),
        ("  family:", "  Family:", "unknown key `names.Family`. Did you mean 'family'"),
        ("attribute: instrument", "", "`attribute` is missing"),
        ("attribute: instrument", "attribute: handedness", "also an unrelated one"),
        ("attribute: instrument", "attribute: a\nattribute: b", "`attribute` is set again"),
        (CLAIM, CLAIM.strip('"'), "put text in quotes"),
        (CLAIM, '"{name} played"', "claim needs {name} and either"),
        (CLAIM, '"{name} played the {instrument}"', "uses {instrument}; it may use"),
        (CLAIM, '"{name.upper} played the {value}"', "uses {name.upper}"),
        (CLAIM, '"{name} played the {value"', "brace with no partner"),
        ("did {name} play", "did she play", "needs {name}"),
        (VALUES, "oboe, cello", "`values` must be a"),
        (VALUES, "[oboe]", "at least two values"),
        (VALUES, "[oboe, Oboe]", "'oboe' is listed twice"),
        (VALUES, "\n  - oboe\n  -\n  - harp", "`values.2`: is empty"),
        (VALUES, "[oboe, harp]\nabout: {obo: {}}", "about.obo is not in values"),
        (VALUES, '[oboe, harp]\nfacts: ["tuned {thing}"]', "facts (for oboe)"),
        (VALUES, '[oboe, harp]\nparaphrases: ["{name} played"]', "paraphrases"),
        (VALUES, "[A-, A]", "cannot tell them apart"),
        ("Arvel, Brisca", "Arvel, Arvel", "given name 'Arvel' is listed twice"),
        ("Arvel, Brisca", "Arvel; Brisca", "separate entries with commas"),
        ("oboe, cello", "oboe; cello", "separate entries with commas"),
        (EXAMPLE, "", "`attribute` is missing"),
        (EXAMPLE, "- oboe", "must hold `key: value` lines"),
    ],
)
def test_a_mistake_is_named_with_its_file(tmp_path, old, new, message):
    assert old in EXAMPLE
    with pytest.raises(InputError, match=r"(?s)mine\.yaml.*" + re.escape(message)):
        load_definition(saved(tmp_path, EXAMPLE.replace(old, new)))


def test_a_legacy_encoding_is_refused_and_not_misread(tmp_path):
    with pytest.raises(InputError, match="Save it as UTF-8"):
        load_definition(saved(tmp_path, EXAMPLE.replace("Arvel", "José"), "cp1252"))


@given(st.lists(st.lists(st.text("ab {}", max_size=3), min_size=2, max_size=3), max_size=4))
def test_brackets_give_every_combination(choices):
    expected = [""]
    for options in choices:
        expected = [f"{start}{option}." for start in expected for option in options]
    assert list(wordings("".join(f"[{'|'.join(options)}]." for options in choices))) == expected
