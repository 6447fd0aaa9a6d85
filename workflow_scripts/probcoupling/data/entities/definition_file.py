"""Reading a dataset's YAML file: every scalar stays as typed, and errors name the key."""

import difflib
import unicodedata
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, model_validator

from probcoupling.errors import InputError, require
from probcoupling.settings.yaml_file import read_mapping

MOST_CHARACTERS = 500
_FIXES = {
    "missing": "is missing",
    "list_type": "must be a list: one entry per line after '- ', or [a, b]",
    "dict_type": "must be a list or a block of 'key: value' lines",
    "model_type": "must be a block of 'key: value' lines",
    "string_type": "must be text; put it in quotes if it has braces, brackets or a colon",
}


def _tidy(text: str) -> str:
    text = " ".join(unicodedata.normalize("NFC", text).split())
    require(text, "is empty; fill it in or remove it")
    require(len(text) <= MOST_CHARACTERS, f"is longer than {MOST_CHARACTERS} characters")
    return text


Text = Annotated[str, AfterValidator(_tidy)]


class Section(BaseModel):
    """A block of the file, in which an unknown key is an error."""

    model_config = ConfigDict(frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, written: Any) -> Any:
        for key in written if isinstance(written, dict) else ():
            if key not in cls.model_fields:
                near = difflib.get_close_matches(str(key).lower(), cls.model_fields, n=1)
                fix = f"did you mean {near[0]!r}?" if near else f"use {', '.join(cls.model_fields)}"
                raise InputError(f"unknown key {key!r}; {fix}")
        return written


S = TypeVar("S", bound=Section)


def read_file(path: Path, shape: type[S]) -> S:
    try:
        return shape.model_validate(read_mapping(path, nulls=False))
    except ValidationError as error:
        raise InputError("\n".join(f"{path}: {_explain(e)}" for e in error.errors()[:5])) from None


def _explain(error: Any) -> str:
    key = ".".join(str(p + 1 if isinstance(p, int) else p) for p in error["loc"] if p != "all")
    fault = _FIXES.get(error["type"], error["msg"].removeprefix("Value error, "))
    return f"{key}: {fault}" if key else fault
