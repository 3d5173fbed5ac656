"""Tell one objective from another across processes, so that only the same one is resumed.

A pickle will not do: it names a function without its code, and holds line numbers and addresses.
"""

import functools
import hashlib
import inspect
import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import joblib
import numpy as np

_DEPTH = 12
_ORIGINALS: dict[str, str] = {}


def fingerprint(value: object) -> str:
    """Return 8 hex digits that follow ``value``'s code and the data that the code refers to."""
    digest = hashlib.sha256()
    for part in _parts(value, {}, _DEPTH):
        digest.update(part.encode(errors="replace") + b"\0")
    return digest.hexdigest()[:8]


@contextmanager
def identity(value: object) -> Iterator[str]:
    """Yield a fingerprint that survives what ``value`` does to itself inside the block.

    An objective that counts its calls or fills a cache is still the same objective afterwards.
    """
    before = fingerprint(value)
    original = _ORIGINALS.get(before, before)
    try:
        yield original
    finally:
        _ORIGINALS[fingerprint(value)] = original


def _parts(value: Any, seen: dict[int, Any], depth: int) -> Iterator[str]:
    if depth == 0 or id(value) in seen:
        return
    contents = _contents(value)
    if isinstance(contents, str):
        yield contents
        return
    seen[id(value)] = value
    yield type(value).__name__
    for item in contents:
        yield from _parts(item, seen, depth - 1)


def _contents(value: Any) -> str | list[Any]:
    """Return a value's text, or the values that it is made of."""
    match value:
        case ModuleType() | logging.Logger():
            return getattr(value, "__name__", "logger")
        case type():
            return value.__qualname__
        case FunctionType():
            return _function_contents(value)
        case CodeType():
            return [value.co_code, value.co_names, *value.co_consts]
        case MethodType():
            return [value.__func__, value.__self__]
        case functools.partial():
            return [value.func, value.args, value.keywords]
        case Mapping():
            return [part for item in value.items() for part in item]
        case list() | tuple():
            return list(value)
        case set() | frozenset():
            return sorted(map(repr, value))
    if hasattr(value, "__array__"):
        with suppress(TypeError, ValueError):  # NumPy has no bfloat16 or sparse arrays.
            return _array_hash(value)
    if getattr(value, "__dict__", None):
        return [inspect.getattr_static(value, "__call__", None), vars(value)]
    return re.sub(r"0x[0-9a-fA-F]{6,}", "", repr(value))


def _array_hash(value: Any) -> str:
    # np.asarray refuses a tensor that has a gradient or lies on a GPU.
    return joblib.hash(np.asarray(value.detach().cpu() if hasattr(value, "detach") else value))


def _function_contents(function: FunctionType) -> list[Any]:
    """Return its code, defaults, closure and the globals it names; other modules' code by name."""
    named = [function.__globals__.get(name) for name in _names(function.__code__)]
    return [
        function.__code__,
        function.__defaults__,
        function.__kwdefaults__,
        *(cell.cell_contents for cell in function.__closure__ or () if cell != CellType()),
        *(
            value.__qualname__
            if isinstance(value, FunctionType) and value.__module__ != function.__module__
            else value
            for value in named
        ),
    ]


def _names(code: CodeType) -> list[str]:
    inner = [name for const in code.co_consts if inspect.iscode(const) for name in _names(const)]
    return [*code.co_names, *inner]
