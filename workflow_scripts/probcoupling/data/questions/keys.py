"""Finding the right option of each question from the file's key.

A key such as `2` may be an option's text or its number from 0 or from 1. So each way to read it is
tried on the whole file, and the key is taken only if all the ways that fit every row agree.
"""

import difflib
import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from string import ascii_lowercase

from probcoupling.data.questions.options import Asked
from probcoupling.data.questions.source import QuestionSource, how_to_set
from probcoupling.data.table_file import bare
from probcoupling.errors import InputError, require

KEY_NAMES = (
    *("answer", "correct_answer", "right_answer", "true_answer", "gold_answer", "answer_key"),
    *("answer_index", "answer_idx", "answer_letter", "answer_label", "correct_index"),
    *("correct_idx", "correct_letter", "correct_option", "correct_choice", "gold_label"),
    *("gold_index", "gold", "ground_truth"),
)
"""Columns that hold the key. Where a file has several, they must agree."""
VAGUE_NAMES = ("correct", "label", "target", "key", "solution", "truth", "expected", "cop")
"""Columns that hold the key if none of those does, unless their cells are plainly another thing."""

_LIKE_A_KEY = "answer|correct|gold|^(ans|right|labels|key|solution)$|(label|target)(idx|index)"
_YES_OR_NO = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
_IGNORE = f"If it is no key, {how_to_set('answer_is: unknown')}"

Answers = tuple[str | None, ...]
"""The right option's text for each question, or None where the key is empty."""
Reading = Callable[[Asked, str], set[str]]
"""The options that a key could mean."""


def _by_letter(asked: Asked, key: str) -> set[str]:
    """`B`, `(b)`, `Option B`, `B) Lima`, the name of the option's column, or its own label."""
    labels = [label.lower() for label in asked.labels] or list(ascii_lowercase)
    found = re.fullmatch(r"(?:(?:option|choice)[ _-]?)?\(?(\w)(?:[).:]\s*(.*))?", key, re.I | re.S)
    if found and found[2] and _by_text(asked, key):
        return set()  # The letter is part of an option's own text.
    meant = {
        option
        for label, option in zip(labels, asked.options, strict=False)
        if key.lower() == label or (found and found[1].lower() == label)
        if not (found and found[2]) or found[2].casefold() == option.casefold()
    }
    columns = zip(asked.columns, asked.options, strict=False) if asked.columns[2:] else ()
    return meant | {option for name, option in columns if name[2:] and bare(name) == bare(key)}


def _number(text: str) -> Decimal | None:
    return Decimal(text) if re.fullmatch(r"-?[0-9]{1,30}(?:\.[0-9]{1,30})?", text) else None


def _by_text(asked: Asked, key: str) -> set[str]:
    """The closest match: as typed, in any letter case, as a number, or as yes or no."""

    def yes_or_no(text: str) -> bool | None:
        return _YES_OR_NO.get(text.lower().removesuffix(".0"))

    forms: list[Callable[[str], object]] = [str, str.casefold, _number]
    if {yes_or_no(option) for option in asked.options} == {True, False}:
        forms.append(yes_or_no)
    for form in forms:
        wanted = form(key)
        if wanted is not None and (meant := {o for o in asked.options if form(o) == wanted}):
            return meant
    return set()


def _by_place(place_of: Callable[[int], int]) -> Reading:
    def read(asked: Asked, key: str) -> set[str]:
        whole = re.fullmatch(r"([0-9]{1,2})(?:[.,]00?)?", key)
        place = place_of(int(whole[1])) if whole else -1
        return {asked.options[place]} if 0 <= place < len(asked.options) else set()

    return read


def _by_letter_or_text(asked: Asked, key: str) -> set[str]:
    return _by_letter(asked, key) | _by_text(asked, key)


READINGS: dict[str, Reading] = {
    "letter": _by_letter,
    "text": _by_text,
    "index-from-0": _by_place(lambda number: number),
    "index-from-1": _by_place(lambda number: number - 1),
    "a-is-right": _by_place(lambda number: 1 - number),
}


def find_answers(
    questions: Sequence[Asked], source: QuestionSource
) -> tuple[Answers, dict[str, str]]:
    """The right options, and how each column that holds the key was read."""
    columns = [] if source.answer_is == "unknown" else _key_columns(questions, source)
    # The answers that the columns so far could give together, each with a reading that gives them.
    candidates: dict[Answers, dict[str, str]] = {(None,) * len(questions): {}}
    for column in columns:
        fitting = _fitting(questions, column, source)
        agreeing = [
            (ways | {column: way}, _filled_from(answers, theirs))
            for answers, ways in candidates.items()
            for way, theirs in fitting.items()
            if _first_difference(answers, theirs) is None
        ]
        if not agreeing:
            at = _first_difference(next(iter(candidates)), next(iter(fitting.values()))) or 0
            raise InputError(
                f"{questions[at].row.where}: {columns[0]} and {column} name different options. "
                f"Remove the column that is not the key, or {how_to_set('answer_column: NAME')}"
            )
        candidates = {}
        for ways, answers in agreeing:
            candidates.setdefault(answers, ways)

    (answers, ways), *rivals = candidates.items()
    for theirs, other_ways in rivals:
        column = next(column for column in columns if ways[column] != other_ways[column])
        at = _first_difference(answers, theirs) or 0
        row = questions[at].row
        raise InputError(
            f"{row.where}: the {column} {row.text(column)!r} could mean either of {answers[at]!r} "
            f"({ways[column]}) and {theirs[at]!r} ({other_ways[column]}). Write the keys as "
            f"option_a, option_b, ..., or say which is meant and {how_to_set('answer_is: ...')}"
        )
    return answers, ways


