"""The unit cube in which swarms move, and its map to parameter values."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]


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

    @classmethod
    def unit(cls, dimensions: int) -> Space:
        """Return the space of so many floats from 0 to 1."""
        zeros = np.zeros(dimensions)
        return cls(zeros, zeros + 1, zeros, zeros > 0, zeros > 0)

    def __len__(self) -> int:
        return len(self.low)

    @cached_property
    def levels(self) -> Array:
        """How many values each dimension has: infinity where it is continuous."""
        return np.where(self.step > 0, self._steps_to(self.high) + 1, np.inf)

    @cached_property
    def discrete(self) -> bool:
        """Whether any dimension is a grid."""
        return bool(self.step.any())

    @cached_property
    def zero(self) -> Array:
        """Where each value, or its logarithm, is 0. That may lie outside the cube."""
        return self.to_unit(self.log.astype(float))

    @cached_property
    def rounding(self) -> Array:
        """How far a coordinate can stray on its way to a value and back."""
        start, width = self._extent
        return 16 * np.finfo(float).eps * (1 + (np.abs(start) + self.log) / width)

    def to_unit(self, values: Array) -> Array:
        """Map values to the cube. Those outside the range land outside it."""
        start, width = self._extent
        return (self._scale(values) - start) / width

    def to_values(self, points: Array) -> Array:
        """Invert `to_unit`, without rounding to the grid."""
        start, width = self._extent
        values = (start + points * width) * 2
        return np.exp(values, out=values, where=self.log) if self._any_log else values

    def round(self, values: Array) -> Array:
        """Return the nearest values that the space holds."""
        nearest = (self.low / 2 + self._steps_to(values) * (self.step / 2)) * 2
        return np.where(self.step > 0, nearest, values).clip(self.low, self.high)

    def snap(self, points: Array) -> Array:
        """Move points into the cube, and onto the grid."""
        points = points.clip(0, 1)
        return self.to_unit(self.round(self.to_values(points))) if self.discrete else points

    @cached_property
    def _any_log(self) -> bool:
        return bool(self.log.any())

    def _steps_to(self, values: Array) -> Array:
        return np.rint((values / 2 - self.low / 2) / self._half_step)

    @cached_property
    def _half_step(self) -> Array:
        return np.where(self.step > 0, self.step / 2, 1.0)

    @cached_property
    def _extent(self) -> tuple[Array, Array]:
        start = self._scale(self.low - self.step / 2)
        width = self._scale(self.high + self.step / 2) - start
        return start, np.where(width > 0, width, 1.0)  # Huge bounds can round to one float.

    def _scale(self, values: Array) -> Array:
        """Return half of each value or logarithm, so that any two have a finite difference."""
        if self._any_log:
            values = np.log(np.maximum(values, 5e-324), out=values.astype(float), where=self.log)
        return values / 2
