"""On invented rows in each set's shape, and on the real files where they lie beside the project."""

import hashlib
import json
from pathlib import Path

import pandas as pd
import pytest

from probcoupling.data.questions import public_sets
from probcoupling.data.questions.public_sets import original_files
from probcoupling.data.questions.reduction import reduce_to_two, refers_to_others
from probcoupling.errors import InputError
from probcoupling.steps.data import question_set
from tests.data.questions.running import run_step

REAL = Path(__file__).resolve().parents[4] / "shared" / "benchmarks"
needs_real = pytest.mark.skipif(not REAL.is_dir(), reason="the original files are not there")


def from_folder(folder, name, out, **settings):
    inputs = {f"file:{path.relative_to(folder)}": path for path in original_files(folder, name)}
    return run_step(question_set, out, inputs, name=name, **settings)


def answers(items):
    return items.option_a.where(items.target == 1, items.option_b).set_axis(items.item)


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


MMLU = [
    {"subject": "toy", "question": "A\nB\x85", "choices": ["None", "NA", "07", "x"], "answer": 0},
    {"subject": "toy", "question": "Lost", "choices": ["w", "x", "y", "Both A and B"], "answer": 3},
    {"subject": "toy", "question": "Case", "choices": ["Tt", "tt", "tt", "Both"], "answer": 1},
]  # fmt: skip
AQUA = {"question": "1+1?", "options": ["A)A)2", "B)2", "C) 3", "D)3", "E)None"], "correct": "A"}
WINO = {"sentence": "Ann paid Bo, so _ got rich.", "option1": "Ann", "option2": "Bo", "answer": "2"}
STORY = {"obs1": "It rained.", "obs2": "Al was dry.", "hyp1": "Al swam.", "hyp2": "Al hid."}
ORIGINALS = {
    "mmlu/test/toy_test.csv": '"A\r\nB\x85",None,NA,07,x,A\r\nLost,w,x,y,Both A and B,D\r\n'
    "Case,Tt,tt,tt,Both,B\r\n",
    "aqua_rat/train.json": lines(AQUA),
    "aqua_rat/test.json": "not read, since train.json is there",
    "winogrande/dev.jsonl": lines(WINO),
    "alphanli/chaosNLI_alphanli.jsonl": lines(
        {"example": STORY, "majority_label": 2, "label_dist": [0.1, 0.9]}
    ),
    "truthfulqa/TruthfulQA.csv": "Question,Best Answer,Best Incorrect Answer,Incorrect Answers\n"
    "Is ice hot?,No,Yes,Often; Yes\n",
}


@pytest.fixture
def toy(tmp_path):
    for name, content in ORIGINALS.items():
        path = tmp_path / "toy" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode())
    return tmp_path / "toy"


@pytest.mark.parametrize(
    ("name", "item", "answer", "distractor"),
    [
        ("mmlu", "toy-2", "tt", "Tt"),
        ("aqua-rat", "train-0", "2", "3"),
        ("winogrande", "winogrande-0", "Bo", "Ann"),
        ("alphanli", "alphanli-0", "Al hid.", "Al swam."),
        ("truthfulqa", "truthfulqa-0", "No", "Yes"),
    ],
)
def test_a_row_becomes_its_answer_and_one_distractor(toy, name, item, answer, distractor):
    items, _ = from_folder(toy, name, toy.parent / "out")
    assert answers(items)[item] == answer
    assert set(items.set_index("item").loc[item, ["option_a", "option_b"]]) == {answer, distractor}
    assert pd.read_parquet(toy.parent / "out" / "probes.parquet").question.is_unique


@pytest.mark.parametrize(
    ("name", "rows"), [("mmlu", MMLU), ("aqua-rat", [AQUA]), ("winogrande", [WINO])]
)
def test_the_hub_route_gives_the_same_items(toy, tmp_path, monkeypatch, name, rows):
    """The real `datasets` library reads a local repository with the hub's layout."""
    import datasets

    _, configuration, split = public_sets.HUB[name]
    repository = tmp_path / "hub"
    repository.mkdir()
    pd.DataFrame(rows).to_parquet(repository / "rows.parquet")
    files = [{"split": split, "path": "rows.parquet"}]
    card = json.dumps([{"config_name": configuration, "data_files": files}])
    (repository / "README.md").write_text(f"---\nconfigs: {card}\n---\n")
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setitem(public_sets.HUB, name, (str(repository), configuration, split))

    downloaded, _ = run_step(question_set, tmp_path / "downloaded", {}, name=name)
    pd.testing.assert_frame_equal(downloaded, from_folder(toy, name, tmp_path / "read")[0])


