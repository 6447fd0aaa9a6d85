"""Checking what a user wrote against its section, with errors that name the key and the fix."""

import dataclasses
import difflib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

from pydantic import BaseModel, ValidationError

from probcoupling.errors import InputError

S = TypeVar("S", bound=BaseModel)

MOST_ERRORS = 10
MAY_HOLD_SECRETS = frozenset({"endpoint", "api"})
"""No value under these keys is quoted in an error."""
_BLOCK = "must be a block of `key: value` lines."
_FAULTS = {
    "missing": "is missing.",
    "list_type": "must be a list: one entry per line after '- ', or [a, b].",
    "dict_type": _BLOCK,
    "model_type": _BLOCK,
    "dataclass_type": _BLOCK,
    "string_type": "must be text. Put it in quotes if it has braces, brackets or a colon.",
}


def checked(section: type[S], written: Mapping[str, Any], origin: Callable[[list[str]], str]) -> S:
    """`written` as a `section`. For an error, `origin` says where a path of keys was written."""
    try:
        return section.model_validate(written)
    except ValidationError as failure:
        lines = []
        for error in failure.errors()[:MOST_ERRORS]:
            keys = [part for part in error["loc"] if isinstance(part, str)]
            lines.append(f"{origin(keys)}: {_explain(error, keys, section, written)}")
        raise InputError("\n".join(lines)) from None


def suggest(word: str, known: Iterable[str]) -> str:
    names = sorted(known)
    close = difflib.get_close_matches(str(word).lower(), names, n=1)
    return f"Did you mean '{close[0]}'?" if close else f"Choose from: {', '.join(names)}."


def fields_of(kind: Any) -> dict[str, Any]:
    """The types of a section's fields, or those of the section inside a list or an optional."""
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        return {name: field.annotation for name, field in kind.model_fields.items()}
    if dataclasses.is_dataclass(kind):
        return get_type_hints(kind)
    return next(filter(None, map(fields_of, get_args(kind))), {})


def kind_under(kind: Any, key: str) -> Any:
    """The type of what stands under `key` in a section or a mapping. None for an unknown key."""
    return get_args(kind)[1] if get_origin(kind) is dict else fields_of(kind).get(key)


def _explain(error: Mapping[str, Any], keys: list[str], section: Any, written: Any) -> str:
    key = _as_written(error["loc"], written, missing=error["type"] == "missing")
    if error["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        for part in keys[:-1]:
            section = kind_under(section, part) or section
        return f"unknown key `{key}`. {suggest(keys[-1], fields_of(section))}"
    if error["type"] == "value_error":
        return f"`{key}`: {error['ctx']['error']}" if key else str(error["ctx"]["error"])
    if error["input"] is None:
        return f"`{key}` is empty. Give it a value, or remove it."
    value = "that" if MAY_HOLD_SECRETS.intersection(keys) else repr(error["input"])
    fault = _FAULTS.get(error["type"]) or f"cannot be {value}. {error['msg']}."
    return f"`{key}` {fault}"


def _as_written(location: Sequence[str | int], value: Any, *, missing: bool) -> str:
    """The dotted key as the user would find it. List entries count from 1."""
    parts = []
    for part in location:
        if isinstance(value, Mapping) and part in value:
            parts.append(str(part))
            value = value[part]
        elif isinstance(value, list) and isinstance(part, int) and part < len(value):
            parts.append(str(part + 1))
            value = value[part]
    return ".".join([*parts, str(location[-1])] if missing else parts)
