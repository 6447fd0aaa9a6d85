"""The user's own questions, from CSV, TSV or JSON Lines. Every cell is text, and stays as typed."""

import difflib
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from probcoupling.data.questions.items import (
    Question,
    count_repeats,
    seeded_sample,
    write_questions,
)
from probcoupling.data.table_file import Columns, Row, read_table, record_rows
from probcoupling.errors import require

MAX_QUESTIONS = 100_000

_REQUIRED = ("question", "option_a", "option_b")
_COLUMNS = Columns(_REQUIRED, ["answer"])


def write_user_questions(out: Path, path: Path, *, size: int | None, seed: int) -> None:
    """Write all of the file's questions in its own order, or a seeded sample of `size`."""
    found = read_questions(path)
    summary = {
        "origin": "file",
        "rows": len(found),
        "usable": len(found),
        "requested": size,
        "lost": {},
        "quirks": {
            "no_answer": sum(math.isnan(question.target) for question in found),
            "repeats_another_question": count_repeats(found),
        },
    }
    chosen = found if size is None else seeded_sample(found, size, seed, "questions")
    write_questions(out, chosen, name="question", summary=summary)


def read_questions(path: Path) -> list[Question]:
    """The file's questions in its own order, with the ids q1, q2, ..."""
    return _questions(str(path), read_table(path, _COLUMNS))


def questions_from(rows: Sequence[Mapping[Any, Any]]) -> list[Question]:
    """The same from the records of a data frame, with None for a missing value."""
    return _questions("The data frame", record_rows("Question", rows, _COLUMNS))


def _questions(name: str, rows: Iterable[Row]) -> list[Question]:
    questions: list[Question] = []
    for number, row in enumerate(rows, start=1):
        require(
            number <= MAX_QUESTIONS,
            f"{name} is over the limit of {MAX_QUESTIONS:,} questions. Split it.",
        )
        _check_columns(row.where, list(row.cells))
        question, a, b = (row.filled(column) for column in _REQUIRED)
        require(a != b, f"{row.where}: both options are {a!r}. Make them differ.")
        target = _target(row.where, row.text("answer"), a, b)
        text = {"question": question}
        questions.append(
            Question(item=f"q{number}", text=text, option_a=a, option_b=b, target=target)
        )
    require(questions, f"{name} holds no questions. Add a row for each.")
    return questions


def _target(where: str, answer: str, a: str, b: str) -> float:
    """`answer` may be a letter, a column's name or an option's text, as long as they agree."""
    if not answer:
        return math.nan
    options = {1.0: a, 0.0: b}
    meant = {target for target, option in options.items() if option == answer} or {
        target for target, option in options.items() if option.casefold() == answer.casefold()
    }
    if letter := re.fullmatch(r"(?:option[ _-]?)?\(?([ab])[).]?", answer.lower()):
        meant.add(float(letter[1] == "a"))
    require(
        meant,
        f"{where}: the answer {answer!r} is neither {a!r} nor {b!r}. Write A, B or the option's "
        "text, or leave it empty. If the cells have shifted, put the question in double quotes.",
    )
    require(
        len(meant) == 1,
        f"{where}: the answer {answer!r} could mean either of {a!r} and {b!r}. "
        "Write option_a or option_b.",
    )
    return meant.pop()


def _check_columns(where: str, columns: Sequence[str]) -> None:
    """Other columns are ignored, unless ignoring them would change what the user meant."""
    for column in columns:
        require(
            not re.fullmatch(r"option[ _-]?[c-z]", column.lower()),
            f"{where}: {column} is a third option, but questions have two. Remove it.",
        )
        require(
            "answer" in columns
            or not difflib.get_close_matches(column.lower(), ["answer"], 1, 0.8),
            f"{where}: {column!r} is not a known column. Did you mean answer?",
        )
