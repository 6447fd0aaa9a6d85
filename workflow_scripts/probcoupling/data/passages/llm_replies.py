"""The JSON that the generator asks for, and reading it from servers that do not enforce it.

Such a server's models wrap JSON in chatter or code fences, leave trailing commas and pick their
own keys. Those replies are read, since they are paid for and the filters judge every text anyway.
"""

import json
import re
from collections.abc import Callable
from itertools import islice
from typing import Any

from probcoupling.endpoint.exchange import Reply, Unusable, encodable

MOST_STARTS = 20
"""How many of a reply's opening brackets are tried as the start of its JSON."""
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
    """The texts in the first JSON value, outermost first, that has the right shape."""
    if reply.ending != "complete":
        raise Unusable(reply.ending)
    answer = reply.answer
    for start in islice(re.finditer(r"[\[{]", answer), MOST_STARTS):
        try:
            value, _ = _DECODER.raw_decode(
                _STRING_OR_TRAILING_COMMA.sub(r"\1", answer[start.start() :])
            )
        except (ValueError, RecursionError):
            continue
        texts = texts_in(value)
        if texts and all(isinstance(text, str) and text.strip() for text in texts):
            return [encodable(text.strip()) for text in texts]
    raise Unusable("malformed")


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
