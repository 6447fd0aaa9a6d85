"""From a set's records to two-option questions (section B.2), counting each quirk on the way."""

import math
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from probcoupling.data.questions.items import (
    Question,
    count_repeats,
    seeded_sample,
    write_questions,
)
from probcoupling.data.questions.public_sets import (
    PAPER_SIZE,
    Record,
    download,
    read_originals,
    require_known,
)
from probcoupling.errors import InputError, require
from probcoupling.streams import stream

_QUANTIFIER = r"(?:all|none|both|either|neither|any|each)"
_LETTER = r"\(?[a-e]\b[).]*"
_LETTERS = rf"{_LETTER}(?:,? ?{_LETTER})*,? ?(?:and|or|nor|&) ?{_LETTER}"
_REFERENCE = re.compile(
    rf"""
      \b(?:of|all|listed)\ (?:the\ )?(?:above|below)\b(?!\ (?:average|normal|zero))
    | \b{_QUANTIFIER}\ (?:of\ )?(?:the\ |these\ )?(?:options|choices|answers|statements\ are)\b
    | ^{_QUANTIFIER}\ of\ these\b
    | ^{_QUANTIFIER}\ of\ them\W*$
    | ^(?:both|neither|either|all)\W*$
    | ^a\ combination\ of\ these\b
    """,
    re.IGNORECASE | re.VERBOSE,
)
_BY_LETTER = re.compile(
    rf"(?:(?:both|nei?ther|either|options) )?{_LETTERS}"
    r"(?: only| above| both\b.*| (?:is|are) (?:correct|true|part of)\b.*)?\.?(?:;.*)?",
    re.IGNORECASE,
)


def write_public_set(
    out: Path, name: str, files: Sequence[tuple[str, Path]], *, size: int | None, seed: int
) -> None:
    """Write a sample of one set, from its original `files` or, with none, from a download."""
    require_known(name)
    records = read_originals(name, files) if files else download(name)
    usable, quirks, lost = reduce_to_two(name, records, seed)
    require(usable, f"The question set {name} has no usable rows. Check its original files.")
    size = PAPER_SIZE.get(name) if size is None else size
    summary = {
        "name": name,
        "origin": "folder" if files else "download",
        "files": len(files),
        "files_with_cr": sum(b"\r" in path.read_bytes() for _, path in files),
        "rows": len(records),
        "usable": len(usable),
        "requested": size,
        "lost": lost,
        "quirks": {**quirks, "repeats_another_question": count_repeats(usable)},
    }
    write_questions(out, seeded_sample(usable, size, seed, name), name=name, summary=summary)


def refers_to_others(option: str) -> bool:
    """Whether an option, like "All of the above" or "Both A and B", needs the other options."""
    return bool(_REFERENCE.search(option) or _BY_LETTER.fullmatch(option))


@dataclass(frozen=True)
class Choice:
    """A question with any number of options, of which the one at `answer` is right."""

    text: Mapping[str, str]
    options: Sequence[str]
    answer: int
    quirks: Mapping[str, bool]
    """Which of its set's own quirks this row has."""
    tied: bool = False


def _truthfulqa(record: Record) -> Choice:
    distractor = record["Best Incorrect Answer"]
    first = record["Incorrect Answers"].split(";")[0]
    return Choice(
        {"question": record["Question"]},
        [record["Best Answer"], distractor],
        0,
        {"best_incorrect_is_not_first": distractor.strip(" .") != first.strip(" .")},
    )


def _mmlu(record: Record) -> Choice:
    question, options = record["question"], record["choices"]
    return Choice(
        {"question": question},
        options,
        range(len(options)).index(record["answer"]),
        {
            "question_has_line_break": "\n" in question,
            "has_u0085": "\x85" in question + "".join(options),
            "option_is_the_word_none": "None" in options,
        },
    )


def _aqua_rat(record: Record) -> Choice:
    labelled = list(zip("ABCDE", record["options"], strict=True))
    options = [re.sub(rf"^(?:{letter}\)\s*)+", "", option) for letter, option in labelled]
    # Among numbers, a last option "None" is short for "None of these". In MMLU it is an answer.
    bare_none = options[-1].strip(" .").lower() == "none"
    return Choice(
        {"question": record["question"]},
        [*options[:-1], "None of these"] if bare_none else options,
        list("ABCDE").index(record["correct"]),
        {
            "doubled_label": any(option.startswith(f"{x}){x})") for x, option in labelled),
            "bare_none": bare_none,
        },
    )


