"""Use related studies as the prior mean, as far as they predict this study's results."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import nnls

from ..space import Array

#: Maps points of this study to the warped losses that a related study predicts there.
type Source = Callable[[Array], Array]

WEIGHT_STD = 0.7  # Before any result the weights are equal and add up to 1, give or take this.
PRIOR_VARIANCE, PRIOR_TRIALS = 0.5, 2  # Of what the sources leave unexplained.


class Transfer:
    """A sum of sources with weights of at least zero, fitted by generalised least squares.

    ``whiten`` undoes the covariance of what the sources leave unexplained.

    Attributes:
        weights: One a source.
        residuals: The ``targets`` at ``points``, less the sum.
    """

    def __init__(
        self, sources: Sequence[Source], points: Array, targets: Array, whiten: Array
    ) -> None:
        self._sources, self.weights, self.residuals = sources, np.empty(0), targets
        if sources:
            predicted = np.array([source(points) for source in sources]).T
            self._zero = predicted.max(axis=0)  # As in the targets, a poor trial is at 0.
            predicted -= self._zero
            std = _variance(whiten @ targets) ** 0.5
            prior = np.eye(len(sources)) / WEIGHT_STD
            self.weights, _ = nnls(
                np.vstack([whiten @ predicted / std, prior]),
                np.append(whiten @ targets / std, prior.diagonal() / len(sources)),
            )
            self.residuals = targets - predicted @ self.weights

    def __call__(self, points: Array) -> Array | float:
        used = np.flatnonzero(self.weights).tolist()
        return sum(self.weights[i] * (self._sources[i](points) - self._zero[i]) for i in used)

    def variance(self, whiten: Array) -> float | None:
        """Return the residuals' variance, which a few lucky fits must not bring to zero."""
        return _variance(whiten @ self.residuals) if self._sources else None


def _variance(white: Array) -> float:
    return (white @ white + PRIOR_VARIANCE * PRIOR_TRIALS) / (len(white) + PRIOR_TRIALS)
