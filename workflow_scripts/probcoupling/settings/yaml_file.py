"""Users' YAML files as plain data, in which every value stays as it was typed."""

import re
from pathlib import Path
from typing import Any

import yaml

from probcoupling.errors import InputError, require

MAX_BYTES = 1_000_000
MAX_VALUES = 100_000


class _TextLoader(yaml.SafeLoader):
    """Guesses no types, as the reader knows them: `007` and `no` stay text."""

    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012

    def compose_document(self) -> Any:
        root = super().compose_document()
        pending, count = [root], 0
        while pending:  # counts through aliases, which can nest without end
            node, count = pending.pop(), count + 1
            if count > MAX_VALUES:
                raise yaml.YAMLError(f"it holds over {MAX_VALUES:,} values")
            if isinstance(node, yaml.SequenceNode):
                pending += node.value
            elif isinstance(node, yaml.MappingNode):
                _check_keys(node)
                pending += [value for _, value in node.value]
        return root


_TextLoader.add_implicit_resolver("tag:yaml.org,2002:merge", re.compile("^<<$"), ["<"])


class _NullLoader(_TextLoader):
    """The same, but `null` and `~` are None. A value that is left empty is empty text."""


_NullLoader.add_implicit_resolver("tag:yaml.org,2002:null", re.compile("^(~|null)$"), ["~", "n"])


def _check_keys(mapping: yaml.MappingNode) -> None:
    seen = set()
    for key, _ in mapping.value:
        line = key.start_mark.line + 1
        if not isinstance(key, yaml.ScalarNode):
            raise yaml.YAMLError(f"the key on line {line} is a list or a block, not a name")
        if key.value in seen:
            raise yaml.YAMLError(f"`{key.value}` is set again on line {line}")
        seen.add(key.value)


def read_mapping(path: Path, *, nulls: bool = True) -> dict[str, Any]:
    """The file's `key: value` pairs. An empty file has none. Without `nulls`, `null` is text."""
    require(path.is_file(), f"{path}: there is no such file.")
    require(path.stat().st_size <= MAX_BYTES, f"{path} is over the limit of {MAX_BYTES:,} bytes.")
    try:
        with path.open("rb") as file:
            data = yaml.load(file, _NullLoader if nulls else _TextLoader)
    except yaml.reader.ReaderError as error:
        raise InputError(f"{path} is not UTF-8 text ({error.reason}). Save it as UTF-8.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(
            f"{path} is not valid YAML: {error}\n"
            "Indent with spaces, and put text in quotes if it has braces or a colon."
        ) from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply.") from None
    require(isinstance(data or {}, dict), f"{path} must hold `key: value` lines.")
    return data or {}
