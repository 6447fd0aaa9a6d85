"""What a free reply says. Every parser gives None, never a guess, where that is not plain.

A local model goes on from `Answer:`, so its opening is read: what follows is explanation, or a base
model running on into the next question. `cut` says that the token limit ended such a reply.
A hosted model may think aloud first, so its final answer is looked for, in a complete reply.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import TypeVar

T = TypeVar("T")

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

UNIT = r" ?(?:%|/ ?(?:\d|\Z)|per ?cent)|[,-](?:\d|\Z)|e\Z| (?:in|out|of|per|to)\b"
"""What makes the number before it part of a percentage, a fraction, a range or a longer number."""
GOES_ON = re.compile(rf"0\.\d|1\.0*[1-9]|[01](?:\d|(?:\.0+)?(?:{UNIT}))")
"""Matches the start of a reply whose first digit, 0 or 1, is not the whole of its number."""

_BOXED = re.compile(r"\\(?:boxed|fbox)\{((?:[^{}]|\{[^{}]*\})*)\}")
_DECORATIONS = [
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        r"\\(?:text|textbf|mathbf|mathrm)\{([^{}]*)\}",
        r"\$\$?([^$\s](?:[^$\n]*[^$\s])?)\$\$?",
        r"\\[(\[](.*?)\\[)\]]",
        r"\\(%)",
        r"(?<![\w*])\*+([^*\s](?:[^*\n]*[^*\s])?)\*+(?![\w*])",
        r"(?<!\w)_+([^_\s](?:[^_\n]*[^_\s])?)_+(?!\w)",
        r"(?<!\w)[\"'“‘]([AB]|[\d.]+%?)\.?[\"'”’](?!\w)",
        r"\[(\[[^\[\]]*\])\]",
        r"</?(?:b|i|strong|em|p)>()",
        r"^\s*(?:```\w*$|\$\$$|\\[\[\]]$|#+ |> (?![\d.]))()",
    )
]
_JSON_FIELD = re.compile(r'\{\s*"(\w+)"\s*:\s*"?([^"{}]*?)"?\s*\}')
_CONCLUDING = r"(?:so|thus|therefore|hence|overall|finally|in (?:conclusion|short|summary))\b"
_STATEMENT = (
    rf"(?:^|(?<=[.!?] ))[^\w\n]*(?:{_CONCLUDING},? |(?:based on|given) [^.,\n]*, )?"
    r"(?:i (?:think|believe|would say) (?:that )?)?(?:(?:the|my) )?"
    r"(?:(?:correct|final|best|right|overall|most likely) )*"
)
_STATES_LETTER = re.compile(
    _STATEMENT + r"(?:(?:answer|choice|option)(?: is:?| would be| ?[:=–-]|$)"
    r"|i(?: would| will|['’]ll|['’]d)? (?:choose|pick|go with))\s*",
    re.IGNORECASE | re.MULTILINE,
)
_STATES_NUMBER = re.compile(
    _STATEMENT + r"(?:(?:answer|probability|confidence|likelihood|(?:degree of )?belief)"
    r"(?: that [\w ]+ is (?:correct|right))?(?: is:?| ?[:=≈]|$)|i(?: am|['’]m)(?= \d))\s*",
    re.IGNORECASE | re.MULTILINE,
)
_SECOND_THOUGHT = re.compile(
    r"(?:^|(?<=[.!?] ))(?:(?:but |no,? )?wait|actually|hmm+|on (?:second thoughts?|reflection)"
    r"|correction)\b[,.:! ]*",
    re.IGNORECASE | re.MULTILINE,
)
_EXPLANATION = re.compile(r"[,.(–—-]|(?:because|since|as)\b", re.IGNORECASE)
_PROBABILITY = re.compile(r"(?<!\d)[01]?\.\d|\d ?(?:%|per ?cent)")


def final_letter(reply: str, shown_a: str, shown_b: str) -> str | None:
    """The letter, as shown, of the option that a complete `reply` settles on."""
    values = [_undecorated(value) for value in (shown_a, shown_b)]
    text = _undecorated(reply)
    if re.fullmatch(r"\(?[ab]\)?\.?", text) and not {"a", "b"} & set(values):
        text = text.upper()
    read = partial(opening_letter, shown_a=values[0], shown_b=values[1])
    labels = {label[1] for line in text.splitlines() if (label := _LETTER.match(line))}

    def alone(part: str) -> str | None:
        """A list that labels both options picks neither."""
        label = _LETTER.match(part)
        value = part[label.end() :].strip() if label else part
        is_value = any(_is_value(value, own, re.IGNORECASE) for own in values)
        return read(part) if not value or (is_value and (not label or len(labels) < 2)) else None

    def in_prose(sentences: list[str]) -> str | None:
        """A label with an explanation, or a text that names one option and does not doubt it."""
        named, rest = _find_values(text, dict(zip("AB", values, strict=True)), re.IGNORECASE)
        one_option = len(named | _letters_in(rest)) == 1
        if label := _LETTER.match(rest):
            explains = _EXPLANATION.match(rest[label.end() :].lstrip())
            return read(text) if len(labels) == 1 and (explains or named <= {label[1]}) else None
        if len(sentences) == 1:
            return read(text)
        plain = one_option and not _DOUBT.search(rest)
        return read(sentences[0]) or read(sentences[-1]) if plain else None

    return _final(text, _STATES_LETTER, read, alone, in_prose)


def final_confidence(reply: str) -> float | None:
    """The probability that a complete `reply` settles on."""
    text = re.sub(r"(?m)^[1-9]\d*[.)] ", "- ", _undecorated(reply))  # the numbers of a list

    def alone(part: str) -> float | None:
        return None if _FILLER.sub("", _NUMBER.sub("", part)) else opening_confidence(part)

    def in_prose(sentences: list[str]) -> float | None:
        """An earlier sentence may hold a first guess, so only the last can count."""
        earlier = " ".join(sentences[:-1])
        return None if _PROBABILITY.search(earlier) else opening_confidence(sentences[-1])

    def stated(rest: str) -> float | None:
        """A statement does not stand if the text goes on to another probability."""
        sentence = _first_sentence(rest.partition("\n")[0])
        number = opening_confidence(sentence)
        return None if _PROBABILITY.search(rest[len(sentence) :]) else number

    return _final(text, _STATES_NUMBER, opening_confidence, alone, in_prose, stated)


def _final(
    text: str,
    states: re.Pattern,
    read: Callable[[str], T | None],
    alone: Callable[[str], T | None],
    in_prose: Callable[[list[str]], T | None],
    stated: Callable[[str], T | None] | None = None,
) -> T | None:
    """The last statement such as "Answer: B", or else a bare answer at either end, or else prose.

    `read` reads the opening of a text, and `alone` a text that is an answer and nothing more.
    """
    text = re.sub(rf"[,;] {_CONCLUDING},? ", ". So ", text)
    before, *after = _SECOND_THOUGHT.split(text)
    standing = after[-1] if after else before
    if statements := list(states.finditer(standing)):
        found = (stated or read)(standing[statements[-1].end() :])
        if found is not None:
            return found
    lines = standing.splitlines()
    sentences = [part for line in lines for part in re.split(r"(?<=[.!?]) ", line)]
    if not sentences:
        return None
    ends = [lines[-1], sentences[-1]] + ([] if after else [lines[0], sentences[0]])
    if bare := {found for part in ends if (found := alone(part)) is not None}:
        return bare.pop() if len(bare) == 1 else None
    if concluding := re.match(rf"{_CONCLUDING},? ", sentences[-1], re.IGNORECASE):
        found = read(sentences[-1][concluding.end() :])
        if found is not None:
            return found
    return None if after else in_prose(sentences)


def _undecorated(text: str) -> str:
    """Without Markdown, LaTeX, quotes and blank lines. A box or a JSON field states an answer."""
    text = _BOXED.sub(r"\nAnswer: \1\n", _JSON_FIELD.sub(r"\1: \2", text))
    for decoration in _DECORATIONS:
        text = decoration.sub(r"\1", text)
    lines = (_plain(line) for line in text.splitlines())
    return "\n".join(line for line in lines if line.strip("$.")).removeprefix("- ")


def opening_letter(reply: str, shown_a: str, shown_b: str, *, cut: bool = False) -> str | None:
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


def opening_confidence(reply: str, *, cut: bool = False) -> float | None:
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
