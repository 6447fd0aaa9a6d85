"""However a file lays out its options and writes its key, the right option is the target."""

import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from probcoupling.data.questions.reduction import reduce_to_two
from probcoupling.data.questions.source import QuestionSource
from probcoupling.data.questions.user_files import questions_from, read_questions
from probcoupling.errors import InputError
from probcoupling.steps.data import user_questions
from tests.data.questions.running import run_step

CITIES = ["Quito", "Lima", "Cusco", "La Paz"]


def read(folder, rows, name="mine.jsonl", **settings):
    path, rows = folder / name, [{"question": "Which?", **row} for row in rows]
    if name.endswith(".jsonl"):
        path.write_text("\n".join(map(json.dumps, rows)))
    elif name.endswith(".csv"):
        pd.DataFrame(rows).to_csv(path)
    else:
        pd.DataFrame(rows).to_parquet(path)
    return read_questions(path, QuestionSource(path=str(path), **settings))


def right(questions):
    return [{1: q.option_a, 0: q.option_b}.get(q.target) for q in questions]


def in_columns(names):
    return lambda options: dict(zip(names, options, strict=False))


LAYOUTS = {
    "letters": in_columns("ABCD"),
    "option_a": in_columns(["Option A", "Option B", "Option C", "Option D"]),
    "choice1": in_columns(["choice1", "choice2", "choice3", "choice4"]),
    "answer0": in_columns(["answer0", "answer1", "answer2", "answer3"]),
    "list": lambda options: {"choices": options},
    "array": lambda options: {"choices": str(np.array(options))},
    "lettered": lambda options: {"options": list(map("{}){}".format, "ABCD", options))},
    "by letter": lambda options: {"options": dict(zip("ABCD", options, strict=True))},
    "labelled": lambda options: {"choices": {"text": options, "label": list("ABCD")}},
    "objects": lambda options: {
        "choices": [{"label": x, "text": o} for x, o in zip("ABCD", options, strict=True)]
    },
}
KEYS = {
    "answer": CITIES,
    "Correct Answer": ["a", "(B)", "Option C", "D. La Paz"],
    "answerKey": "ABCD",
    "label": [0, 1, 2, 3],
    "correct": [1.0, 2.0, 3.0, 4.0],
    "gold": ["quito", "B", "CUSCO", "d"],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_and_key_gives_the_same_questions(tmp_path, layout):
    plain = read(tmp_path, [{"choices": CITIES, "answer": city} for city in CITIES])
    assert right(plain) == CITIES
    for column, keys in KEYS.items():
        rows = [LAYOUTS[layout](CITIES) | {column: key} for key in keys]
        for name in ["a.jsonl", "a.parquet", "a.csv"]:
            assert read(tmp_path, rows, name) == plain, (column, name)


WRITERS = {
    "letter": lambda options, at: "ABCD"[at],
    "text": lambda options, at: options[at],
    "index-from-0": lambda options, at: at,
    "index-from-1": lambda options, at: at + 1,
}
treacherous = st.lists(st.sampled_from("0123AB"), min_size=2, max_size=4, unique=True)


@given(st.lists(st.tuples(treacherous, st.integers(0, 3)), min_size=1, max_size=4))
def test_a_key_is_read_rightly_or_refused_and_answer_is_settles_it(tmp_path_factory, drawn):
    folder = tmp_path_factory.mktemp("keys")
    drawn = [(options, at % len(options)) for options, at in drawn]
    expected = [options[at] for options, at in drawn]
    for way, write in WRITERS.items():
        rows = [{"choices": options, "answer": write(options, at)} for options, at in drawn]
        assert right(read(folder, rows, answer_is=way)) == expected
        try:
            assert right(read(folder, rows)) == expected
        except InputError as error:
            assert "could mean either" in str(error)


def keyed(options, column, *keys):
    return [{"choices": options, column: key} for key in keys]


TWO = {"option_a": "Quito", "option_b": "Lima"}


@pytest.mark.parametrize(
    ("rows", "message", "settings", "expected"),
    [
        (keyed(CITIES, "answer", 1, 2), "could mean", {"answer_is": "index-from-1"}, CITIES[:2]),
        (keyed(["3", "2", "0"], "answer", 0.0), "could mean", {"answer_is": "text"}, ["0"]),
        (keyed(["Yes", "No"], "label", 1, 0), "could mean", {"answer_is": "text"}, ["Yes", "No"]),
        (keyed(CITIES[:2], "target", 1, 0), "could mean", {"answer_is": "a-is-right"}, CITIES[:2]),
        (keyed(CITIES[:2], "label", -1), "is neither", {"answer_is": "unknown"}, [None]),
        ([TWO | {"correct": True}], "is neither", {"answer_is": "unknown"}, [None]),
        ([TWO | {"Lösung": "B"}], "looks like the key", {"answer_column": "lösung"}, ["Lima"]),
        ([TWO | {"ans": 0}], "looks like the key", {"answer_column": "ans"}, ["Quito"]),
        ([TWO | {"target_idx": 0}], "looks like", {"answer_column": "target_idx"}, ["Quito"]),
        ([TWO | {"label": [0, 1]}], "looks like the key", {"answer_is": "unknown"}, [None]),
        ([TWO | {"solution": "It is B"}], "looks like the key", {"answer_is": "unknown"}, [None]),
        ([TWO | {"best answer": "?"}], "looks like the key", {"answer_is": "unknown"}, [None]),
        (
            [TWO | {"answer": "A", "correct_answer": "B"}],
            "answer and correct_answer name different options",
            {"answer_column": "correct_answer"},
            ["Lima"],
        ),
        (
            [{"cities": CITIES, "answer": "B"}],
            "found no options",
            {"choices_column": "cities"},
            ["Lima"],
        ),
    ],
)
def test_what_is_unclear_is_refused_with_the_setting_that_settles_it(
    tmp_path, rows, message, settings, expected
):
    with pytest.raises(InputError, match=f"line 1: .*{message}.*{next(iter(settings))}"):
        read(tmp_path, rows)
    assert right(read(tmp_path, rows, **settings)) == expected


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([{"choices": CITIES, "answer": "B", "answer_index": 1}], ["Lima"]),
        ([TWO | {"answer": "B", "label": 0}], ["Lima"]),
        ([TWO | {"label": "geography", "id": 1}], [None]),
        ([TWO | {"item": "q1", "target": 1.0}], ["Quito"]),
        ([{"choices": {"text": CITIES, "label": list("1234")}, "answerKey": "2"}], ["Lima"]),
        ([{"correct_answer": "A", "distractor1": "B", "distractor2": "O"}], ["A"]),
        ([{"correct_answer": "Lima", "incorrect_answers": ["Quito"]}], ["Lima"]),
        ([{"option_a": "B) y", "option_b": "y", "answer": "B) y"}], ["B) y"]),
        (keyed(["Yes", "No"], "answer", True, False), ["Yes", "No"]),
        (keyed(["B", "A", "O"], "answer", "A", "C"), ["B", "O"]),
        ([{"A": "x", "B": "y", "C": "", "D": "z", "answer": "D", "n": 5}], ["z"]),
    ],
)
def test_what_the_file_itself_settles(tmp_path, rows, expected):
    assert right(read(tmp_path, rows)) == expected


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (keyed(CITIES, "answer", 0, 1, 4), "line 3: the answer '4' is neither.*index-from-0"),
        (keyed(CITIES, "answer", "A", "E"), "line 2: the answer 'E' is neither"),
        (keyed(CITIES, "answer", "B) Quito"), "is neither"),
        (keyed(CITIES, "answer", "A", None), "line 2: the key is empty"),
        (keyed(CITIES, "answer", ["A", "B"]), "answer is not text"),
        (keyed(["Lima"], "answer", "A"), "from 2 to 26 options"),
        (keyed("Quito; Lima", "answer", "A"), "not a list of options"),
        (keyed(["x", "y", "All of the above"], "answer", "C"), "no usable question"),
        ([TWO | {"option_d": "Cusco", "answer": "A"}], "option_d has no option_c"),
        (
            [
                {"choices": CITIES, "answer": "A"},
                {"choices": CITIES, "answer_index": 1},
            ],
            "line 2: the answer_index '1' could mean",
        ),
    ],
)
def test_faults_name_the_line_and_the_cause(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, rows)


