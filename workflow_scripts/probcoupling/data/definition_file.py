"""Reading a dataset's YAML file: every scalar stays as typed, and errors name the key."""

import difflib
import unicodedata
from pathlib import Path
from typing import Annotated, Any, TypeVar

import yaml
from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, model_validator

from probcoupling.errors import InputError, require

MOST_BYTES = 1_000_000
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
                near = difflib.get_close_matches(key.lower(), cls.model_fields, n=1)
                fix = f"did you mean {near[0]!r}?" if near else f"use {', '.join(cls.model_fields)}"
                raise InputError(f"unknown key {key!r}; {fix}")
        return written


class _Loader(yaml.BaseLoader):
    """BaseLoader keeps No, None and 007 as text. This one also refuses a key given twice."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        seen = set()
        for key, _ in node.value:
            if key.value in seen:
                raise InputError(f"line {key.start_mark.line + 1}: {key.value!r} is given twice")
            seen.add(key.value)
        return mapping


S = TypeVar("S", bound=Section)


def read_file(path: Path, shape: type[S]) -> S:
    require(path.is_file(), f"{path}: no such dataset file")
    require(path.stat().st_size <= MOST_BYTES, f"{path}: is larger than {MOST_BYTES:,} bytes")
    try:
        with path.open("rb") as file:
            return shape.model_validate(yaml.load(file, _Loader))
    except yaml.reader.ReaderError as error:
        raise InputError(f"{path}: is not UTF-8 text ({error.reason}); save it as UTF-8") from None
    except yaml.YAMLError as error:
        raise InputError(
            f"{path}: is not valid YAML: {error}\n"
            "Indent with spaces, and put text in quotes if it has braces or a colon."
        ) from None
    except RecursionError:
        raise InputError(f"{path}: is nested too deeply to be a dataset file") from None
    except ValidationError as error:
        raise InputError(f"{path}: " + "\n".join(map(_explain, error.errors()[:5]))) from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _explain(error: Any) -> str:
    key = ".".join(str(p + 1 if isinstance(p, int) else p) for p in error["loc"] if p != "all")
    fault = _FIXES.get(error["type"], error["msg"].removeprefix("Value error, "))
    return f"{key}: {fault}" if key else fault
