"""The keys of entries: digests of settings, of files and of the code."""

import hashlib
import json
import platform
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
import xxhash

LIBRARIES = ("networkx", "numba", "numpy", "openpyxl", "pandas", "pyarrow", "scikit-learn", "scipy", "torch")
"""Those whose release may change what is read or computed."""


def key_of(*parts: Any) -> str:
    """Return a digest of these plain values, tensors, arrays and dataclasses, and of the code that is running."""
    return xxhash.xxh3_128_hexdigest(json.dumps([SOURCE, _versions(), parts], default=_contents).encode())


def file_digest(path: Path) -> str:
    """Return a digest of every byte of a file. Its size and its date can stay the same through an edit."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def is_ours(kind: type) -> bool:
    """Return whether a class is nodelight's own. A user's class may change without changing any key."""
    return kind.__module__.startswith("nodelight.")


def _contents(value: object) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, torch.Tensor):
        return str(value.dtype), value.shape, value.detach().cpu().contiguous().flatten().view(torch.uint8).numpy()
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return value.dtype.str, value.shape, xxhash.xxh3_128_hexdigest(value.ravel().view(np.uint8).data)
    if isinstance(value, slice):
        return value.start, value.stop, value.step
    if isinstance(value, Enum):
        return value.name
    if isinstance(value, set | frozenset):
        return sorted(value)
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value) if field.init}
    raise TypeError(f"A {type(value).__name__} cannot be part of a key.")


@cache
def _versions() -> list[str]:
    return [platform.python_version(), platform.machine(), *map(version, LIBRARIES)]


def source_digest(package: Path) -> str:
    """Return a digest of the Python files in a package."""
    return xxhash.xxh3_128_hexdigest("".join(map(file_digest, sorted(package.rglob("*.py")))).encode())


SOURCE = source_digest(Path(__file__).parents[1])
"""It is taken on import, so that it describes the code that was loaded even if that is edited during a fit."""
