"""Translate between Optuna's distributions and the unit cube's values.

A *value* is a float: a category's index, or a number less its distribution's `origin`.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from ..space import Array, Space

EXACT = 2**52  # Floats skip integers beyond this.


class _Relative(FloatDistribution):
    """Unequal to any user's range from 0 to 1, and still the same object once unpickled."""

    def __reduce__(self) -> str:
        return "RELATIVE"


#: Stands for a parameter that is searched by its position within whatever range a trial gives it.
RELATIVE = _Relative(0, 1)


def origin(distribution: BaseDistribution) -> int:
    """Return 0, except for integers so large that floats could not tell them apart."""
    if isinstance(distribution, IntDistribution) and not distribution.log:
        low, high = distribution.low, distribution.high
        return low - low % 2**40 if abs(low) > EXACT > high - low else 0
    return 0


def grid(distribution: BaseDistribution) -> tuple[float, float, float]:
    """Return the least value, the greatest, and the step, which is 0 if there is none."""
    if isinstance(distribution, CategoricalDistribution):
        return 0, len(distribution.choices) - 1, 1
    if isinstance(distribution, FloatDistribution | IntDistribution):
        shift, low, high = origin(distribution), distribution.low, distribution.high
        return low - shift, high - shift, distribution.step or float(low == high)
    raise TypeError(
        f"Swarm samplers cannot search {distribution!r}. "
        "Use suggest_float, suggest_int or suggest_categorical."
    )


def to_space(distributions: Iterable[BaseDistribution]) -> Space:
    """Return the space with one dimension a distribution."""
    rows = [
        (*grid(d), getattr(d, "log", False) and not d.single(), hasattr(d, "choices"))
        for d in distributions
    ]
    low, high, step, log, categorical = np.array(rows, float).reshape(-1, 5).T.copy()
    return Space(low, high, step, log > 0, categorical > 0)


def to_value(distribution: BaseDistribution, param: Any) -> float:
    """Return the value of what the objective got. Raises ValueError for an unknown choice."""
    shift = origin(distribution)
    return float(param - shift) if shift else distribution.to_internal_repr(param)


def to_param(distribution: BaseDistribution, value: float) -> Any:
    """Return a rounded value as what the objective gets."""
    if isinstance(distribution, IntDistribution):
        low, step = distribution.low, distribution.step
        steps = round((value - (low - origin(distribution))) / step)
        return min(low + max(steps, 0) * step, distribution.high)
    return distribution.to_external_repr(float(value))


def nearest_param(distribution: BaseDistribution, value: float) -> Any:
    """Return the parameter whose value is nearest to any ``value``."""
    return to_param(distribution, to_space([distribution]).round(np.array([value]))[0])


def param_at(distribution: BaseDistribution, position: float) -> Any:
    """Return the parameter at a position from 0 to 1 in its range."""
    space = to_space([distribution])
    return to_param(distribution, space.round(space.to_values(np.array([position])))[0])


def to_point(
    space: Space, distributions: dict[str, BaseDistribution], values: dict[str, float]
) -> Array:
    """Return where some values lie: NaN for the others, and where the range is not known yet."""
    known = [np.nan if d is RELATIVE else values.get(n, np.nan) for n, d in distributions.items()]
    return space.to_unit(np.array(known, float))


def is_lossy(distribution: BaseDistribution) -> bool:
    """Say whether Optuna stores two parameters as one: huge integers, or choices like 1 and 1.0."""
    choices = getattr(distribution, "choices", ())
    twins = any(distribution.to_internal_repr(choice) != i for i, choice in enumerate(choices))
    return twins or bool(origin(distribution))


def is_stored_as(distribution: BaseDistribution, value: float, param: Any) -> bool:
    """Say whether Optuna would store ``value`` as it stored ``param``."""
    low, high, _ = grid(distribution)
    stored = distribution.to_internal_repr
    return low <= value <= high and stored(to_param(distribution, value)) == stored(param)
