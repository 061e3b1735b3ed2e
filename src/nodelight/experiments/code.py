"""A digest of the code that a run uses, so that a study runs it again after that code has changed.

It covers nodelight's source, and the user's own files that the run's classes are in or import. It also covers those
classes as they are loaded, since a class from a notebook has no file, and a file may be edited after its import.
"""

import ast
import functools
import hashlib
import importlib.util
import re
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from importlib.machinery import PathFinder
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from nodelight.class_names import import_class
from nodelight.errors import InputError
from nodelight.experiments.study import Cell, find_class
from nodelight.store.keys import SOURCE, file_digest

INSTALLED = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
DOTTED_NAME = re.compile(r"[A-Za-z_]\w*(\.\w+)+")


def with_code(cells: list[Cell]) -> list[Cell]:
    """Return the cells, each with a digest of its code as it is now."""
    digest = functools.cache(code_digest)
    return [replace(cell, code=digest(*_classes(cell))) for cell in cells]


def code_digest(*classes: Any) -> str:
    """Return a digest of nodelight's source, and of the user's code that these classes or functions use."""
    seen: set[Any] = set()
    loaded = [text for item in classes for text in _loaded_code(item, seen)]
    files: set[Path] = set()
    for item in seen:
        _add_files(_module_name(item), files)
    return hashlib.sha256(repr([SOURCE, loaded, sorted(map(file_digest, files))]).encode()).hexdigest()


def _classes(cell: Cell) -> list[Any]:
    """The method, the datamodule, and whatever a setting names: a network, a PyG data set or a callback."""
    settings = [cell.section("model"), cell.section("trainer"), cell.flags.get("data.dataset")]
    return [find_class("model", cell.flags["model"]), find_class("data", cell.flags["data"]), *_named_in(settings)]


def _named_in(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _named_in(item)
    elif isinstance(value, str) and DOTTED_NAME.fullmatch(value):
        with suppress(InputError):  # It may be a file's name.
            yield from _named_in(import_class(value))
    elif isinstance(value, type | FunctionType):
        yield value
    elif not isinstance(value, str | int | float | None):
        yield type(value)


def _loaded_code(item: Any, seen: set[Any]) -> Iterator[str]:
    """Yield the bytecode and constants of a user's class or function, and of all that it refers to."""
    if isinstance(item, str | bytes | int | float | None):
        yield repr(item)
    elif isinstance(item, CodeType):
        yield repr((item.co_code, item.co_names))
        yield from _loaded_code(item.co_consts, seen)
    elif isinstance(item, tuple):
        for part in item:
            yield from _loaded_code(part, seen)
    elif isinstance(item, property | staticmethod | classmethod):
        yield from _loaded_code(item.fget if isinstance(item, property) else item.__func__, seen)
    elif isinstance(item, type | FunctionType | ModuleType) and item not in seen:
        yield from _loaded_code(getattr(item, "__wrapped__", ()), seen)
        if _is_users(_module_name(item)):
            seen.add(item)
            yield from _loaded_code(_references(item), seen)


def _references(item: type | FunctionType | ModuleType) -> tuple[Any, ...]:
    if isinstance(item, type):
        return *item.__bases__, *(
            part for name, part in vars(item).items() if name not in ("__doc__", "__firstlineno__")
        )
    if isinstance(item, ModuleType):
        return ()
    used = (item.__globals__[name] for name in _names(item.__code__) if name in item.__globals__)
    return item.__code__, item.__defaults__, *(item.__kwdefaults__ or {}).values(), *used


def _names(code: CodeType) -> list[str]:
    return [
        *code.co_names,
        *(name for inner in code.co_consts if isinstance(inner, CodeType) for name in _names(inner)),
    ]


def _module_name(item: Any) -> str:
    return item.__name__ if isinstance(item, ModuleType) else item.__module__ or ""


def _is_users(module: str) -> bool:
    """Whether a module is neither nodelight, nor Python's own, nor in site-packages."""
    package = module.partition(".")[0]
    if package in ("", "nodelight", *sys.stdlib_module_names):
        return False
    spec = None if package == "__main__" else _find(package)
    return spec is None or not (spec.origin or "").startswith(INSTALLED)


def _find(package: str) -> Any:
    with suppress(ValueError):  # It is loaded, but not from a file.
        return importlib.util.find_spec(package)
    return None


def _add_files(module: str, files: set[Path]) -> None:
    """Add a user's module, the packages above it, and all that they import. Nothing is imported to find them."""
    package, *below = module.split(".")
    spec = _find(package) if package != "__main__" and _is_users(package) else None
    while spec is not None:
        if (spec.origin or "").endswith(".py") and (path := Path(spec.origin)) not in files:
            files.add(path)
            for name in _imports(path, spec.parent):
                _add_files(name, files)
        folders = spec.submodule_search_locations
        spec = PathFinder.find_spec(f"{spec.name}.{below.pop(0)}", list(folders)) if below and folders else None


def _imports(path: Path, package: str) -> Iterator[str]:
    with suppress(SyntaxError, ImportError):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                parent = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{parent}.{alias.name}" for alias in node.names)
