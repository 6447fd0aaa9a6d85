"""Finding a row's question and options, in the layouts in which people share questions.

Options come in columns (`option_a`, `A`, `choice1`), in one list (`choices`), or as the right
answer beside its distractors (`correct_answer`, `distractor1`).
"""

import ast
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from string import ascii_lowercase
from typing import Any

from probcoupling.data.questions.source import QuestionSource, how_to_set
from probcoupling.data.table_file import Columns, Row, bare, checked_text, json_cell
from probcoupling.errors import InputError, require

MAX_OPTIONS = len(ascii_lowercase)

# In each of these, an earlier name is preferred to a later one.
_QUESTIONS = ("question", "question_text", "question_stem", "stem", "prompt", "query", "input", "q")
_LISTS = ("choices", "options", "answer_choices", "answer_options", "endings")
_PREFIXES = ("option_", "choice_", "answer_", "ans", "opt", "op", "sol", "")
_DISTRACTORS = [
    f"{name}{end}"
    for name in ("distractor", "incorrect_answer", "wrong_answer")
    for end in ("s", "", *range(1, 10))
]
_SERIES = [
    [f"{prefix}{end}" for end in ends]
    for prefix in _PREFIXES
    # The letters stop before s, since `options` and `answers` are plurals.
    for ends in (ascii_lowercase[:18], range(18), range(1, 19))
]
_STRING = re.compile(r"""('(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?)(\s+(?=['"]))?""")
"""A quoted string, and the space in which numpy leaves out the comma before the next."""


@dataclass(frozen=True)
class Asked:
    """One row's question and options."""

    row: Row
    question: str
    options: Sequence[str]
    """An empty one only keeps the place of those after it."""
    labels: Sequence[str] = ()
    """The options' own labels, where the file gives them."""
    columns: Sequence[str] = ()
    """The columns of the options, and then that of the question."""
    answer_apart: bool = False
    """Whether `options` are only the distractors, and the key is the right answer itself."""


def question_columns(source: QuestionSource, keys: Sequence[str]) -> Columns:
    first = (*(series[0] for series in _SERIES), *_LISTS, *_DISTRACTORS)
    questions, options = source.question_column or "question", source.choices_column
    return Columns(
        required=[source.question_column or _QUESTIONS, options or first],
        optional=[*(name for series in _SERIES for name in series), *keys],
        described=f"{questions} and {options or 'either option_a, option_b, ... or choices'}",
    )


def read_asked(row: Row, source: QuestionSource) -> Asked:
    names = tuple(row.cells)
    named = _present(names, (source.question_column,) if source.question_column else _QUESTIONS)
    require(named, _missing(row, "question", "question_column"))
    question = row.filled(named[0])

    series = () if source.choices_column else _series(row.where, names)
    lists = _present(names, (source.choices_column,) if source.choices_column else _LISTS)
    labels: Sequence[str] = ()
    if series:
        columns = series
        options = [*map(row.filled, series[:2]), *map(row.text, series[2:])]
    elif lists:
        columns = lists[:1]
        options, labels = _listed(row, lists[0])
    else:
        columns = _present(names, tuple(_DISTRACTORS))
        require(columns, _missing(row, "options", "choices_column"))
        options = [
            option
            for column in columns
            for option in (_listed(row, column)[0] if column.endswith("s") else [row.text(column)])
        ]
    apart = not (series or lists)
    while options and not options[-1]:
        options.pop()
    require(
        sum(map(bool, options)) + apart >= 2 and len(options) <= MAX_OPTIONS,
        f"{row.where}: a question needs from 2 to {MAX_OPTIONS} options. Correct {columns[0]}, "
        "or delete the row.",
    )
    if not apart and (len(options) > 2 or not series):
        options = _without_letters(options)
    return Asked(row, question, options, labels, (*columns, named[0]), apart)


def _missing(row: Row, what: str, setting: str) -> str:
    return (
        f"{row.where}: found no {what} among the columns {', '.join(row.cells)[:200]}. Rename the "
        f"column to {setting.removesuffix('_column')}, or {how_to_set(f'{setting}: NAME')}"
    )


@lru_cache(maxsize=256)
def _present(names: tuple[str, ...], wanted: tuple[str, ...]) -> tuple[str, ...]:
    typed = {bare(name): name for name in names}
    return tuple(typed[bare(name)] for name in wanted if bare(name) in typed)


def _series(where: str, names: Sequence[str]) -> tuple[str, ...]:
    """The columns of the first series, such as `option_a`, `option_b`, ..., that the row has."""
    present = set(names)
    for series in _SERIES:
        if series[0] in present and (series[1] in present or series[0] == "option_a"):
            count = next(
                (i for i, name in enumerate(series) if i > 1 and name not in present), None
            )
            # After a gap, a lone letter such as `n` may be any column.
            beyond = [n for n in series[count:] if n in present and n[1:]]
            if count and beyond:
                raise InputError(
                    f"{where}: {beyond[0]} has no {series[count]} before it. Rename it."
                )
            return tuple(series[:count])
    return ()


def _listed(row: Row, column: str) -> tuple[list[str], list[str]]:
    """The options in one cell, and their labels if they have any."""
    value: Any = row.cells[column]
    if isinstance(value, str):
        value = _parsed(row.filled(column))
    labels: Any = []
    if isinstance(value, list) and value and all(isinstance(each, Mapping) for each in value):
        value = {field: [each.get(field) for each in value] for field in ("text", "label")}
    if isinstance(value, Mapping) and "text" in value:
        value, labels = value["text"], value.get("label", [])
    elif isinstance(value, Mapping) and all(len(label) == 1 for label in value):
        value, labels = list(value.values()), list(value)
    require(
        isinstance(value, list) and isinstance(labels, list) and len(labels) in (0, len(value)),
        f'{row.where}: {column} is not a list of options. Write it as ["Quito", "Lima"].',
    )
    options, labels = (
        [checked_text(row.where, f"an entry of {column}", each) for each in entries]
        for entries in (value, labels)
    )
    return options, labels


def _parsed(cell: str) -> Any:
    """Options that were saved into one cell: as JSON, or as Python or numpy print them."""

    def as_json(string: re.Match[str]) -> str:
        return json.dumps(ast.literal_eval(string[1])) + "," * bool(string[2])

    try:
        return json_cell(cell) or json_cell(_STRING.sub(as_json, cell))
    except (SyntaxError, ValueError):
        return None


def _without_letters(options: Sequence[str]) -> list[str]:
    """`A) Quito`, `B) Lima` lose their letters, which the prompt would contradict."""
    found = [
        re.fullmatch(rf"(?:\(?{letter}\)\s*|{letter}[.:]\s+)(.+)", option, re.I | re.S)
        for letter, option in zip(ascii_lowercase, options, strict=False)
    ]
    return [match[1] for match in found if match] if all(found) else list(options)
