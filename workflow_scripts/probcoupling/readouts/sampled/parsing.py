"""What a free reply says. Both parsers give None, never a guess, where it is not plain.

They read a reply's opening only: what follows is explanation, or a base model running on into
the next question. `cut` says that the token limit ended the reply, perhaps in mid-sentence.
"""

import re

_LEAD_IN = re.compile(
    r"^(?:(?:the|my) )?(?:(?:correct|final|best|right) )?(?:answer|option|choice)"
    r"(?: is:?|:)\s*|^(?:option|choice) (?=[AB]\b)",
    re.IGNORECASE,
)
_LETTER = re.compile(r"[(\[]?([AB])(?:[)\]]|[.:,](?=\s|$)|\s[-–—]\s|\s(?=\()|$)")
_LETTER_IN_PROSE = re.compile(r"(?<!\w)([AB])\)|\b(?:is|or|and|option|choice|choose) \(?([AB])\b")
_DOUBT = re.compile(
    r"\b(?:not|no|never|neither|nor|or|either|both|cannot|unknown|unsure|uncertain|unlikely|sorry"
    r"|wrong|incorrect|false|than|except|if|whether)\b|n['’]t\b|\?",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"[.!?](?=\s|$)")

_NUMBER = re.compile(
    r"(?<![\w.,/+−-])(?P<number>[0-9]+(?:\.[0-9]+)?|\.[0-9]+|0,[0-9]+)"
    r"(?:\s?(?P<percent>%|per ?cent\b)|(?:\s?/\s?| out of | in )(?P<whole>[0-9]{1,9}))?"
    r"(?![\w/%]|[.,][0-9])",
    re.IGNORECASE,
)
_CONFIDENCE = re.compile(r"probab|confiden|likel|belie[fv]|chance|certain|\bsure\b", re.IGNORECASE)
_FILLER = re.compile(
    r"\b(?:about|around|roughly|approximately|answer|it|is|i|would|say)\b|['’][sd]\b"
    r"|\([^()]*\)|[\s:=~≈.!\"'\[\]()]",
    re.IGNORECASE,
)
_BOUND = re.compile(r"[<>≤≥^×]|\b(?:least|most|above|below|over|under|up to|half)\b", re.IGNORECASE)


def match_answer(reply: str, shown_a: str, shown_b: str, *, cut: bool = False) -> str | None:
    """The letter, as shown, of the option that `reply` picks by its letter or by its value."""
    values = {"A": _plain(shown_a), "B": _plain(shown_b)}
    # Case is ignored unless it is all that tells the options apart.
    flags = re.IGNORECASE if values["A"].lower() != values["B"].lower() else re.NOFLAG
    lines = [_plain(line) for line in _visible(reply, cut).splitlines()]
    lines = [rest for line in lines if (rest := _LEAD_IN.sub("", line))]
    if not lines:
        return None
    line, finished = lines[0], not cut or len(lines) > 1

    if label := _LETTER.match(line):
        letter, rest = label[1], line[label.end() :].strip()
        other = "B" if letter == "A" else "A"
        if not rest and not finished:
            return None  # "A" may have been about to become "A chemist"
        if any(after.startswith(f"{other})") for after in lines[1:2]):
            return None  # the list of options, repeated
        if _is_value(rest, values[letter], flags):
            return letter
        sentence = _first_sentence(rest)
        named, remainder = _find_values(sentence, values, flags)
        named |= _letters_in(remainder) | {x for x in values if _is_value(line, values[x], flags)}
        rejected = re.match(r"(?:is )?(?:not|wrong|incorrect)\b", remainder.strip())
        explained = sentence.lower().startswith(values[letter].lower())
        doubled = other in _letters_in(remainder) or rest.strip(".)") == other
        return None if rejected or doubled or (other in named and not explained) else letter

    exact = [letter for letter, value in values.items() if _is_value(line, value, flags)]
    if finished and len(exact) == 1:
        return exact[0]
    if not finished and not _SENTENCE_END.search(line):
        return None
    named, remainder = _find_values(_first_sentence(line), values, flags)
    named |= _letters_in(remainder)
    if opening := re.match(r"([AB]) (?:is (?:the )?(?:correct|right)|because)\b", remainder):
        named.add(opening[1])
    return named.pop() if len(named) == 1 and not _DOUBT.search(remainder) else None


def parse_confidence(reply: str, *, cut: bool = False) -> float | None:
    """The one probability that `reply` states, as a decimal, a percentage or a fraction."""
    lines = [_plain(line) for line in _visible(reply, cut).splitlines()]
    lines = [line for line in lines if line and not line.endswith(":")]
    if not lines or re.match(r"[0-9]+[.)] ", lines[0]):  # "1. First of all" starts a list
        return None
    sentence = _first_sentence(lines[0])
    if cut and len(lines) == 1 and not _SENTENCE_END.search(lines[0]):
        return None
    found = _NUMBER.search(sentence)
    if not found:
        return None
    remainder = f"{sentence[: found.start()]} {sentence[found.end() :]}"
    if re.search(r"\d", remainder) or _DOUBT.search(remainder) or _BOUND.search(remainder):
        return None
    if _FILLER.sub("", remainder) and not _CONFIDENCE.search(remainder):
        return None  # a number about something else
    whole = 100 if found["percent"] else int(found["whole"] or 1)
    number = float(found["number"].replace(",", "."))
    return number / whole if whole and number <= whole else None


def _visible(reply: str, cut: bool) -> str:
    """The reply without its reasoning, and without a last word that may be half written."""
    text = reply.rpartition("</think>")[2].partition("<think>")[0]
    if cut and text and not text[-1].isspace():
        return text.removesuffix(text.rsplit(maxsplit=1)[-1])
    return text


def _plain(text: str) -> str:
    return " ".join(re.sub(r"\*\*|`", "", text).split())


def _first_sentence(line: str) -> str:
    end = _SENTENCE_END.search(line)
    return line[: end.end()] if end else line


def _is_value(text: str, value: str, flags: re.RegexFlag) -> bool:
    return bool(re.fullmatch(rf"[\"'(*]?{re.escape(value.rstrip('.'))}[\"').!*]*", text, flags))


def _find_values(text: str, values: dict[str, str], flags: re.RegexFlag) -> tuple[set[str], str]:
    """The options that `text` names, and the text without them.

    The longer goes first, so that "West Virginia" does not also name "Virginia".
    """
    named = set()
    for letter in sorted(values, key=lambda letter: -len(values[letter])):
        value = values[letter].rstrip(".")
        if len(value) < 2 and not value.isdigit():
            continue  # in prose, "I" and "a" are words
        whole = rf"(?<![\w./−-])(?<!\d,){re.escape(value)}(?![\w/-]|[.,]\d| idea\b| one\b)"
        text, mentions = re.subn(whole, " ", text, flags=flags)
        if mentions:
            named.add(letter)
    return named, text


def _letters_in(text: str) -> set[str]:
    return {label or bare for label, bare in _LETTER_IN_PROSE.findall(text)}
