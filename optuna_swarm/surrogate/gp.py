"""A small Gaussian process: Matérn 5/2, with one length scale a parameter and learned noise.

Symbols: n observations have features x (n, columns) and targets y (n,), whose prior mean is 0.
``owner`` (columns,) names the parameter behind each column. The kernel parameters ``theta`` are the
logarithms of each parameter's inverse length scale, and then of the noise's share of the variance.
"""

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import Bounds, minimize

from ..space import Array

LIMITS = -16.0, 8.0  # On all of theta. The lower keeps the covariance positive definite.
STEPS, THOROUGH_STEPS = 10, 30  # Of L-BFGS in one fit.
EVIDENCE = 0.5  # The log odds that noise needs over ruggedness.
LEVEL = 0.5  # The prior variance of a constant offset, which lets the data move the mean.

# Priors. Length scales grow with the cube's diagonal. They move together, and apart with a heavy
# tail (Student's t), so that a few parameters can matter most.
LENGTH = 0.35
COMMON_STD = 0.8
OWN_STD = 0.35
LOG_NOISE, NOISE_STD = -7.5, 2.5


def prior_theta(dimensions: int) -> Array:
    """Return the kernel parameters that are most likely before any data."""
    return np.append(np.full(dimensions, -np.log(LENGTH * dimensions**0.5)), LOG_NOISE)


class GaussianProcess:
    """The covariance K of some features, to `condition` on any targets.

    ``doubt`` adds to the noise of each observation that is only an estimate.

    Attributes:
        whiten: The inverse of K's Cholesky factor, (n, n).
        noise: The noise's variance, as a share of the overall one.
        variance: The overall variance, once conditioned.
    """

    def __init__(self, x: Array, owner: Array, theta: Array, doubt: Array | float = 0.0) -> None:
        self.x, self._owner, self.theta, self._doubt = x, owner, theta, doubt
        self._scale = 5**0.5 * np.exp(theta[owner])
        self.noise = np.exp(theta[-1])
        # Centring keeps distances accurate in a tight cluster with short length scales.
        self._origin = x.sum(axis=0) / len(x)
        self._scaled = (x - self._origin) * self._scale
        self._norms = np.einsum("ij,ij->i", self._scaled, self._scaled)
        covariance, self._r, self._decay = self._kernel(x)
        covariance.flat[:: len(x) + 1] += self.noise + doubt + 1e-13 * self._norms.max()
        factor, _ = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)
        self._half_log_det = np.log(factor.diagonal()).sum()
        self.whiten, _ = lapack.dtrtri(factor, lower=True, overwrite_c=True)

    def condition(self, y: Array, variance: float | None = None) -> None:
        """Take targets. The overall variance is their most likely one unless given."""
        self.y, self._white = y, self.whiten @ y
        self.variance = variance or max(self._white @ self._white / len(y), 1e-12)

    def predict(self, x: Array) -> tuple[Array, Array]:
        """Return the posterior mean and standard deviation, noise aside."""
        white = self._kernel(x)[0] @ self.whiten.T
        unexplained = 1 + LEVEL - np.einsum("ij,ij->i", white, white)
        return white @ self._white, np.sqrt(self.variance * np.maximum(unexplained, 1e-12))

    def mean(self, x: Array) -> Array:
        """Return the posterior mean alone, which is quicker."""
        return self._kernel(x)[0] @ (self._white @ self.whiten)

    def believing(self, visited: Array) -> GaussianProcess:
        """Return the Kriging believer: no doubt is left at ``visited``, nor at any estimate.

        None is taken to beat the best target, or it would attract its own neighbours.
        """
        sure = np.broadcast_to(self._doubt == 0, len(self.x))
        unsure = np.vstack([self.x[~sure], visited])
        if not len(unsure):
            return self
        assumed = np.maximum(self.mean(unsure), self.y.min())
        process = GaussianProcess(np.vstack([self.x[sure], unsure]), self._owner, self.theta)
        process.condition(np.append(self.y[sure], assumed), self.variance)
        return process

    def is_noisy(self) -> bool:
        """Say whether noise explains the targets clearly better than kinks and ripples do.

        Those are the Laplace kernel exp(-c r), under which close points have close targets.
        """
        smooth, r, _ = self._kernel(self.x)

        def deviance(rest: Array) -> float:
            factor, failed = lapack.dpotrf(smooth + rest + 1e-10 * np.eye(len(r)), lower=True)
            white, _ = lapack.dtrtrs(factor, self.y, lower=True)
            fit = len(r) * np.log(white @ white + 1e-300) / 2
            return np.inf if failed else fit + np.log(factor.diagonal()).sum()

        rugged = [a * np.exp(-c * r) for a in self.noise * 4.0 ** np.arange(7) for c in (1, 4)]
        return min(map(deviance, rugged)) > deviance(self.noise * np.eye(len(r))) + EVIDENCE

    def left_out_errors(self) -> Array:
        """Return each target minus its prediction from all the others."""
        return self._white @ self.whiten / (self.whiten**2).sum(axis=0)

    def negative_log_posterior(self, y: Array) -> tuple[float, Array]:
        """Return that of theta, and its gradient."""
        self.condition(y)
        weights, x = self._white @ self.whiten, self._scaled
        # A change dK changes the result by sum(slope * dK) / 2.
        slope = self.whiten.T @ self.whiten - weights[:, None] * (weights / self.variance)
        pull = slope * (1 + self._r) * self._decay
        by_column = (((pull @ x) * x).sum(axis=0) - pull.sum(axis=0) @ x**2) / 3
        gradient = np.bincount(self._owner, by_column, len(self.theta))
        gradient[-1] = self.noise * slope.trace() / 2
        prior, prior_gradient = _negative_log_prior(self.theta)
        likelihood = len(y) * np.log(self.variance) / 2 + self._half_log_det
        return likelihood + prior, gradient + prior_gradient

    def _kernel(self, x: Array) -> tuple[Array, Array, Array]:
        """Return k = (1 + r + r²/3) exp(-r) + LEVEL to each observation, with r and exp(-r)."""
        scaled = (x - self._origin) * self._scale
        squares = (-2 * scaled) @ self._scaled.T
        squares += self._norms
        squares += np.einsum("ij,ij->i", scaled, scaled)[:, None]
        r = np.sqrt(np.abs(squares, out=squares))
        decay = np.exp(-r)
        return (1 + r + squares / 3) * decay + LEVEL, r, decay