def test_the_reduction_is_that_of_mmlu_and_the_summary_says_so(tmp_path):
    options = ["Quito", "Lima", "Cusco", "All of the above"]
    rows = [{"question": f"{n}?", "choices": options, "answer": n % 4} for n in range(400)]
    rows.append({"question": "Two?", "choices": options[:2], "answer": 1, "topic": "Peru"})
    questions = read(tmp_path, rows)
    assert right(questions) == [*options[:3] * 100, "Lima"]
    assert (questions[-1].item, questions[-1].option_a) == ("q401", "Quito")
    pairs = Counter((q.option_a, q.option_b) for q in questions)
    assert len(pairs) == 6
    assert min(pairs.values()) > 30

    items, summary = run_step(user_questions, tmp_path / "out", {"file": tmp_path / "mine.jsonl"})
    _, _, lost = reduce_to_two("mmlu", dict(enumerate(rows[:400])), 0)
    assert (len(items), summary["reduced_to_two"], summary["lost"]) == (301, 400, lost)
    for words in ("400 of 401 questions were reduced", "index-from-0", "other columns: topic"):
        assert words in summary["note"]


def test_a_data_frame_is_not_reduced_as_its_caller_could_not_tell_which_option_is_a():
    with pytest.raises(InputError, match="needs two different options"):
        questions_from([{"question": "Which?", "choices": CITIES, "answer": "B"}])


def test_prose_under_a_second_name_for_the_key_does_not_spoil_the_key():
    row = {"question": "Which?", **TWO, "answer": "B", "ground_truth": "See the atlas, page 3"}
    assert questions_from([row])[0].target == 0


def test_truth_values_as_options_are_spelt_as_in_python():
    (question,) = questions_from([{"question": "So?", "option_a": True, "option_b": False}])
    assert (question.option_a, question.option_b) == ("True", "False")
