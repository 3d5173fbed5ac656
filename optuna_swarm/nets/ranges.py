"""The ranges of a net's numeric parameters, which a user may change."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

type Ranges = Mapping[str, tuple[Any, Any]]
"""The (low, high) of each parameter, by name."""


class Range(NamedTuple):
    """A parameter's default range, and the widest one that a user may ask for.

    The parameter is a whole number if ``low`` is an ``int``.
    """

    low: float
    high: float
    least: float = 1
    most: float = math.inf

    def checked(self, name: str, low: float, high: float) -> tuple[float, float]:
        """Return a user's bounds in this range's type, or raise ValueError."""
        given = f"The range {name}={low:g}:{high:g}"
        if not (self.least <= low <= high <= self.most and math.isfinite(high)):
            raise ValueError(
                f"{given} is not usable. Give LOW:HIGH with "
                f"{self.least:g} <= LOW <= HIGH <= {self.most:g}."
            )
        if not isinstance(self.low, int):
            return low, high
        if low % 1 or high % 1:
            raise ValueError(f"{given} has a fraction. Give whole numbers.")
        return int(low), int(high)


def numbered(**parameters: list[Any]) -> dict[str, Any]:
    """Turn ``maps=[32, 64]`` into ``{"maps_1": 32, "maps_2": 64}``."""
    return {f"{k}_{n}": v for k, values in parameters.items() for n, v in enumerate(values, 1)}
