"""Settings files as plain data."""

import re
from pathlib import Path
from typing import Any, ClassVar

import yaml

from probcoupling.errors import InputError, require

MAX_BYTES = 1_000_000
MAX_VALUES = 100_000


class _Loader(yaml.SafeLoader):
    """Leaves every value as typed, as the settings know its type: `007` and `no` stay text."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}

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
                _refuse_repeated_keys(node)
                pending += [value for _, value in node.value]
        return root


_Loader.add_implicit_resolver("tag:yaml.org,2002:null", re.compile("^(~|null|)$"), ["~", "n", ""])
_Loader.add_implicit_resolver("tag:yaml.org,2002:merge", re.compile("^<<$"), ["<"])


def _refuse_repeated_keys(mapping: yaml.MappingNode) -> None:
    seen = set()
    for key, _ in mapping.value:
        if str(key.value) in seen:
            raise yaml.YAMLError(f"`{key.value}` is set again on line {key.start_mark.line + 1}")
        seen.add(str(key.value))


def read_mapping(path: Path) -> dict[str, Any]:
    """The file's `key: value` pairs. An empty file has none."""
    require(path.stat().st_size <= MAX_BYTES, f"{path} is over the limit of {MAX_BYTES:,} bytes.")
    try:
        with path.open("rb") as file:
            data = yaml.load(file, _Loader)
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from None
    require(isinstance(data or {}, dict), f"{path} must hold `key: value` lines.")
    return data or {}
