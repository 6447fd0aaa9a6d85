"""Settings in layers: defaults, the study file, `config.yaml`, then the command line."""

import dataclasses
import difflib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints

from pydantic import BaseModel, ValidationError

from probcoupling.errors import InputError, require
from probcoupling.settings.study import Settings, Site
from probcoupling.settings.yaml_file import read_mapping
from probcoupling.shipped import workflow_root

STUDIES = workflow_root() / "resources" / "studies"
REGISTRY = workflow_root() / "resources" / "models.yaml"


def suggest(word: str, known: Iterable[str]) -> str:
    names = sorted(known)
    close = difflib.get_close_matches(word.lower(), names, n=1)
    return f"Did you mean '{close[0]}'?" if close else f"Choose from: {', '.join(names)}."


def load_settings(command_line: Mapping[str, Any], config: Path = Path("config.yaml")) -> Settings:
    site = read_mapping(config) if config.exists() else {}
    overrides = site.pop("overrides", None) or {}
    require(isinstance(overrides, dict), f"{config}: `overrides` must map study names to settings.")
    for key in site.keys() - Site.model_fields.keys():
        require(
            key not in Settings.model_fields,
            f"{config}: `{key}` belongs to one study. Put it under `overrides:` and the "
            "study's name.",
        )
        known = [*Settings.model_fields, "overrides"]
        raise InputError(f"{config}: unknown key `{key}`. {suggest(str(key), known)}")

    study = study_file(str(command_line.get("study") or site.get("study") or Site().study))
    _check_overrides(config, overrides, study)
    layers = {
        str(REGISTRY): {"registry": read_mapping(REGISTRY)},
        str(study): read_mapping(study),
        str(config): site,
        f"{config}, overrides.{study.stem}": overrides.get(study.stem) or {},
        "the command line": dict(command_line),
    }
    merged: dict[str, Any] = {}
    for layer in layers.values():
        merged = _merge(merged, layer)
    try:
        return Settings.model_validate({**merged, "study": study.stem})
    except ValidationError as error:
        raise InputError("\n".join(_explain(e, layers) for e in error.errors())) from None


def _built_in() -> list[str]:
    return [path.stem for path in STUDIES.glob("*.yaml")]


def study_file(study: str) -> Path:
    if study in _built_in():
        return STUDIES / f"{study}.yaml"
    path = Path(study).expanduser()
    require(
        path.is_file(),
        f"study: '{study}' is neither a built-in study nor a file. {suggest(study, _built_in())}",
    )
    require(
        path.stem not in _built_in() or path.parent.resolve() == STUDIES,
        f"study: {path} would share its results folder with the built-in '{path.stem}'. Rename it.",
    )
    return path


def _check_overrides(config: Path, overrides: Mapping[str, Any], study: Path) -> None:
    """A misspelt study or key would otherwise do nothing, silently."""
    own = [path.stem for path in Path().glob("*.y*ml")] + [p.name for p in Path().glob("results/*")]
    known = {*_built_in(), *own, study.stem}
    for name, values in overrides.items():
        where = f"{config}, overrides.{name}"
        require(name in known, f"{where}: unknown study '{name}'. {suggest(name, known)}")
        require(isinstance(values or {}, dict), f"{where}: expected `key: value` lines.")
        for key in (values or {}).keys() - Settings.model_fields.keys():
            raise InputError(f"{where}: unknown key `{key}`. {suggest(key, Settings.model_fields)}")


def _merge(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """Sections merge key by key; lists and values replace. An empty section changes nothing."""
    merged = dict(base)
    for key, value in over.items():
        if isinstance(value, Mapping) and isinstance(base.get(key), Mapping):
            merged[key] = _merge(base[key], value)
        elif value is not None or not _is_section(key):
            merged[key] = value
    return merged


def _is_section(key: str) -> bool:
    field = Settings.model_fields.get(key)
    return field is not None and (key == "registry" or bool(_fields(field.annotation)))


def _fields(kind: Any) -> dict[str, Any]:
    """The fields of a section, or of the section inside a list or an optional."""
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        return {name: field.annotation for name, field in kind.model_fields.items()}
    if dataclasses.is_dataclass(kind):
        return get_type_hints(kind)
    return next(filter(None, map(_fields, get_args(kind))), {})


def _explain(error: Mapping[str, Any], layers: dict[str, Any]) -> str:
    path = [part for part in error["loc"] if isinstance(part, str)]
    where = max(reversed(layers), key=lambda name: _depth(layers[name], path))
    key = ".".join(map(str, error["loc"]))
    if error["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        kind: Any = Settings
        for part in path[:-1]:
            kind = get_args(kind)[1] if get_origin(kind) is dict else _fields(kind)[part]
        return f"{where}: unknown key `{key}`. {suggest(path[-1], _fields(kind))}"
    if error["type"] == "value_error":
        return f"{where}: `{key}`: {error['ctx']['error']}"
    return f"{where}: `{key}` cannot be {error['input']!r}. {error['msg']}."


def _depth(layer: Any, path: list[str]) -> int:
    """How much of `path` a layer sets."""
    sets = isinstance(layer, Mapping) and path and path[0] in layer
    return 1 + _depth(layer[path[0]], path[1:]) if sets else 0
