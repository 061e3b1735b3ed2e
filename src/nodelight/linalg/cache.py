"""Lets the runs of one study share costly preprocessing. Outside ``sharing`` nothing is remembered."""

import dataclasses
import functools
import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeVar

from torch import Tensor

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")
MAX_REMEMBERED = 8

_memory: ContextVar[dict[Any, Any] | None] = ContextVar("memory", default=None)


@contextmanager
def sharing(memory: dict[Any, Any]) -> Iterator[None]:
    token = _memory.set(memory)
    try:
        yield
    finally:
        _memory.reset(token)


def shared(function: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
    """Key a pure function by the *contents* of its arguments, so that another split can never get its result."""

    @functools.wraps(function)
    def remembering(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Value:
        if (memory := _memory.get()) is None:
            return function(*args, **kwargs)
        key = function.__qualname__, _contents(args), _contents(sorted(kwargs.items()))
        memory[key] = memory.pop(key) if key in memory else function(*args, **kwargs)
        if len(memory) > MAX_REMEMBERED:
            del memory[next(iter(memory))]
        return memory[key]

    return remembering


def _contents(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.shape, value.dtype, value.device, hashlib.sha256(value.cpu().numpy().tobytes()).digest()
    if dataclasses.is_dataclass(value):
        return _contents([getattr(value, field.name) for field in dataclasses.fields(value) if field.init])
    return tuple(map(_contents, value)) if isinstance(value, list | tuple) else value
