"""Write settings and calls down, to check a resume by and to show how to repeat a comparison.

Optuna's samplers and pruners do not tell their arguments, but keep them as attributes.
"""

import inspect
import sys
import warnings
import zlib
from collections import deque
from collections.abc import Mapping
from functools import partial
from math import isfinite
from typing import Any

from ...samplers import SwarmSampler
from ...signatures import signature

_DEPTH = 3  # of objects within objects, as TPE keeps the settings of its Parzen estimator
_BLANK = "..."


def settings(thing: Any, *, arguments_only: bool = False) -> dict[str, Any]:
    """Return the name of an object's class, and the plain values inside it, as JSON.

    Numbers stay; the rest may be long or secret, and becomes a checksum. ``arguments_only``
    leaves out what the constructor does not name, which may be mere state.
    """
    plain = {name: value for name, value in _contents(thing).items() if _is_plain(value)}
    values = {"class": getattr(thing, "__name__", type(thing).__name__)} | _arguments(thing)
    return {
        name: _checksum(v) for name, v in (values if arguments_only else plain | values).items()
    }


def call_source(arguments: dict[str, Any]) -> str:
    """Return a script that calls `compare` on ``objective`` with these keyword arguments."""
    modules = {"optuna_swarm"}
    lines = "".join(f"    {name}={_source(v, modules)},\n" for name, v in arguments.items())
    imports = "".join(f"import {module}\n" for module in sorted(modules))
    advice = f"# Fill in each {_BLANK} as you had it.\n" if _BLANK in lines else ""
    return f"{imports}\n{advice}optuna_swarm.compare(\n    objective,\n{lines})"


def _checksum(value: Any) -> Any:
    if isinstance(value, int | float | None):
        return value
    return zlib.crc32(ascii(getattr(value, "__name__", value)).encode())


def _source(value: Any, modules: set[str]) -> str:
    """Return an expression for ``value``, and add the modules that it names to ``modules``."""
    if _is_plain(value):
        return _BLANK if "://" in repr(value) else repr(value)  # An address may hold a password.
    if isinstance(value, Mapping):
        items = "".join(f"        {k!r}: {_source(v, modules)},\n" for k, v in value.items())
        return f"{{\n{items}    }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(_source(item, modules) for item in value)}]"
    if isinstance(value, partial):
        return _call(partial, [value.func, *value.args], value.keywords, modules)
    if inspect.ismethod(value):
        return f"{_source(value.__self__, modules)}.{value.__name__}"
    if inspect.isclass(value) or inspect.isroutine(value):
        return _public_name(value, modules)
    if (arguments := _rebuilding_arguments(value)) is None:
        return f"{_public_name(type(value), modules)}({_BLANK})"
    return _call(_constructor(value), [], arguments, modules)


def _call(function: Any, args: list[Any], keywords: dict[str, Any], modules: set[str]) -> str:
    listed = [_source(value, modules) for value in args]
    listed += [f"{name}={_source(value, modules)}" for name, value in keywords.items()]
    return f"{_source(function, modules)}({', '.join(listed)})"


def _public_name(thing: Any, modules: set[str]) -> str:
    """Name a class or function through the outermost package that offers it."""
    name, path = thing.__name__, str(thing.__module__).split(".")
    if path[0] not in ("builtins", "__main__"):
        for module in (".".join(path[: depth + 1]) for depth in range(len(path))):
            if getattr(sys.modules.get(module), name, None) is thing:
                modules.add(path[0] if path[0] == "optuna" else module)
                return f"{module}.{name}"
    return name if name.isidentifier() else _BLANK


def _rebuilding_arguments(thing: Any) -> dict[str, Any] | None:
    """Return the fewest arguments that make ``thing`` again; None if no plain ones do."""
    # Other people's constructors may open files or connections, so they are not tried.
    if type(thing).__module__.split(".")[0] not in ("optuna", "optuna_swarm"):
        return None
    names = signature(_constructor(thing)).parameters.keys() - {"seed"}
    arguments = {name: value for name, value in _arguments(thing).items() if name in names}
    if not _rebuilds(thing, arguments):
        return None
    for name in list(arguments):
        fewer = {key: value for key, value in arguments.items() if key != name}
        arguments = fewer if _rebuilds(thing, fewer) else arguments
    return arguments


def _rebuilds(thing: Any, arguments: dict[str, Any]) -> bool:
    make = _constructor(thing)
    seed = {"seed": 0} if "seed" in signature(make).parameters else {}
    with warnings.catch_warnings(action="ignore"):
        try:
            return _contents(make(**seed, **arguments)) == _contents(thing)
        except TypeError, ValueError:
            return False


def _constructor(thing: Any) -> Any:
    is_published = isinstance(thing, SwarmSampler) and _contents(thing)["from_paper"]
    return type(thing).from_paper if is_published else type(thing)


def _arguments(thing: Any) -> dict[str, Any]:
    """Return those of the constructor's arguments that are kept as plain values or functions."""
    names = signature(type(thing).__init__).parameters
    return {
        name: value
        for name, value in _contents(thing).items()
        if name in names and (_is_plain(value) or inspect.isfunction(value))
    }


def _contents(thing: Any) -> dict[str, Any]:
    """Return the attributes of an object and of those within it: plain values, or else types."""
    if isinstance(thing, SwarmSampler):
        defaults = dict(SwarmSampler.__init__.__kwdefaults__ or {}, from_paper=False)
        return {name: thing._settings.get(name, default) for name, default in defaults.items()}
    found: dict[str, Any] = {}
    queue = deque([(thing, 1)])
    while queue:
        part, depth = queue.popleft()
        is_record = isinstance(part, tuple) and hasattr(part, "_fields")
        for name, value in (part._asdict() if is_record else getattr(part, "__dict__", {})).items():
            is_leaf = _is_plain(value) or inspect.isclass(value) or inspect.isfunction(value)
            found.setdefault(name.strip("_"), value if is_leaf else type(value))
            if depth < _DEPTH and not is_leaf:
                queue.append((value, depth + 1))
    found.pop("seed", None)
    return found


def _is_plain(value: Any) -> bool:
    """Tell whether ``repr(value)`` is Python that gives the value."""
    if type(value) in (list, tuple):
        return all(map(_is_plain, value))
    if type(value) is dict:
        return _is_plain([*value.items()])
    return type(value) in (str, int, bool, type(None)) or (type(value) is float and isfinite(value))
