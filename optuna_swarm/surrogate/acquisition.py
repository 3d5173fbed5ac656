"""The acquisition function: how promising the surrogate finds untried points."""

import numpy as np

from ..space import Array
from .cost import CostModel
from .hypervolume import HypervolumeGain
from .model import Surrogate

CREDIBLE_GAIN = 0.2  # A predicted gain over the best counts up to this many standard deviations.
JITTER = 0.25  # How much beta varies from point to point, so that no one maximum is trusted.
CAUTION = 0.3  # Standard deviations by which to keep clear of a limit.
RISK_WEIGHT = 10.0
# With several objectives, a point that is uncertain on all of them looks like a gain anywhere, and
# the swarm would sit in the corners. So beta shrinks, and straying from the leader has a price.
PARETO_BETA = 0.25
PARETO_PRICES = 0.1  # Gains in hypervolume are smaller numbers than warped losses.
STRAYING = 0.25
# A trial that costs c, after a total of S, pays COST_WEIGHT log(1 + c / (AFFORDABLE S)).
COST_WEIGHT, AFFORDABLE = 2.2, 0.3
# After n trials, a gap g from the prior pays PRIOR_WEIGHT / n log(1 + (g / PRIOR_WIDTH)²).
PRIOR_WEIGHT, PRIOR_WIDTH = 2.0, 0.25


class Acquisition:
    """Scores points, lower being better: a lower confidence bound or hypervolume gain, plus prices.

    ``beta`` is the optimism, in standard deviations. There are prices on the risk of breaking a
    constraint, on ``cost``, and on leaving the user's ``prior`` point.
    """

    def __init__(
        self,
        surrogate: Surrogate,
        beta: float,
        rng: np.random.Generator,
        cost: CostModel | None = None,
        prior: Array | None = None,
    ) -> None:
        self._surrogate, self._beta, self._rng = surrogate, beta, rng
        self._cost, self._prior = cost, prior
        self._gain: HypervolumeGain | None = None
        if len(surrogate.losses) > 1:
            seen = surrogate.observations
            feasible = seen.complete & (seen.violation == 0)
            self._gain = HypervolumeGain(
                seen.losses[feasible if feasible.any() else seen.complete], rng
            )

    def __call__(self, points: Array) -> Array:
        surrogate, x = self._surrogate, self._surrogate.features(points)
        scores = self._prices(points)
        if self._gain:
            beta = PARETO_BETA * self._beta
            bounds = [
                m.warp.undo(self._lower_bound(points, x, i, beta))
                for i, m in enumerate(surrogate.losses)
            ]
            scores = PARETO_PRICES * scores + STRAYING * surrogate.gaps(points).sum(axis=1)
            scores -= self._gain(np.transpose(bounds))
        elif surrogate.losses:
            betas = self._beta + JITTER * (self._beta > 0) * self._rng.standard_normal(len(points))
            scores += self._lower_bound(points, x, 0, betas)
        for constraint in surrogate.constraints:
            mean, std = constraint.process.predict(x)
            scores += RISK_WEIGHT * np.maximum(mean + CAUTION * std - constraint.limit, 0)
        return scores

    def _lower_bound(self, points: Array, x: Array, objective: int, beta: Array | float) -> Array:
        mean, std = self._surrogate.predict(points, objective, x)
        best = self._surrogate.losses[objective].warp.targets.min()
        return np.maximum(mean, best - CREDIBLE_GAIN) - beta * std

    def _prices(self, points: Array) -> Array:
        """Return the prices of cost and of leaving the prior. Both fade as the study grows."""
        prices, seen = np.zeros(len(points)), self._surrogate.observations
        if self._cost:
            prices += COST_WEIGHT * np.logaddexp(
                0, self._cost.log_share(points) - np.log(AFFORDABLE)
            )
        if self._prior is not None:
            gaps = np.nan_to_num(np.abs(seen.conditions.mask(points) - self._prior)) / PRIOR_WIDTH
            gaps[:, seen.space.categorical] = gaps[:, seen.space.categorical] > 1e-6
            prices += PRIOR_WEIGHT / len(seen.numbers) * np.log1p(gaps**2).sum(axis=1)
        return prices
