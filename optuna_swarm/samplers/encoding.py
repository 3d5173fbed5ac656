"""Translate between Optuna's distributions and the swarm's space."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from typing import Any

import numpy as np
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from ..space import Space


def bounds(distribution: BaseDistribution) -> tuple[float, float]:
    """Return the least and greatest internal value."""
    if isinstance(distribution, CategoricalDistribution):
        return 0, len(distribution.choices) - 1
    if isinstance(distribution, FloatDistribution | IntDistribution):
        return distribution.low, distribution.high
    raise TypeError(
        f"Swarm samplers cannot search {distribution!r}. "
        "Use suggest_float, suggest_int or suggest_categorical."
    )


def to_space(distributions: Iterable[BaseDistribution]) -> Space:
    """Return the space with one dimension a distribution."""
    rows = [
        (
            *bounds(d),
            1 if d.single() else getattr(d, "step", 1) or 0,
            getattr(d, "log", False) and not d.single(),
            isinstance(d, CategoricalDistribution),
        )
        for d in distributions
    ]
    low, high, step, log, categorical = np.array(rows, float).reshape(-1, 5).T.copy()
    return Space(low, high, step, log > 0, categorical > 0)


def to_param(distribution: BaseDistribution, value: float) -> Any:
    """Return a rounded internal value as the native value that the objective gets."""
    if isinstance(distribution, IntDistribution):  # Floats skip integers past 2**53.
        steps = round((value - distribution.low) / distribution.step)
        return min(distribution.low + max(steps, 0) * distribution.step, distribution.high)
    return distribution.to_external_repr(float(value))


def has_twins(distribution: BaseDistribution) -> bool:
    """Say whether two of a distribution's choices compare equal."""
    choices = getattr(distribution, "choices", ())
    return any(distribution.to_internal_repr(choice) != i for i, choice in enumerate(choices))


def is_twin(distribution: BaseDistribution, index: float, param: Any) -> bool:
    """Say whether the choice at ``index`` equals ``param``."""
    return param in getattr(distribution, "choices", ())[round(index) :][:1]


def widen(distribution: BaseDistribution, low: float, high: float) -> BaseDistribution:
    """Stretch a numeric range towards ``low`` and ``high``, keeping its grid."""
    if not isinstance(distribution, FloatDistribution | IntDistribution):
        return distribution
    wide: Any = copy.copy(distribution)
    if wide.log and low <= 0:
        low = wide.low
    if wide.step:
        wide.low -= int((wide.low - low) / wide.step + 1e-9) * wide.step
        wide.high += int((high - wide.high) / wide.step + 1e-9) * wide.step
    else:
        wide.low, wide.high = float(low), float(high)
    return wide
