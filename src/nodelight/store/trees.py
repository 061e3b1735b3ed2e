"""Splitting a tree of objects into JSON and arrays, and joining it again. Nothing is pickled."""

import abc
import enum
import pkgutil
import typing
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import torch
from pandas.api.extensions import ExtensionArray
from pandas.api.types import pandas_dtype
from scipy.sparse import csr_array

from nodelight.store.keys import is_ours

Array: TypeAlias = np.ndarray | pa.Array | pa.ChunkedArray


class Unstorable(TypeError):
    """The tree holds an object that would not come back as it is."""


class Codec(NamedTuple):
    """How to split an object into simpler ones, and how to join those again."""

    split: Callable[[Any], Iterable[Any]]
    join: Callable[..., Any]


def flatten(tree: Any) -> tuple[list[Any], list[Array]]:
    """Return a description of the tree that JSON can hold, and the arrays that it refers to by position.

    The tree may hold plain values, NumPy and Arrow arrays, the types in ``CODECS``, and nodelight's own records, named
    tuples and enums. A record keeps its cached properties. An object that occurs twice is described once.
    """
    objects: list[Any] = []
    arrays: list[Array] = []
    return [_describe(tree, objects, arrays, {}), objects], arrays


def rebuild(description: list[Any], arrays: list[Array]) -> Any:
    """Return the tree that ``flatten`` described, without copying the arrays or running a record's constructor."""
    root, objects = description
    built = {index: arrays[items[0]] for index, (name, *items) in enumerate(objects) if name == "array"}
    return _build(root, objects, built)


def identity(value: Any) -> Any:
    """Return a key that is equal for one object, and for NumPy arrays that view the same memory in the same way."""
    if isinstance(value, np.ndarray):
        return value.ctypes.data, value.dtype, value.shape, value.strides
    return id(value)


def _describe(value: Any, objects: list[Any], arrays: list[Array], seen: dict[Any, Any]) -> Any:
    """A plain value describes itself. Any other is added to ``objects``, and described by ``[its position]``."""
    if value is None or type(value) in (bool, int, float, str):
        return value
    if (key := identity(value)) not in seen:
        seen[key] = (index := len(objects)), value  # Holding the value keeps its id from being reused.
        objects.append(["array", len(arrays)])
        if isinstance(value, Array) and not (isinstance(value, np.ndarray) and value.dtype.hasobject):
            arrays.append(value)
        else:
            name, items = _split(value)
            objects[index] = [name, *(_describe(item, objects, arrays, seen) for item in items)]
    return [seen[key][0]]


def _build(node: Any, objects: list[Any], built: dict[int, Any]) -> Any:
    if not isinstance(node, list):
        return node
    if (index := node[0]) not in built:
        name, *nodes = objects[index]
        items = (_build(item, objects, built) for item in nodes)
        if name in _JOINS:
            built[index] = _JOINS[name](*items)
        elif issubclass(kind := _own_class(name), enum.Enum):
            built[index] = kind(*items)
        elif issubclass(kind, tuple):
            built[index] = tuple.__new__(kind, items)
        else:
            built[index] = object.__new__(kind)  # It exists before its attributes, which may refer to it.
            for attribute, value in next(items).items():
                object.__setattr__(built[index], attribute, value)
    return built[index]


def _split(value: Any) -> tuple[str, Iterable[Any]]:
    kind = type(value)
    for base, codec in CODECS.items():
        if kind is base or (base in (np.generic, pd.Index, ExtensionArray) and isinstance(value, base)):
            return base.__name__, codec.split(value)
    if not _is_record(kind) or "<locals>" in kind.__qualname__:
        raise Unstorable(f"it holds a {kind.__name__}")
    name = f"{kind.__module__}:{kind.__qualname__}"
    if isinstance(value, enum.Enum | tuple):
        return name, [value.value] if isinstance(value, enum.Enum) else value
    state: Any = object.__getstate__(value)  # A pair if the class has slots.
    return name, [(state[0] or {}) | state[1] if isinstance(state, tuple) else dict(state or {})]


