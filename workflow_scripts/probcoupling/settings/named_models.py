"""Models that are named by a hub id or a folder, with no entry in the registry."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from probcoupling.errors import require


def register_named_models(settings: Mapping[str, Any], *, only_these: bool) -> dict[str, Any]:
    """Merged settings in which every model has a whole registry entry and goes by its name there.

    With `only_these`, the experiments that list models of their own get the study's instead.
    """
    if not isinstance(settings["registry"], Mapping):
        return dict(settings)  # validation explains it
    registry, tokenizer = dict(settings["registry"]), settings.get("tokenizer")
    unregistered = []

    def registered(name: Any) -> Any:
        if not isinstance(name, str):
            return name
        if name not in registry and ("/" in name or Path(name).expanduser().is_dir()):
            unregistered.append(name)
            name = _add(registry, {"id": name} | ({"tokenizer": tokenizer} if tokenizer else {}))
        if isinstance(entry := registry.get(name), Mapping):
            registry[name] = _completed(entry)
        return name

    def renamed(part: Any, top: bool = False) -> Any:
        if isinstance(part, list):
            return [renamed(each) for each in part]
        if not isinstance(part, Mapping):
            return part
        found = {
            key: value if top and key != "experiments" else renamed(value)
            for key, value in part.items()
        }
        if names := settings["models"] if only_these and part.get("models") else part.get("models"):
            found["models"] = [
                registered(n) for n in (names if isinstance(names, list) else [names])
            ]
        return found

    complete = renamed(settings, top=True)
    require(
        unregistered or not tokenizer,
        "`tokenizer` is for models that are named by a hub id or a folder. For one in the "
        "registry, put it in the model's entry.",
    )
    return complete | {"registry": registry}


def _add(registry: dict[str, Any], entry: dict[str, str]) -> str:
    """The name of the entry: the end of its id, or as much more as tells it from the others."""
    for name, known in registry.items():
        if (
            isinstance(known, Mapping)
            and {k: v for k, v in known.items() if k not in ("size", "chat", "adapter")} == entry
        ):
            return name
    path = Path(entry["id"]).expanduser()
    parts = (path.resolve() if path.is_dir() else path).parts
    ends = ["-".join(parts[-count:]) for count in range(1, len(parts) + 1)]
    names = (re.sub(r"[^a-z0-9._]+", "-", end.lower())[-80:].strip("-._") for end in ends)
    name = next((name for name in names if name and name not in registry), "")
    require(name, f"`models`: {entry['id']} needs a name of its own. Add it under `registry:`.")
    registry[name] = entry
    return name


def _completed(entry: Mapping[str, Any]) -> dict[str, Any]:
    """What an entry leaves out of `size` and `chat` comes from the model."""
    if not entry.get("id") or entry.keys() >= {"size", "chat"}:
        return dict(entry)
    from probcoupling.models.describing import describe

    found = describe(str(entry["id"]), str(entry.get("revision", "main")), entry.get("tokenizer"))
    return found | dict(entry)
