"""The acquisition function: how promising the surrogate finds untried points."""

from __future__ import annotations

import numpy as np

from ..space import Array
from .hypervolume import HypervolumeGain
from .model import LossModel, Surrogate

CREDIBLE_GAIN = 0.2  # A predicted gain over the best counts up to this many standard deviations.
CAUTION = 0.3  # Standard deviations by which to keep clear of a limit.
RISK_WEIGHT = 10.0
# With several objectives, a point that is uncertain on all of them looks like a gain anywhere, and
# the swarm would sit in the corners. So beta shrinks, and straying from the leader has a price.
PARETO_BETA = 0.25
STRAYING = 0.25


class Acquisition:
    """Scores points, lower being better: a lower confidence bound or hypervolume gain, plus risks.

    ``beta`` is the optimism, in standard deviations.
    """

    def __init__(self, surrogate: Surrogate, beta: float, rng: np.random.Generator) -> None:
        self._surrogate, self._beta = surrogate, beta
        self._gain: HypervolumeGain | None = None
        if len(surrogate.losses) > 1:
            seen = surrogate.observations
            archive = seen.losses[seen.complete & (seen.violation == 0)]
            self._gain = HypervolumeGain(archive if len(archive) else surrogate.modelled, rng)
            self._beta *= PARETO_BETA

    def __call__(self, points: Array) -> Array:
        x, models = self._surrogate.features(points), self._surrogate.losses
        if self._gain:
            bounds = np.array([m.warp.undo(self._lower_bound(m, x)) for m in models]).T
            scores = STRAYING * self._surrogate.gaps(points).sum(axis=1) - self._gain(bounds)
        else:
            scores = self._lower_bound(models[0], x) if models else np.zeros(len(x))
        for constraint in self._surrogate.constraints:
            mean, std = constraint.process.predict(x)
            scores += RISK_WEIGHT * np.maximum(mean + CAUTION * std - constraint.limit, 0)
        return scores

    def _lower_bound(self, model: LossModel, x: Array) -> Array:
        mean, std = model.process.predict(x)
        return np.maximum(mean, model.warp.targets.min() - CREDIBLE_GAIN) - self._beta * std
