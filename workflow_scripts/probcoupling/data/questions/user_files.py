"""The user's own questions, from a file, a hub dataset or a data frame, with two options each."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from probcoupling.data.questions.items import (
    Question,
    count_repeats,
    seeded_sample,
    write_questions,
)
from probcoupling.data.questions.keys import KEY_NAMES, VAGUE_NAMES, find_answers, other_columns
from probcoupling.data.questions.options import question_columns, read_asked
from probcoupling.data.questions.reduction import Choice, reduce_choices, reduction_note
from probcoupling.data.questions.source import QuestionSource
from probcoupling.data.table_file import Columns, Row, read_table, record_rows
from probcoupling.errors import require

MAX_QUESTIONS = 100_000

Summary = dict[str, Any]


def write_user_questions(
    out: Path, path: Path, source: QuestionSource | None = None, *, size: int | None, seed: int
) -> None:
    """Write all of the file's questions in its own order, or a seeded sample of `size`."""
    source = source or QuestionSource(path=str(path))
    rows = read_table(path, columns_of(source))
    write_rows(out, source, rows, {"origin": "file"}, size=size, seed=seed)


def write_rows(
    out: Path,
    source: QuestionSource,
    rows: Iterable[Row],
    origin: Summary,
    *,
    size: int | None,
    seed: int,
) -> None:
    found, summary = _questions(source, rows, seed)
    chosen = found if size is None else seeded_sample(found, size, seed, "questions")
    write_questions(out, chosen, name="question", summary=origin | summary | {"requested": size})


def read_questions(
    path: Path, source: QuestionSource | None = None, seed: int = 0
) -> list[Question]:
    """The file's usable questions in its own order. Their ids q1, q2, ... count its rows."""
    source = source or QuestionSource(path=str(path))
    return _questions(source, read_table(path, columns_of(source)), seed)[0]


def questions_from(rows: Sequence[Mapping[Any, Any]]) -> list[Question]:
    """The same from the records of a data frame, with None for a missing value."""
    source = QuestionSource(path="The data frame")
    rows = [{k: str(v) if isinstance(v, bool) else v for k, v in row.items()} for row in rows]
    questions, summary = _questions(source, record_rows("Question", rows, columns_of(source)), 0)
    require(
        not summary["reduced_to_two"],
        "The data frame needs two different options for each question, in option_a and option_b. "
        "A study reduces a file with more to two: see docs/questions.md.",
    )
    return questions


def columns_of(source: QuestionSource) -> Columns:
    return question_columns(source, [*KEY_NAMES, *VAGUE_NAMES])


def _questions(
    source: QuestionSource, rows: Iterable[Row], seed: int
) -> tuple[list[Question], Summary]:
    """Two options stay as they are. More go through the public sets' reduction."""
    read = [read_asked(row, source) for row in islice(rows, MAX_QUESTIONS + 1)]
    require(read, f"{source.path} holds no questions. Add a row for each.")
    require(
        len(read) <= MAX_QUESTIONS,
        f"{source.path} is over the limit of {MAX_QUESTIONS:,} questions. Split it.",
    )
    answers, keys = find_answers(read, source)

    items = [f"q{number}" for number in range(1, len(read) + 1)]
    kept: dict[str, Question] = {}
    choices: dict[str, Choice] = {}
    for item, asked, answer in zip(items, read, answers, strict=True):
        text, where = {"question": asked.question}, asked.row.where
        options = [option for option in asked.options if option]
        if len(options) == 2 and not asked.answer_apart:
            a, b = options
            # In a published set, which the user cannot correct, the reduction counts it as lost.
            require(
                a != b or (answer and source.on_hub),
                f"{where}: both options are {a!r}. Make them differ.",
            )
            if a != b:
                target = math.nan if answer is None else float(answer == a)
                kept[item] = Question(item=item, text=text, option_a=a, option_b=b, target=target)
                continue
        require(
            answer,
            f"{where}: the key is empty or missing, and the options cannot be reduced to the right "
            "one and a distractor without it. Put it in a column named answer, or delete the row.",
        )
        options += [str(answer)] * asked.answer_apart
        choices[item] = Choice(text, options, options.index(str(answer)), {})

    reduced, quirks, lost = reduce_choices("questions", choices, seed)
    kept |= {question.item: question for question in reduced}
    questions = [kept[item] for item in items if item in kept]
    require(
        questions,
        f"{source.path} has no usable question: each answer refers to other options, as 'All of "
        "the above' does, or has no distractor.",
    )
    ignored = [name for name in other_columns(read) if name and name not in keys]
    notes = [
        reduction_note(len(choices), len(read), lost),
        *(f"The key is the column {column}, read as {way}." for column, way in keys.items()),
        "No key was read, so there is no calibration." * (not keys),
        f"The model was not shown the other columns: {', '.join(ignored)}." * bool(ignored),
    ]
    return questions, {
        "note": " ".join(filter(None, notes)),
        "rows": len(read),
        "usable": len(questions),
        "reduced_to_two": len(choices),
        "key": keys,
        "ignored_columns": ignored,
        "lost": lost if choices else {},
        "quirks": {
            **quirks,
            "no_answer": answers.count(None),
            "repeats_another_question": count_repeats(questions),
        },
    }
