import math

import pandas as pd
import pytest

from probcoupling.data import table_file
from probcoupling.data.questions import user_files
from probcoupling.data.questions.user_files import read_questions
from probcoupling.errors import InputError
from probcoupling.shipped import resource
from probcoupling.steps.data import user_questions
from tests.data.questions.running import run_step

HEADER = "question,option_a,option_b,answer\n"
BODY = '"Café, or not?",None,NA,A\nHow much?,007,$5,$5\n'
EXPECTED = [("Café, or not?", "None", "NA", 1), ("How much?", "007", "$5", 0)]


def read(folder, content, name="mine.csv"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return [
        (q.text["question"], q.option_a, q.option_b, None if math.isnan(q.target) else q.target)
        for q in read_questions(folder / name)
    ]


@pytest.mark.parametrize(
    "content",
    [
        HEADER + BODY,
        "\ufeff" + (HEADER + BODY).replace("\n", "\r\n"),
        (HEADER + BODY).replace("\n", "\r"),
        '"My" questions,,,\n,,,\n' + HEADER + "\n,,,\n" + BODY + ",,,\n",
        "Question, Option A ,OPTION-B,Answer\n" + BODY,
        HEADER + BODY.replace("\nHow", "\n" + HEADER + "How"),
        "sep=;\nquestion;option_a;option_b;answer\nCafé, or not?;None;NA;a\nHow much?;007;$5;B)",
        "question\toption_a\toption_b\tanswer\nCafé, or not?\tNone\tNA\tnone\n"
        "How much?\t007\t$5\tb",
        ',answer,option_b,option_a,question,note\n0,A,NA,None,"Café, or not?"\n'
        "1,option_b,$5,007,How much?,easy",
    ],
)
def test_tables_as_people_save_them(tmp_path, content):
    assert read(tmp_path, content) == EXPECTED


def test_json_numbers_stay_as_typed(tmp_path):
    content = (
        '{"Question": "x\u2028y", "option_a": 1.50, "option_b": 2, "answer": 2}\n\n'
        '{"question": "z", "option_a": true, "option_b": "NaN", "answer": NaN}\n'
    )
    expected = [("x\u2028y", "1.50", "2", 0), ("z", "true", "NaN", None)]
    assert read(tmp_path, content, "mine.jsonl") == expected


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "no header"),
        ("a.csv", HEADER, "no questions"),
        ("a.csv", "question,option_a\nx,y", "option_b is empty or missing"),
        ("a.csv", (HEADER + BODY).encode("cp1252"), "not UTF-8"),
        ("a.csv", (HEADER + BODY).encode("utf-16"), "not UTF-8"),
        ("a.csv", HEADER + '"two\nlines",a,b\nx,,y', "line 4: option_a is empty"),
        ("a.csv", HEADER + "x,y,y", "both options"),
        ("a.csv", HEADER + "x,y,z,3", "neither"),
        ("a.csv", HEADER + "Blood group?,B,A,A", "could mean either"),
        ("a.csv", HEADER + "Well, which?,y,z", "shifted"),
        ("a.csv", "question,option_a,option_b,\nWell, which?,y,z", "beyond the header"),
        ("a.csv", HEADER + '"open,y,z\nx,y,z', "line 2.*Close each quoted cell"),
        ("a.csv", "question,option_a,option_b,Option A\nx,y,z,w", "twice"),
        ("a.csv", "question,option_a,option_b,option_c\nx,y,z,w", "key is empty or missing"),
        ("a.csv", "question,option_a,option_b,answers\nx,y,z,A", "Did you mean answer"),
        ("a.jsonl", "[1]", "not a JSON object"),
        ("a.jsonl", "[" * 100_000, "not JSON"),
        ("a.jsonl", '{"question": ["x"], "option_a": "y", "option_b": "z"}', "not text"),
        ("a.jsonl", '{"question": "\\ud83d", "option_a": "y", "option_b": "z"}', "half of a"),
        ("a.xlsx", "PK", "Save it as CSV"),
    ],
    ids=lambda value: str(value)[-25:],
)
def test_faults_name_the_file_and_the_cause(tmp_path, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read(tmp_path, content, name)


@pytest.mark.parametrize(
    ("module", "limit"), [(table_file, "MAX_BYTES"), (user_files, "MAX_QUESTIONS")]
)
def test_limits(tmp_path, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 1)
    with pytest.raises(InputError, match="over the limit"):
        read(tmp_path, HEADER + BODY)


def test_the_step_keeps_text_and_gives_two_wordings(tmp_path):
    (tmp_path / "a.csv").write_text(HEADER + BODY + "Is {x} set?,y,n,\n", encoding="utf-8")
    items, summary = run_step(user_questions, tmp_path / "out", {"file": tmp_path / "a.csv"})
    assert items.option_a.tolist() == ["None", "007", "y"]
    assert (summary["answer_a"], summary["answer_b"], summary["quirks"]["no_answer"]) == (1, 1, 1)
    probes = pd.read_parquet(tmp_path / "out" / "probes.parquet").query("item == 'q3'")
    assert probes.question.nunique() == 2
    assert probes.question.str.endswith("Is {x} set?").all()


def test_samples_of_the_example_are_nested_and_seeded(tmp_path):
    def sample(size, seed):
        inputs = {"file": resource("questions/example.csv")}
        out = tmp_path / f"{size}-{seed}"
        return run_step(user_questions, out, inputs, questions=size, seed=seed)[0].item.tolist()

    everything = sample(100, 0)
    assert len(everything) == 24
    assert sample(8, 0) == everything[:8] != sample(8, 1)