def _first_difference(one: Answers, other: Answers) -> int | None:
    pairs = enumerate(zip(one, other, strict=True))
    return next((at for at, (a, b) in pairs if a and b and a != b), None)


def _filled_from(one: Answers, other: Answers) -> Answers:
    return tuple(a or b for a, b in zip(one, other, strict=True))


def _fitting(questions: Sequence[Asked], column: str, source: QuestionSource) -> dict[str, Answers]:
    """The answers under each reading by which every key of the column means exactly one option."""
    ways = _ways_to_try(questions[0], column, source)
    fitting: dict[str, Answers] = {}
    reached = {}
    for way, reading in {**ways, "letter or text": _by_letter_or_text}.items():
        if way not in ways and (fitting or source.answer_is):
            break  # A file that mixes letters and texts is the last thing to assume.
        answers = _read(questions, column, reading)
        if len(answers) == len(questions):
            fitting[way] = answers
        reached[way] = (len(answers), reading)
    if fitting:
        return fitting

    way = max(reversed(reached), key=lambda way: reached[way][0])
    at, reading = reached[way]
    row, options = questions[at].row, questions[at].options
    start = f"{row.where}: the {column} {row.text(column)[:80]!r}"
    if len(meant := sorted(reading(questions[at], row.text(column)))) > 1:
        raise InputError(
            f"{start} could mean either of {meant[0]!r} and {meant[1]!r}. Write option_a, "
            f"option_b, ..., or choose from letter, text and {how_to_set('answer_is: ...')}"
        )
    as_others = f", read as {way}" if at or source.answer_is else ""
    raise InputError(
        f"{start} is neither {' nor '.join(repr(option[:80]) for option in options)}{as_others}. "
        "Write A, B, ... or the option's text, or leave it empty. If the cells have shifted, put "
        f"the question in double quotes. {_IGNORE}"
    )


def _ways_to_try(first: Asked, column: str, source: QuestionSource) -> dict[str, Reading]:
    """In our own tables `target` is 1 where A is right, which is the reverse of an index."""
    if first.answer_apart or source.answer_is:
        ways = ["text" if first.answer_apart else str(source.answer_is)]
    elif column == "target" and {"item", "option_a"} <= first.row.cells.keys():
        ways = ["a-is-right", "letter", "text"]
    else:
        flag = column in ("target", "correct") and len(first.options) == 2
        ways = [way for way in READINGS if flag or way != "a-is-right"]
    return {way: READINGS[way] for way in ways}


def _read(questions: Sequence[Asked], column: str, reading: Reading) -> Answers:
    """The answers, up to the first key that does not mean exactly one option."""
    answers: list[str | None] = []
    for asked in questions:
        key = asked.row.text(column)
        if not key or asked.answer_apart:
            answers.append(key or None)
            continue
        # A number that the file itself gives as an option's label is not counted from 0 or 1.
        own_label = key.isdigit() and key in asked.labels and reading is not _by_text
        meant = (_by_letter if own_label else reading)(asked, key) - {""}
        if len(meant) != 1:
            break
        answers.append(meant.pop())
    return tuple(answers)


def other_columns(questions: Sequence[Asked]) -> list[str]:
    """The columns that hold something, and are neither the question nor its options."""
    names = (
        name
        for asked in questions
        for name, cell in asked.row.cells.items()
        if cell and name not in asked.columns
    )
    return list(dict.fromkeys(names))


def _key_columns(questions: Sequence[Asked], source: QuestionSource) -> list[str]:
    """The columns that hold the key. It is an error if there are none but another looks like it."""
    where, others = questions[0].row.where, other_columns(questions)
    if source.answer_column:
        named = [name for name in others if bare(name) == bare(source.answer_column)]
        require(
            named,
            f"{where}: answer_column is {source.answer_column!r}, which is missing or empty. "
            f"The columns to choose from are: {', '.join(others) or 'none'}.",
        )
        return named

    def keys(column: str) -> list[tuple[Asked, str]]:
        cells = ((asked, asked.row.cells.get(column)) for asked in questions)
        return [(asked, cell if isinstance(cell, str) else "") for asked, cell in cells if cell]

    def plausible(names: Sequence[str]) -> list[str]:
        return [n for n in names if n in others and any(_could_be_a_key(*p) for p in keys(n))]

    named = [name for name in KEY_NAMES if name in others]
    columns = named[:1] + plausible(named[1:]) or plausible(VAGUE_NAMES)
    for name in [] if columns else others:
        by_name = (
            re.search(_LIKE_A_KEY, bare(name))
            or difflib.get_close_matches(bare(name), ["answer"], 1, 0.8)
            or (name in VAGUE_NAMES and not any(cell for _, cell in keys(name)))  # it holds lists
        )
        require(
            not by_name and not all(_by_letter_or_text(*pair) - {""} for pair in keys(name)),
            f"{where}: {name!r} is not a known column, but looks like the key. Did you mean "
            f"answer? Rename it, or {how_to_set('answer_column: NAME')} {_IGNORE}",
        )
    return columns


def _could_be_a_key(asked: Asked, cell: str) -> bool:
    short = re.fullmatch(r"\w|-?\d(\.0)?|true|false|yes|no|first|second|left|right", cell, re.I)
    return bool(cell and (short or asked.answer_apart or _by_letter_or_text(asked, cell)))
