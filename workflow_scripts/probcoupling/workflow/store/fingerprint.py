"""Hashes of what a step depends on, blind to comments, docstrings, layout and file times."""

import ast
import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import yaml

from probcoupling.errors import InputError
from probcoupling.hashing import digest
from probcoupling.shipped import resource

PACKAGE = Path(__file__).resolve().parents[2]
LIBRARIES = (
    *("numpy", "pandas", "pyarrow", "scipy", "torch"),
    *("accelerate", "jinja2", "peft", "safetensors", "tokenizers", "transformers"),
)
"""The libraries that can move a number."""


def content_digest(path: Path) -> str:
    """The hash of a file, or of the files in a folder. Comments in YAML and Python do not count."""
    if path.is_dir():
        files = (file for file in path.glob("[!.]*") if not file.name.endswith("~"))
        return digest({file.name: content_digest(file) for file in files})
    if path.suffix == ".py":
        with suppress(SyntaxError):  # reported when the file is run
            return digest(_flatten(ast.parse(path.read_bytes()))[0])
    with path.open("rb") as file:
        if path.suffix.lower() not in (".yaml", ".yml"):
            return hashlib.file_digest(file, "sha256").hexdigest()[:20]
        try:
            return digest([_event(event) for event in yaml.parse(file, yaml.CSafeLoader)])
        except yaml.YAMLError as error:
            raise InputError(f"{path} is not valid YAML: {error}") from None


def _event(event: yaml.Event) -> list[Any]:
    return [
        type(event).__name__,
        *(getattr(event, key, "") for key in ("value", "anchor", "style")),
    ]


def data_digest(path: Path) -> str:
    """The hash of the data in a parquet or JSON file, whichever library version wrote it."""
    if path.suffix == ".parquet":
        import pyarrow.parquet as pq

        with pq.ParquetFile(path) as file:
            return digest(file.read().to_pydict())
    return digest(json.loads(path.read_bytes())) if path.suffix == ".json" else content_digest(path)


def folder_stamp(folders: Iterable[Path]) -> str:
    """A quick sign that large files may have changed. Only their contents say that they have.

    Every write moves a file's `ctime`, which no program can set back.
    """
    files = sorted(path for folder in folders for path in folder.glob("[!.]*") if path.is_file())
    return digest([(path.name, path.stat().st_size, path.stat().st_ctime_ns) for path in files])


@cache
def library_versions() -> dict[str, str]:
    """The installed versions of `LIBRARIES`."""
    versions = {}
    for name in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


@dataclass(frozen=True)
class Module:
    digest: str
    imports: frozenset[str]
    resources: frozenset[str]


def module_file(module: str) -> Path | None:
    path = PACKAGE.joinpath(*module.split(".")[1:])
    return next((p for p in (path / "__init__.py", path.with_suffix(".py")) if p.is_file()), None)


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _flatten(tree: ast.AST) -> tuple[list[str], list[ast.AST]]:
    """A syntax tree as words, and its nodes.

    Empty fields are left out, as Python versions differ in them. Every command does this to the
    whole package, so it is one loop that builds no nested values.
    """
    words, nodes = [], []
    pending: list[Any] = [tree]
    while pending:
        item = pending.pop()
        if isinstance(item, ast.AST):
            nodes.append(item)
            words.append(type(item).__name__)
            for name in item._fields:
                value = getattr(item, name, None)
                if value is not None and value != []:
                    words.append(name)
                    pending.append(value)
        elif isinstance(item, list):
            children = [child for child in item if not _is_docstring(child)]
            words.append(f"[{len(children)}]")
            pending += children
        else:
            words.append(f"={item!r}")
    return words, nodes


@cache
def _tree(path: Path, source: bytes) -> ast.Module:
    return ast.parse(source, path)


def _parsed(path: Path) -> ast.Module:
    """A job checks its code several times, so a file is parsed again only if it has changed."""
    return _tree(path, path.read_bytes())


@cache
def _module(tree: ast.Module, path: Path) -> Module:
    return _describe(tree, path)


def _describe(tree: ast.Module, path: Path) -> Module:
    imports, resources = set(), set()
    words, nodes = _flatten(tree)
    for node in nodes:
        match node:
            case ast.Import(names=names):
                imports |= {alias.name for alias in names}
            case ast.ImportFrom(module=str(module), names=names):
                imports |= {module, *(f"{module}.{alias.name}" for alias in names)}
            case ast.Call(func=ast.Name(id="resource") | ast.Attribute(attr="resource")):
                match node.args:
                    case [ast.Constant(value=str(name))]:
                        resources.add(name)
                    case _:
                        raise InputError(
                            f"{path}, line {node.lineno}: resource() needs a string literal, or "
                            "edits to the resource would go unnoticed. Name its folder instead."
                        )
    ours = {name for name in imports if name.split(".")[0] == PACKAGE.name}
    packages = {name.rpartition(".")[0] for name in ours} - {""}
    return Module(digest(words), frozenset(ours | packages), frozenset(resources))


def _names_defined(node: ast.stmt) -> set[str]:
    match node:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return {name}
        case ast.Import(names=names) | ast.ImportFrom(names=names):
            return {(alias.asname or alias.name).split(".")[0] for alias in names}
    return set()


def step_file(step: str) -> Path:
    """The module in `steps/` that defines the function `step`."""
    return next(
        path
        for path in sorted((PACKAGE / "steps").glob("[!_]*.py"))
        if any(isinstance(n, ast.FunctionDef) and n.name == step for n in _parsed(path).body)
    )


def step_code(step: str) -> Module:
    """A step's function and what it uses of its module, without the steps beside it."""
    path = step_file(step)
    body, used = _parsed(path).body, {step}
    while True:
        kept = [node for node in body if _names_defined(node) & used or not _names_defined(node)]
        names = {name.id for node in kept for name in ast.walk(node) if isinstance(name, ast.Name)}
        if names <= used:
            return _describe(ast.Module(kept, []), path)
        used |= names


@cache
def step_fingerprint(step: str) -> str:
    """The hash of the package modules that a step imports, at any depth, and of their resources."""
    modules = {step: step_code(step)}
    pending = list(modules[step].imports)
    while pending:
        name = pending.pop()
        if name not in modules and (path := module_file(name)):
            modules[name] = _module(_parsed(path), path)
            pending += modules[name].imports
    resources = {name for module in modules.values() for name in module.resources}
    return digest(
        {
            "modules": {name: module.digest for name, module in modules.items()},
            "resources": {name: content_digest(resource(name)) for name in resources},
        }
    )


def forget() -> None:
    """Read the code and resources afresh from now on."""
    step_fingerprint.cache_clear()