def _is_record(kind: type) -> bool:
    """Whether the class is ours, and its objects are no more than their attributes, items or enum value."""
    plain = all(is_ours(base) or base in (object, tuple, abc.ABC, typing.Generic) for base in kind.mro())
    return is_ours(kind) and (plain or issubclass(kind, enum.Enum))


def _own_class(name: str) -> Any:
    if not name.startswith("nodelight.") or not _is_record(kind := pkgutil.resolve_name(name)):
        raise ValueError(f"A stored tree cannot hold a {name}.")
    return kind


def _split_tensor(tensor: torch.Tensor) -> tuple[np.ndarray, str]:
    if tensor.layout != torch.strided:
        raise Unstorable("it holds a sparse tensor")
    bits = tensor.view(torch.int16) if tensor.dtype == torch.bfloat16 else tensor  # NumPy has no bfloat16.
    return bits.numpy(force=True), str(tensor.dtype).removeprefix("torch.")


def _split_cells(cells: ExtensionArray) -> tuple[Array, str]:
    if not hasattr(cells.dtype, "__from_arrow__") or pandas_dtype(str(cells.dtype)) != cells.dtype:
        raise Unstorable(f"it holds a column of {cells.dtype}")
    return pa.array(cells), str(cells.dtype)


def _cells(column: pd.Series | pd.Index) -> Any:
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def _join_frame(index: pd.Index, names: list[Any], attrs: dict[Any, Any], *columns: Any) -> pd.DataFrame:
    frame = pd.DataFrame(dict(enumerate(columns)), index, copy=False).set_axis(names, axis=1)
    frame.attrs = attrs
    return frame


CODECS: dict[type, Codec] = {
    list: Codec(iter, lambda *items: list(items)),
    tuple: Codec(iter, lambda *items: items),
    set: Codec(iter, lambda *items: set(items)),
    frozenset: Codec(iter, lambda *items: frozenset(items)),
    dict: Codec(lambda items: (list(items), list(items.values())), lambda keys, values: dict(zip(keys, values))),
    slice: Codec(lambda span: (span.start, span.stop, span.step), slice),
    np.generic: Codec(lambda number: [np.array(number)], lambda array: array[()]),
    torch.Tensor: Codec(_split_tensor, lambda bits, dtype: torch.from_numpy(bits).view(getattr(torch, dtype))),
    csr_array: Codec(lambda csr: ((csr.data, csr.indices, csr.indptr), csr.shape), csr_array),
    pd.Timestamp: Codec(lambda time: [pd.Index([time])], lambda times: times[0]),
    pd.Categorical: Codec(lambda cells: (cells.codes, cells.categories, cells.ordered), pd.Categorical.from_codes),
    ExtensionArray: Codec(_split_cells, lambda cells, dtype: pandas_dtype(dtype).__from_arrow__(cells)),
    pd.RangeIndex: Codec(
        lambda index: (index.name, index.start, index.stop, index.step),
        lambda name, *bounds: pd.RangeIndex(*bounds, name=name),
    ),
    pd.Index: Codec(
        lambda index: (_cells(index), index.name), lambda cells, name: pd.Index(cells, name=name, copy=False)
    ),
    pd.Series: Codec(
        lambda series: (_cells(series), series.index, series.name),
        lambda cells, index, name: pd.Series(cells, index, name=name, copy=False),
    ),
    pd.DataFrame: Codec(
        lambda frame: (frame.index, list(frame), dict(frame.attrs), *(_cells(cells) for _, cells in frame.items())),
        _join_frame,
    ),
}
"""The types of other libraries that can be stored. Tensors come back on the CPU, without gradients."""
_JOINS = {kind.__name__: codec.join for kind, codec in CODECS.items()}
