"""The unit cube in which swarms move, and its map to parameter values."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Space:
    """One entry a dimension. A category is the integer index of its choice.

    ``step`` is 0 where values are continuous. Grid values get bins of equal width, so the cube
    reaches half a step beyond ``low`` and ``high``. NaN passes through every map.
    """

    low: Array
    high: Array
    step: Array
    log: Array
    categorical: Array

    def __len__(self) -> int:
        return len(self.low)

    @cached_property
    def levels(self) -> Array:
        """How many values each dimension has: infinity where it is continuous."""
        return np.where(self.step > 0, np.rint((self.high - self.low) / self._stride) + 1, np.inf)

    @cached_property
    def discrete(self) -> bool:
        """Whether any dimension is a grid."""
        return bool(self.step.any())

    def to_unit(self, values: Array) -> Array:
        """Map values to the cube. Those outside the range land outside it."""
        start, width = self._extent
        return (self._scale(values) - start) / width

    def to_values(self, points: Array) -> Array:
        """Invert `to_unit`, without rounding to the grid."""
        start, width = self._extent
        values = start + points * width
        return np.exp(values, out=values, where=self.log) if self._any_log else values

    def round(self, values: Array) -> Array:
        """Return the nearest values that the space holds."""
        nearest = self.low + np.rint((values - self.low) / self._stride) * self.step
        return np.where(self.step > 0, nearest, values).clip(self.low, self.high)

    def snap(self, points: Array) -> Array:
        """Move points into the cube, and onto the grid."""
        points = points.clip(0, 1)
        return self.to_unit(self.round(self.to_values(points))) if self.discrete else points

    @cached_property
    def _any_log(self) -> bool:
        return bool(self.log.any())

    @cached_property
    def _stride(self) -> Array:
        return np.where(self.step > 0, self.step, 1.0)

    @cached_property
    def _extent(self) -> tuple[Array, Array]:
        start = self._scale(self.low - self.step / 2)
        width = self._scale(self.high + self.step / 2) - start
        return start, np.where(width > 0, width, 1.0)  # Huge bounds can round to one float.

    def _scale(self, values: Array) -> Array:
        if not self._any_log:
            return values
        return np.log(np.maximum(values, 5e-324), out=values.astype(float), where=self.log)
