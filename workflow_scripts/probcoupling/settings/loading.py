"""Settings in layers: defaults, `config.yaml`, the study file, its overrides, the command line."""

from collections.abc import Mapping
from pathlib import Path
from types import NoneType
from typing import Any, get_args, get_origin

from probcoupling.errors import InputError, require
from probcoupling.experiments.registry import Experiments
from probcoupling.experiments.selection import select_experiments
from probcoupling.settings.base import expand_home
from probcoupling.settings.explain import checked, fields_of, kind_under, suggest
from probcoupling.settings.named_models import register_named_models
from probcoupling.settings.study import Settings, Site
from probcoupling.settings.sweeps import flattened
from probcoupling.settings.yaml_file import read_mapping
from probcoupling.shipped import workflow_root

STUDIES = workflow_root() / "resources" / "studies"
REGISTRY = workflow_root() / "resources" / "models.yaml"
REFUSED = {
    "as_written": "is not a setting.",
    "study_file": "is not a setting. Name the file with `study`.",
    "keep_runs": "is gone: remove it. Stored runs are now kept across a change of code whenever "
    "their numbers stay the same (see docs/caching.md).",
}


def load_settings(command_line: Mapping[str, Any], config: Path = Path("config.yaml")) -> Settings:
    site, overrides = _read_config(config)
    study = study_file(str(command_line.get("study") or site.get("study") or Site().study))
    _check_overrides(config, overrides, study)
    of_study = {
        str(study): read_mapping(study),
        f"{config}, overrides.{study.stem}": overrides.get(study.stem) or {},
    }
    require(of_study[str(study)], f"{study} is empty. Start from examples/small.yaml.")
    for where, layer in of_study.items():
        require(
            layer.get("study", study.stem) == study.stem,
            f"{where}: a study is named after its file, so `study` does nothing here. Remove it.",
        )
    written = {
        str(REGISTRY): {"registry": read_mapping(REGISTRY)},
        str(config): site,
        **of_study,
        "the command line": command_line,
    }
    layers = {where: _tidy(where, layer) for where, layer in written.items()}
    merged: dict[str, Any] = {}
    for layer in layers.values():
        merged = _merge(_without_settled(merged, layer), layer)

    def origin(keys: list[str]) -> str:
        return max(reversed(layers), key=lambda where: _depth(layers[where], keys))

    own = study.stem not in _built_in()
    merged |= {"study": study.stem, "study_file": str(study) if own else ""}
    merged = register_named_models(merged, only_these="models" in command_line)
    settings = checked(Settings, merged, origin)
    if not own:
        del layers[str(study)]
    return select_experiments(settings, list(layers.values()))


def study_file(study: str) -> Path:
    if study in _built_in():
        return STUDIES / f"{study}.yaml"
    path = Path(expand_home(study))
    require(
        path.is_file(),
        f"study: '{study}' is neither a built-in study nor a file. {suggest(study, _built_in())}",
    )
    require(
        path.stem not in _built_in() or path.parent.resolve() == STUDIES,
        f"study: {path} would share its results folder with the built-in '{path.stem}'. Rename it.",
    )
    return path


def _built_in() -> list[str]:
    return [path.stem for path in STUDIES.glob("*.yaml")]


def _read_config(config: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The site's settings, and the overrides by study."""
    site = read_mapping(config) if config.exists() else {}
    overrides = site.pop("overrides", None) or {}
    require(isinstance(overrides, dict), f"{config}: `overrides` must map study names to settings.")
    for key in site.keys() - Site.model_fields.keys() - REFUSED.keys():
        require(
            key not in Settings.model_fields,
            f"{config}: `{key}` belongs to one study. Put it under `overrides:` and the "
            "study's name.",
        )
        known = [*Settings.model_fields, "overrides"]
        raise InputError(f"{config}: unknown key `{key}`. {suggest(key, known)}")
    return site, overrides


def _check_overrides(config: Path, overrides: Mapping[str, Any], study: Path) -> None:
    """A misspelt study or key would otherwise do nothing, silently."""
    own = [path.stem for path in Path().glob("*.y*ml")] + [p.name for p in Path().glob("results/*")]
    known = {*_built_in(), *own, study.stem}
    for name, values in overrides.items():
        where = f"{config}, overrides.{name}"
        require(name in known, f"{where}: unknown study '{name}'. {suggest(name, known)}")
        require(isinstance(values or {}, dict), f"{where}: expected `key: value` lines.")
        for key in (values or {}).keys() - Settings.model_fields.keys() - REFUSED.keys():
            raise InputError(f"{where}: unknown key `{key}`. {suggest(key, Settings.model_fields)}")


def _tidy(where: str, layer: Mapping[str, Any]) -> dict[str, Any]:
    """One layer, in which an empty `scratch` is off like any other empty experiment."""
    for key in layer.keys() & REFUSED.keys():
        raise InputError(f"{where}: `{key}` {REFUSED[key]}")
    tidy = _without_blanks(layer, Settings)
    if "scratch" in layer:
        tidy.setdefault("scratch", None)
    if "experiments" in layer and tidy.setdefault("experiments", {}) == []:
        tidy["experiments"] = {name: [] for name in Experiments.model_fields}
    return tidy


def _without_blanks(value: Any, kind: Any) -> Any:
    """An empty section or optional key is dropped, so it changes nothing. Other blanks are None.

    An optional key that is set to `null` stays, and so undoes an earlier layer's value.
    """
    if isinstance(value, list):
        return [_without_blanks(entry, kind) for entry in value]
    if not isinstance(value, Mapping):
        return value
    kept = {}
    for key, inner in value.items():
        below = kind_under(kind, key)
        if inner not in ("", None):
            kept[key] = _without_blanks(inner, below)
        elif NoneType in get_args(below):
            kept |= {key: None} if inner is None else {}
        elif get_origin(below) is list or not (get_origin(below) is dict or fields_of(below)):
            kept[key] = None
    return kept


def _merge(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """Sections merge key by key. Lists and values replace."""
    merged = dict(base)
    for key, value in over.items():
        sections = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = _merge(base[key], value) if sections else value
    return merged


def _without_settled(base: dict[str, Any], layer: Mapping[str, Any]) -> dict[str, Any]:
    """A layer that sets a setting ends an earlier layer's sweep over it."""
    vary = flattened(base.get("vary"))
    if not isinstance(vary, Mapping):
        return base
    keys = {name: str(name).split(".") for name in vary}
    settled = {name for name in vary if _depth(layer, keys[name]) == len(keys[name])}
    return base | {"vary": {n: v for n, v in vary.items() if n not in settled}} if settled else base


def _depth(layer: Any, keys: list[str]) -> int:
    """How many of the nested `keys` a layer sets."""
    sets = isinstance(layer, Mapping) and keys and keys[0] in layer
    return 1 + _depth(layer[keys[0]], keys[1:]) if sets else 0