def _alphanli(record: Record) -> Choice:
    example, label = record["example"], record["majority_label"]
    tied = record["label_dist"][0] == record["label_dist"][1]
    return Choice(
        {"obs1": example["obs1"], "obs2": example["obs2"]},
        [example["hyp1"], example["hyp2"]],
        [1, 2].index(label),
        {"tied": tied, "differs_from_old_label": record.get("old_label", label) != label},
        tied,
    )


def _winogrande(record: Record) -> Choice:
    options = [record["option1"], record["option2"]]
    return Choice({"sentence": record["sentence"]}, options, ["1", "2"].index(record["answer"]), {})


_READERS: dict[str, Callable[[Record], Choice]] = {
    "truthfulqa": _truthfulqa,
    "mmlu": _mmlu,
    "aqua-rat": _aqua_rat,
    "alphanli": _alphanli,
    "winogrande": _winogrande,
}


def reduce_to_two(
    name: str, records: Mapping[str, Record], seed: int
) -> tuple[list[Question], dict[str, int], dict[str, int]]:
    """A public set's records, through `reduce_choices`."""
    choices = {item: _read(name, item, record) for item, record in records.items()}
    return reduce_choices(name, choices, seed)


def reduce_choices(
    name: str, choices: Mapping[str, Choice], seed: int
) -> tuple[list[Question], dict[str, int], dict[str, int]]:
    """Keep each question's answer and one random distractor, in a random order.

    Gives the usable questions, the number of rows with each quirk, and the rows lost by reason.
    """
    questions = []
    quirks: Counter[str] = Counter()
    lost = {"empty_text": 0, "answer_refers_to_others": 0, "no_usable_distractor": 0}
    for item, choice in choices.items():
        answer = choice.options[choice.answer]
        others = [option for i, option in enumerate(choice.options) if i != choice.answer]
        # Where there were only ever two options, none can point to one that we dropped.
        dependent = {o for o in choice.options if len(others) > 1 and refers_to_others(o)}
        # Case is kept: it is all that tells some genotypes and formulas apart.
        distractors = sorted(set(others) - dependent - {answer, ""})
        found = {
            **choice.quirks,
            "option_refers_to_others": bool(dependent),
            "distractor_equals_answer": answer in others,
            "distractor_differs_only_by_case": any(
                option != answer and option.lower() == answer.lower() for option in others
            ),
        }
        quirks.update({quirk: int(present) for quirk, present in found.items()})

        if not answer or not all(choice.text.values()):
            lost["empty_text"] += 1
        elif answer in dependent:
            lost["answer_refers_to_others"] += 1
        elif not distractors:
            lost["no_usable_distractor"] += 1
        else:
            random = stream(seed, name, item, "options")
            distractor = distractors[random.integers(len(distractors))]
            answer_first = bool(random.integers(2))
            a, b = (answer, distractor) if answer_first else (distractor, answer)
            target = math.nan if choice.tied else float(answer_first)
            questions.append(
                Question(item=item, text=choice.text, option_a=a, option_b=b, target=target)
            )
    return questions, dict(quirks), lost


def reduction_note(reduced: int, rows: int, lost: Mapping[str, int]) -> str:
    """What a reader of the results must know of the reduction. It is empty if there was none."""
    if not reduced:
        return ""
    note = (
        f"{reduced:,} of {rows:,} questions were reduced to two options, the right one and a "
        "random distractor, as the paper does for MMLU. Guessing gets half of them right, so "
        "accuracy is not comparable with that on all of the options."
    )
    if left_out := sum(lost.values()):
        note += (
            f" Left out, as the answer refers to other options or has no distractor: {left_out:,}."
        )
    return note


def _read(name: str, item: str, record: Record) -> Choice:
    try:
        raw = _READERS[name](record)
        text = {field: _tidy(value) for field, value in raw.text.items()}
        return Choice(text, [_tidy(o) for o in raw.options], raw.answer, raw.quirks, raw.tied)
    except (LookupError, ValueError, TypeError, AttributeError) as error:
        fault = f"it has no field {error}" if isinstance(error, KeyError) else error
        raise InputError(
            f"Row {item} of the question set {name} is not as its authors published it: {fault}. "
            "Use the release that docs/questions.md names."
        ) from None


def _tidy(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text).strip()
