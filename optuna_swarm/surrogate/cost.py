"""What a trial would cost."""

import numpy as np

from ..space import Array, Observations
from ..space.curves import last_reached
from .transforms import Features

RIDGE = 0.01  # Weak, since costs span orders of magnitude and are measured well.
LATEST = 300  # Trials that the model is fitted to.


class CostModel:
    """Ridge regression of log cost on the features, as costs tend to multiply."""

    def __init__(self, observations: Observations) -> None:
        self._mask, self._features = observations.conditions.mask, Features(observations.space)
        costs, rows = observations.costs, np.flatnonzero(_priced(observations))[-LATEST:]
        self._spent = np.nansum(costs)
        # A pruned trial may have paid for part of its steps, so that part is one more feature.
        part, cut = np.zeros(len(rows)), observations.pruned[rows]
        if cut.any():
            steps = observations.steps + 1
            part[cut] = np.log(steps[last_reached(observations.curves[rows[cut]])] / steps[-1])
        x, y = np.c_[self._features(observations.points[rows]), part], np.log(costs[rows])
        u, singular, v = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)
        slopes = ((y - y.mean()) @ u * singular / (singular**2 + RIDGE)) @ v
        self._slopes, self._intercept = slopes[:-1], y.mean() - x.mean(axis=0) @ slopes

    @staticmethod
    def fits(observations: Observations) -> bool:
        """Say whether any trial has a cost to learn from."""
        return bool(_priced(observations).any())

    def cheapest_first(self, points: Array) -> Array:
        """Sort points by cost, but keep their order where costs differ by little."""
        log_costs = self.log_share(points)
        return points[(2 * (log_costs - log_costs.min())).astype(int).argsort(kind="stable")]

    def log_share(self, points: Array) -> Array:
        """Return the logarithm of each point's cost over what has been spent."""
        log_costs = self._features(self._mask(points)) @ self._slopes + self._intercept
        return log_costs - np.log(self._spent)


def _priced(seen: Observations) -> Array:
    # An added trial lasts no time, so a zero counts as missing.
    return (seen.complete | seen.pruned) & seen.placed & (seen.costs > 0)
