"""What a trial would cost."""

from __future__ import annotations

import numpy as np

from ..space import Array, Observations
from ..space.curves import last_reached
from .transforms import Features

RIDGE = 0.03
LATEST = 300  # Trials that the model is fitted to.


class CostModel:
    """Ridge regression of log cost on the features, as costs tend to multiply.

    Attributes:
        spent: The cost of all trials so far. Without any, the model knows nothing.
    """

    def __init__(self, observations: Observations) -> None:
        self._mask, self._features = observations.conditions.mask, Features(observations.space)
        costs, ended = observations.costs, observations.complete | observations.pruned
        self.spent = float(np.nansum(costs))
        # An added trial lasts no time, so a zero counts as missing.
        rows = np.flatnonzero(ended & observations.placed & (costs > 0))[-LATEST:]
        if not len(rows):
            self.spent = 0.0
            return
        # A pruned trial may have paid for part of its steps, so that part is one more feature.
        part, cut = np.zeros(len(rows)), observations.pruned[rows]
        if cut.any():
            steps = observations.steps + 1
            part[cut] = np.log(steps[last_reached(observations.curves[rows[cut]])] / steps[-1])
        x, y = np.c_[self._features(observations.points[rows]), part], np.log(costs[rows])
        u, singular, v = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)
        slopes = ((y - y.mean()) @ u * singular / (singular**2 + RIDGE)) @ v
        self._slopes, self._intercept = slopes[:-1], y.mean() - x.mean(axis=0) @ slopes

    def log_share(self, points: Array) -> Array:
        """Return the logarithm of each point's cost over what has been spent."""
        log_costs = self._features(self._mask(points)) @ self._slopes + self._intercept
        return log_costs - np.log(self.spent)
