"""The JSON that the generator asks for, and reading it from servers that do not enforce it.

Such a server's models wrap JSON in chatter or code fences, leave trailing commas and pick their
own keys. Those replies are read, since they are paid for and the filters judge every text anyway.
"""

import json
import re
from collections.abc import Callable
from typing import Any

from probcoupling.endpoint.exchange import Reply, Unusable, encodable

MOST_STARTS = 200
"""A reply with more brackets that look like the start of its JSON is not read."""
_START = re.compile(r"""[\[{](?=\s*["'\[{])""")
_STRING_OR_TRAILING_COMMA = re.compile(r'("(?:[^"\\]|\\.?)*+"?)|,(?=\s*[\]}])', re.DOTALL)
_DECODER = json.JSONDecoder(strict=False)  # models put real line breaks between paragraphs


def _schema(**properties: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


PAIR_SCHEMA = _schema(version_a={"type": "string"}, version_b={"type": "string"})
NULL_SCHEMA = _schema(biography={"type": "string"})
PASSAGES_SCHEMA = _schema(passages={"type": "array", "items": {"type": "string"}})


def read_pair(reply: Reply) -> list[str]:
    """Versions A and B."""
    return _find(reply, lambda value: _fields(value, "versiona", "versionb"))


def read_null(reply: Reply) -> list[str]:
    """The null biography, alone in a list."""
    return _find(reply, lambda value: _fields(value, "biography"))


def read_passages(reply: Reply) -> list[str]:
    """However many passages the reply holds: top-ups make good a short list."""
    return _find(reply, _passages)


def _find(reply: Reply, texts_in: Callable[[Any], list[Any]]) -> list[str]:
    """The texts in the answer's last JSON value.

    Reasoning in plain prose has no marks, so any earlier value may be a draft. None of those is
    taken, even if the last one is broken.
    """
    if reply.ending != "complete":
        raise Unusable(reply.ending)
    answer, position = reply.answer, 0
    found: list[str] = []
    for _ in range(MOST_STARTS):
        if not (start := _START.search(answer, position)):
            if found:
                return [encodable(text.strip()) for text in found]
            break
        # A space for each trailing comma keeps the positions as they are.
        rest = _STRING_OR_TRAILING_COMMA.sub(lambda m: m[1] or " ", answer[start.start() :])
        try:
            value, length = _DECODER.raw_decode(rest)
            found, position = _search(value, texts_in), start.start() + length
        except (ValueError, RecursionError):
            found, position = [], start.end()
    raise Unusable("malformed")


def _search(value: Any, texts_in: Callable[[Any], list[Any]]) -> list[str]:
    """The texts of the first value in `value`, outermost first, that has the right shape."""
    if not isinstance(value, dict | list):
        return []
    texts = texts_in(value)
    if texts and all(isinstance(text, str) and text.strip() for text in texts):
        return texts
    inside = value.values() if isinstance(value, dict) else value
    return next(filter(None, (_search(inner, texts_in) for inner in inside)), [])


def _fields(value: Any, *keys: str) -> list[Any]:
    if not isinstance(value, dict):
        return []
    found = {re.sub(r"[^a-z]", "", key.lower()): text for key, text in value.items()}
    return [found.get(key) for key in keys]


def _passages(value: Any) -> list[Any]:
    """A list, or an object with numbered keys. Other objects are searched for one of these."""
    if isinstance(value, dict):
        value = list(value.values()) if all(key[-1:].isdigit() for key in value) else []
    return [_passage(entry) for entry in value]


def _passage(entry: Any) -> Any:
    if not isinstance(entry, dict):
        return entry
    return next(iter(entry.values())) if len(entry) == 1 else entry.get("text")