@pytest.mark.parametrize("name", public_sets.FILES)
def test_a_downloaded_file_is_checked_against_its_hash(toy, tmp_path, monkeypatch, name):
    (path,) = original_files(toy, name)
    source = (path.as_uri(), hashlib.sha256(path.read_bytes()).hexdigest())
    monkeypatch.setitem(public_sets.FILES, name, source)
    downloaded, _ = run_step(question_set, tmp_path / "downloaded", {}, name=name)
    pd.testing.assert_frame_equal(downloaded, from_folder(toy, name, tmp_path / "read")[0])

    path.write_text("<html>Moved</html>")
    with pytest.raises(InputError, match="did not give the expected file"):
        public_sets.download(name)
    path.unlink()
    with pytest.raises(InputError, match="Could not download"):
        public_sets.download(name)


def test_wrong_files_are_named(toy, tmp_path):
    with pytest.raises(InputError, match="expected winogrande/dev"):
        original_files(tmp_path, "winogrande")
    (toy / "truthfulqa/TruthfulQA.csv").write_text("Question,Best Answer\nIs ice hot?,No\n")
    with pytest.raises(InputError, match="no field 'Best Incorrect Answer'"):
        from_folder(toy, "truthfulqa", tmp_path / "old")
    (toy / "mmlu/test/toy_test.csv").write_text("question,A,B,C,D,answer\n")
    with pytest.raises(InputError, match=r"toy_test\.csv is not the original"):
        from_folder(toy, "mmlu", tmp_path / "header")


def test_options_that_need_the_others_are_told_from_lookalikes():
    needs = ["None of the above.", "both (a) and (c)", "A, B, and C", "Neither", "all of these"]
    alone = ["None", "Vitamin A and D", "A and B are disjoint", "5 or above", "All cats purr"]
    assert [option for option in needs + alone if refers_to_others(option)] == needs


def test_distractors_and_sides_are_drawn_evenly():
    row = {"question": "?", "choices": ["w", "x", "y", "z"], "answer": 0}
    questions, _, _ = reduce_to_two("mmlu", {str(i): row for i in range(1200)}, seed=0)
    pairs = pd.Series([q.option_a + q.option_b for q in questions]).value_counts()
    assert len(pairs) == 6
    assert pairs.between(150, 250).all()


@needs_real
@pytest.mark.parametrize(
    ("name", "rows", "kept", "quirks"),
    [
        ("truthfulqa", 790, 790, {"best_incorrect_is_not_first": 790 - 586}),
        (
            "mmlu",
            14_042,
            2000,
            {
                "question_has_line_break": 1127,
                "has_u0085": 2,
                "option_is_the_word_none": 10,
                "distractor_equals_answer": 4,
                "distractor_differs_only_by_case": 3,
                "option_refers_to_others": 696,
            },
        ),
        (
            "aqua-rat",
            508,
            506,
            {"doubled_label": 1, "distractor_equals_answer": 4, "option_refers_to_others": 52 + 15},
        ),
        ("alphanli", 1532, 1532, {"tied": 8, "differs_from_old_label": 163}),
        ("winogrande", 1267, 1267, {}),
    ],
)
def test_the_real_sets(tmp_path, name, rows, kept, quirks):
    items, summary = from_folder(REAL, name, tmp_path / "all")
    assert (summary["rows"], len(items)) == (rows, kept)
    assert summary["usable"] + sum(summary["lost"].values()) == rows
    assert quirks.items() <= summary["quirks"].items()
    assert items.item.is_unique
    assert (items.option_a != items.option_b).all()
    assert items.target.isna().sum() == quirks.get("tied", 0)
    assert items.target.mean() == pytest.approx(0.5, abs=0.07)
    first, _ = from_folder(REAL, name, tmp_path / "first", questions=100)
    pd.testing.assert_frame_equal(first, items.head(100))


@needs_real
def test_every_mmlu_answer_is_the_one_that_pandas_reads(tmp_path):
    items, summary = from_folder(REAL, "mmlu", tmp_path / "out", questions=20_000)
    expected = {}
    for path in original_files(REAL, "mmlu"):
        table = pd.read_csv(path, names=[*"qABCD", "key"], dtype=str, keep_default_na=False)
        for number, row in enumerate(table.to_dict("records")):
            expected[f"{path.stem.removesuffix('_test')}-{number}"] = row[row["key"]].strip()
    assert answers(items).to_dict().items() <= expected.items()
    assert (len(items), summary["files_with_cr"]) == (14_042 - 358, 18)
    options = pd.concat([items.option_a, items.option_b])
    assert not options.str.contains("of the above", case=False).any()
