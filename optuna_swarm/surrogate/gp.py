"""A small Gaussian process: Matérn 5/2, with one length scale a parameter and learned noise.

Symbols: n observations have features x (n, columns) and targets y (n,), whose prior mean is 0.
``owner`` (columns,) names the parameter behind each column. ``theta``, the kernel parameters, holds the
logarithm of each parameter's inverse length scale, then that of the noise's share of the variance.
"""

from __future__ import annotations

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import Bounds, minimize

from ..space import Array

LIMITS = -16.0, 8.0  # On every kernel parameter. The lower keeps the covariance positive definite.
LEVEL = 0.5  # The prior variance of a constant offset, which lets the data move the mean.

# Priors. Length scales grow with the cube's diagonal. They move together easily, and apart
# reluctantly but with a heavy tail (Student's t), so that a few parameters can matter most.
LENGTH = 0.35
COMMON_STD = 0.8
OWN_STD = 0.4
LOG_NOISE, NOISE_STD = -7.5, 2.5


def prior_theta(dimensions: int) -> Array:
    """Return the kernel parameters that are most likely before any data."""
    return np.append(np.full(dimensions, -np.log(LENGTH * dimensions**0.5)), LOG_NOISE)


class GaussianProcess:
    """The covariance K of some features, to `condition` on any targets.

    Attributes:
        whiten: The inverse of K's Cholesky factor, (n, n).
        variance: The overall variance, once conditioned.
    """

    def __init__(self, x: Array, owner: Array, theta: Array) -> None:
        self._owner, self.theta = owner, theta
        self._scale = 5**0.5 * np.exp(theta[owner])
        self._noise = np.exp(theta[-1])
        scaled = x * self._scale
        # Centring keeps distances accurate in a tight cluster with short length scales.
        self._origin = scaled.sum(axis=0) / len(x)
        self._x = scaled - self._origin
        self._norms = np.einsum("ij,ij->i", self._x, self._x)
        covariance, self._r, self._decay = self._kernel(self._x)
        covariance.flat[:: len(x) + 1] += self._noise + 1e-13 * self._norms.max()
        factor, _ = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)
        self._half_log_det = np.log(factor.diagonal()).sum()
        self.whiten, _ = lapack.dtrtri(factor, lower=True, overwrite_c=True)

    def condition(self, y: Array, variance: float | None = None) -> None:
        """Take targets. The overall variance is their most likely one unless given."""
        self._white = self.whiten @ y
        self.variance = variance or max(self._white @ self._white / len(y), 1e-12)

    def predict(self, x: Array) -> tuple[Array, Array]:
        """Return the posterior mean and standard deviation, noise aside."""
        white = self._kernel(x * self._scale - self._origin)[0] @ self.whiten.T
        unexplained = 1 + LEVEL - np.einsum("ij,ij->i", white, white)
        return white @ self._white, np.sqrt(self.variance * np.maximum(unexplained, 1e-12))

    def believing(self, x: Array, y: Array, visited: Array) -> GaussianProcess:
        """Return the Kriging believer: the process as if ``visited`` had turned out as predicted.

        None is taken to beat the best target, or it would attract its own neighbours.
        """
        assumed = np.maximum(self.predict(visited)[0], y.min())
        process = GaussianProcess(np.vstack([x, visited]), self._owner, self.theta)
        process.condition(np.append(y, assumed), self.variance)
        return process

    def left_out_errors(self) -> Array:
        """Return each target minus its prediction from all the others."""
        return self._white @ self.whiten / (self.whiten**2).sum(axis=0)

    def negative_log_posterior(self, y: Array) -> tuple[float, Array]:
        """Return the negative log posterior of theta, and its gradient."""
        self.condition(y)
        weights = self._white @ self.whiten
        # A change dK changes it by sum(slope * dK) / 2.
        slope = self.whiten.T @ self.whiten - weights[:, None] * (weights / self.variance)
        pull = slope * (1 + self._r) * self._decay
        by_column = ((pull @ self._x) * self._x).sum(axis=0) - pull.sum(axis=0) @ self._x**2
        gradient = np.bincount(self._owner, by_column / 3, len(self.theta))
        gradient[-1] = self._noise * slope.trace() / 2
        penalty, penalty_gradient = _negative_log_prior(self.theta)
        loss = len(y) * np.log(self.variance) / 2 + self._half_log_det
        return loss + penalty, gradient + penalty_gradient

    def _kernel(self, x: Array) -> tuple[Array, Array, Array]:
        """Return k = (1 + r + r²/3) exp(-r) + LEVEL to each observation, with r and exp(-r)."""
        squares = (-2 * x) @ self._x.T
        squares += self._norms
        squares += np.einsum("ij,ij->i", x, x)[:, None]
        r = np.sqrt(np.abs(squares, out=squares))
        decay = np.exp(-r)
        return (1 + r + squares / 3) * decay + LEVEL, r, decay


def fit(x: Array, owner: Array, y: Array, start: Array) -> Array:
    """Return better kernel parameters than ``start``. A few steps do, since later fits carry on."""
    result = minimize(
        lambda theta: GaussianProcess(x, owner, theta).negative_log_posterior(y),
        start,
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(*LIMITS),
        options={"maxfun": 10, "ftol": 1e-3},
    )
    return result.x.round(3)


def _negative_log_prior(theta: Array) -> tuple[float, Array]:
    """Return the negative log prior, and its gradient."""
    dimensions = len(theta) - 1
    offsets = theta - prior_theta(dimensions)
    common, noise = offsets[:-1].sum() / dimensions, offsets[-1]
    own = offsets[:-1] - common
    tails = 3 * OWN_STD**2 + own**2
    pull = 4 * own / tails
    normal = (common / COMMON_STD) ** 2 + (noise / NOISE_STD) ** 2
    gradient = pull + (common / COMMON_STD**2 - pull.sum()) / dimensions
    penalty = 2 * np.log(tails / (3 * OWN_STD**2)).sum() + normal / 2
    return penalty, np.append(gradient, noise / NOISE_STD**2)