def fit(x: Array, owner: Array, y: Array, start: Array | None, doubt: Array | float = 0.0) -> Array:
    """Return better kernel parameters than ``start``. A few steps do, since later fits carry on.

    Without a start, search at length, from both a noiseless and a noisy reading of the data.
    """
    prior = prior_theta(owner[-1] + 1)
    starts = [prior, np.append(prior[:-1], -2)] if start is None else [start]
    steps = THOROUGH_STEPS if start is None else STEPS
    results = [
        minimize(
            lambda theta: GaussianProcess(x, owner, theta, doubt).negative_log_posterior(y),
            theta,
            jac=True,
            method="L-BFGS-B",
            bounds=Bounds(*LIMITS),
            options={"maxfun": steps, "ftol": 0.1 / steps**2},
        )
        for theta in starts
    ]
    return min(results, key=lambda result: result.fun).x.round(3)


def _negative_log_prior(theta: Array) -> tuple[float, Array]:
    dimensions = len(theta) - 1
    offsets = theta - prior_theta(dimensions)
    common, noise = offsets[:-1].sum() / dimensions, offsets[-1] / NOISE_STD
    own = offsets[:-1] - common
    tails = 3 * OWN_STD**2 + own**2
    pull = 4 * own / tails
    gradient = pull + (common / COMMON_STD**2 - pull.sum()) / dimensions
    normal = (common / COMMON_STD) ** 2 + noise**2
    value = 2 * np.log(tails / (3 * OWN_STD**2)).sum() + normal / 2
    return value, np.append(gradient, noise / NOISE_STD)
