"""The probabilities that an English sentence states, in digits or in words."""

import math
import re
from functools import lru_cache
from typing import NamedTuple

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: n for n, word in enumerate(_SMALL.split())}
_WORDS |= {word: 10 * n for n, word in enumerate(_TENS.split(), 2)}
_PARTS = {"half": 2, "third": 3, "quarter": 4, "fifth": 5, "tenth": 10, "hundredth": 100}
_DIGIT = "|".join(_SMALL.split()[:10])
_NUMBER = (
    rf"(?:\d{{1,9}}(?:\.\d{{1,9}})?|(?:(?:a|one)[ -])?hundred\b"
    rf"|(?:{_TENS.replace(' ', '|')})(?:[ -](?:{_DIGIT}))?\b|(?:{_SMALL.replace(' ', '|')})\b)"
)
_FORMS = re.compile(
    rf"""(?<![\w./])(?:
      (?P<even>(?:fifty|50)[-/ ](?:fifty|50)\b|even[ ](?:odds|chance|money|bet)|toss-?[ ]?up
        |coin[ -](?:flip|toss)|as[ ]likely[ ]as[ ]not|½)
    | (?P<first>{_NUMBER})(?:
        (?P<percent>[ -]?(?:%|per[ -]?cent\b|pct\b))
      | (?:[ ](?:chances?|times?))?(?:[ -](?:in|out[ -]of)[ -](?:every[ ])?|[ ]?/[ ]?)
        (?P<whole>{_NUMBER})(?![\d/%]|,\d)
      | (?:[ -]to[ -]|:)(?P<against>{_NUMBER})(?![\d%]|[ -]?per[ -]?cent)
      | [ -](?P<part>{"|".join(_PARTS)})s?\b)
    | (?<!and[ ])a[ ](?P<single>half|tenth)\b(?!-)
    | (?P<decimal>0?\.\d{{1,9}}|0,\d{{1,2}}\b)
    | (?:zero[ ]|nought[ ])?point(?P<spoken>(?:[ ](?:{_DIGIT})\b)+)
    )""",
    re.VERBOSE,
)
_ESTIMATE = r"(?:probab|likel|chance|odds|confiden|certain|sure|credence)"
_AFTER_ESTIMATE = re.compile(rf"{_ESTIMATE}\w*(?:\W+\w+){{0,3}}\W*$")
_COUNTED = re.compile(
    rf" (?!{_ESTIMATE}|(?:is|was|as|his|seems|times|thus)\b)(?:of (?!having|being)|\w+s\b)"
)
_BOUND = re.compile(
    r"(?:\b(?:than|at least|at most|over|under|above|below|up to|exceeds?|not) (?:an? )?|[<>≤≥] ?"
    rf"|\b(?!\d{{3}}){_NUMBER} ?(?:%|percent)?(?:-|–| to )|between {_NUMBER} and )$"
)
_REVERSED = re.compile(r" (?:unlikely|improbable|doubtful|against)\b")
_AGAINST = re.compile(rf"{_ESTIMATE}\w* against\b")


class Stated(NamedTuple):
    probability: float
    """NaN for a bound, a range, or a number that is denied or counts against: "90% unlikely"."""
    start: int
    end: int


@lru_cache(maxsize=4096)
def stated_probabilities(sentence: str) -> tuple[Stated, ...]:
    """Every number that can be a probability: not a year, a count, or a share of something."""
    text = sentence.lower().replace("‑", "-").replace("⁄", "/")
    found = []
    for match in _FORMS.finditer(text):
        before, after = text[max(0, match.start() - 50) : match.start()], text[match.end() :]
        probability = _read(match, text)
        if probability is None or before.endswith(" by "):
            continue
        if _COUNTED.match(after) and not _AFTER_ESTIMATE.search(before):
            continue
        if _BOUND.search(before[-30:]) or after.startswith((" or more", " or less", " or higher")):
            probability = math.nan
        if not match["against"] and (_REVERSED.match(after) or _AGAINST.search(text)):
            probability = math.nan
        found.append(Stated(probability, *match.span()))
    return tuple(found)


def _read(match: re.Match[str], text: str) -> float | None:
    if match["even"]:
        return 0.5
    if match["single"]:
        return 1 / _PARTS[match["single"]]
    if match["decimal"]:
        return float(match["decimal"].replace(",", "."))
    if match["spoken"]:
        return float("." + "".join(str(_WORDS[word]) for word in match["spoken"].split()))
    first = _number(match["first"])
    if match["percent"]:
        return first / 100
    if match["part"]:
        return first / _PARTS[match["part"]]
    if match["whole"]:
        whole = _number(match["whole"])
        return first / whole if 0 < whole <= 1000 and first <= whole else None
    against = _number(match["against"])
    if "odds" not in text or not 0 < first + against <= 100:
        return None
    reverse = text[match.end() :].startswith(" against") or "odds against" in text
    return (against if reverse else first) / (first + against)


def _number(written: str) -> float:
    if written[0].isdigit():
        return float(written)
    if written.endswith("hundred"):
        return 100
    return sum(_WORDS[word] for word in re.split("[ -]", written))
