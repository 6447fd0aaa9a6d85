"""The user's own questions, from CSV, TSV or JSON Lines. Every cell is text, and stays as typed."""

import csv
import difflib
import io
import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from probcoupling.data.questions.items import (
    Question,
    count_repeats,
    seeded_sample,
    write_questions,
)
from probcoupling.errors import InputError, require

MAX_BYTES = 50_000_000
MAX_QUESTIONS = 100_000
MAX_CELL = 100_000
MAX_LINES_ABOVE_HEADER = 50

_REQUIRED = ("question", "option_a", "option_b")
_COLUMNS = (*_REQUIRED, "answer")

_Row = tuple[int, dict[str, str]]
"""A line number and the cells of the known columns."""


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
    path = Path(path)
    readers = {".csv": _table, ".tsv": _table, ".txt": _table}
    readers |= {".jsonl": _json_lines, ".ndjson": _json_lines, ".json": _json_lines}
    require(path.is_file(), f"{path}: there is no such questions file. Check the path.")
    require(
        path.suffix.lower() in readers,
        f"{path}: questions are read from .csv, .tsv or .jsonl files. Save it as CSV UTF-8.",
    )
    require(
        path.stat().st_size <= MAX_BYTES,
        f"{path} is over the limit of {MAX_BYTES // 10**6} MB. Split it into smaller files.",
    )
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from None

    questions: list[Question] = []
    for line, cells in readers[path.suffix.lower()](path, text):
        require(
            len(questions) < MAX_QUESTIONS,
            f"{path} is over the limit of {MAX_QUESTIONS:,} questions. Split it.",
        )
        questions.append(_question(f"{path}, line {line}", f"q{len(questions) + 1}", cells))
    require(questions, f"{path} holds no questions. Add a row for each.")
    return questions


def questions_from(rows: Sequence[Mapping[Any, Any]]) -> list[Question]:
    """The same from the records of a data frame, with None for a missing value."""
    require(rows, "The data frame holds no questions.")
    _check_columns("The data frame", [_column(str(name)) for name in rows[0]])
    questions = []
    for number, row in enumerate(rows, start=1):
        cells = {_column(str(k)): str(v).strip() for k, v in row.items() if v is not None}
        questions.append(_question(f"Question {number}", f"q{number}", cells))
    return questions


def _question(where: str, item: str, cells: dict[str, str]) -> Question:
    for column in _REQUIRED:
        cell = cells.get(column, "")
        require(cell, f"{where}: {column} is empty or missing. Fill it in, or delete the row.")
        require(
            len(cell) <= MAX_CELL,
            f"{where}: {column} is over the limit of {MAX_CELL:,} characters. Shorten it.",
        )
        require(
            not re.search("[\x00\ud800-\udfff]", cell),
            f"{where}: {column} holds a NUL or half of a character. Type it again.",
        )
    question, a, b = (cells[column] for column in _REQUIRED)
    require(a != b, f"{where}: both options are {a!r}. Make them differ.")
    target = _target(where, cells.get("answer", ""), a, b)
    return Question(item=item, text={"question": question}, option_a=a, option_b=b, target=target)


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


def _column(name: str) -> str:
    """`Option A`, `optionA` and `OPTION-A` all mean `option_a`."""
    bare = re.sub(r"[\W_]", "", name).lower()
    return next((column for column in _COLUMNS if column.replace("_", "") == bare), name.strip())


def _check_columns(where: str, columns: Sequence[str]) -> None:
    """Other columns are ignored, unless ignoring them would change what the user meant."""
    for column in _COLUMNS:
        require(columns.count(column) < 2, f"{where}: {column} appears twice. Keep one.")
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


def _find_header(path: Path, lines: Sequence[str]) -> tuple[int, str, list[str]]:
    """The first line that some separator splits into the required names, and that separator."""
    for index, line in enumerate(lines[: MAX_LINES_ABOVE_HEADER + 1]):
        for separator in ",;\t|":
            cells = next(csv.reader([line[:MAX_CELL]], delimiter=separator, skipinitialspace=True))
            columns = [_column(cell) for cell in cells]
            if set(_REQUIRED) <= set(columns):
                return index, separator, columns
    first = next((line.strip() for line in lines if line.strip()), "")
    raise InputError(
        f"{path}: found no header with the columns question, option_a and option_b (answer is "
        f"optional). The file starts with {first[:80]!r}. Add or correct the header, and save "
        "the file as UTF-8."
    )


def _table(path: Path, text: str) -> Iterator[_Row]:
    lines = io.StringIO(text).readlines()
    header, separator, columns = _find_header(path, lines)
    _check_columns(f"{path}, line {header + 1}", columns)
    rows = csv.reader(lines[header + 1 :], delimiter=separator, skipinitialspace=True, strict=True)
    line = header + 2
    try:
        for row in rows:
            cells = [cell.strip() for cell in row]
            named = dict(zip(columns, cells, strict=False))
            repeats_header = all(_column(named.get(name, "")) == name for name in _REQUIRED)
            if any(cells) and not repeats_header:
                last = max(i for i, cell in enumerate(cells) if cell)
                require(
                    any(columns[last:]),
                    f"{path}, line {line}: {cells[last][:80]!r} lies beyond the header's last "
                    f"column. Put double quotes around cells that hold {separator!r}.",
                )
                yield line, named
            line = header + 2 + rows.line_num
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: {error}. Close each quoted cell, and write a double quote "
            'inside one as "".'
        ) from None


def _json_lines(path: Path, text: str) -> Iterator[_Row]:
    for line, content in enumerate(io.StringIO(text), start=1):
        if not content.strip():
            continue
        where = f"{path}, line {line}"
        fix = "Write one object per line, with the keys question, option_a and option_b."
        try:  # numbers stay as typed, so 1.50 does not become 1.5
            pairs = json.loads(content, parse_int=str, parse_float=str, object_pairs_hook=tuple)
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{where} is not JSON ({getattr(error, 'msg', error)}). {fix}"
            ) from None
        require(isinstance(pairs, tuple), f"{where} is not a JSON object. {fix}")
        named = [(_column(key), value) for key, value in pairs]
        _check_columns(where, [key for key, _ in named])
        yield line, {key: _text(where, key, value) for key, value in named if key in _COLUMNS}


def _text(where: str, key: str, value: Any) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    require(isinstance(value, str | bool), f"{where}: {key} is not text. Write it as one string.")
    return json.dumps(value) if isinstance(value, bool) else value.strip()
