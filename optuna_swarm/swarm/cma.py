"""A normal distribution that adapts its step and shape to success, as in CMA-ES (Hansen, 2016).

Equation numbers are those of "The CMA Evolution Strategy: A Tutorial". Points need not have been
drawn from the distribution, as long steps are shortened first (Hansen, 2011).
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Self

import numpy as np
from scipy.linalg import lapack

from ..space import Array


@dataclass(frozen=True)
class Normal:
    """The distribution of mean + factor z, for a standard normal z. ``factor`` is lower triangular.

    The two evolution paths are sums of recent steps, in the coordinates of z.
    """

    mean: Array
    factor: Array
    step_path: Array
    shape_path: Array

    @classmethod
    def around(cls, mean: Array, step: float) -> Self:
        return cls(mean, step * np.eye(len(mean)), *np.zeros((2, len(mean))))

    @property
    def stds(self) -> Array:
        """The standard deviation along each axis."""
        return np.linalg.norm(self.factor, axis=1)

    def to_points(self, z: Array) -> Array:
        return self.mean + z @ self.factor.T

    def whiten(self, points: Array) -> Array:
        """Invert `to_points`."""
        return (points - self.mean) @ self._inverse.T

    def updated(self, ranked: Array) -> Normal:
        """Return the distribution after a generation, whose points are given best first."""
        count, n = ranked.shape
        weights, mu_eff, c1, c_mu, c_step, damping, c_shape = _constants(n, count)
        z = self.whiten(ranked)
        lengths = np.linalg.norm(z, axis=1) + 1e-30
        shortened = np.minimum(lengths, n**0.5 + 2 * n / (n + 2))
        z *= (shortened / lengths)[:, None]
        step = weights.clip(0) @ z  # Eq. 41

        def extended(path: Array, rate: float, step: Array) -> Array:
            return (1 - rate) * path + (rate * (2 - rate) * mu_eff) ** 0.5 * step

        step_path = extended(self.step_path, c_step, step)  # Eq. 43
        steady = step_path @ step_path / n < 2 + 4 / (n + 1)
        shape_path = extended(self.shape_path, c_shape, steady * step)  # Eq. 45
        active = np.where(weights < 0, weights * n / shortened**2, weights)  # Eq. 46
        covariance = (1 - c1 - c_mu * weights.sum()) * np.eye(n) + c_mu * (z.T * active) @ z
        change = np.linalg.cholesky(covariance + c1 * np.outer(shape_path, shape_path))  # Eq. 47
        expected = n**0.5 * (1 - 1 / (4 * n) + 1 / (21 * n**2))
        excess = np.linalg.norm(step_path) / expected - 1
        growth = np.exp(min(c_step / damping * excess, 1))  # Eq. 44
        factor = growth * self.factor @ change
        return Normal(self.to_points(step), factor, step_path, np.linalg.solve(change, shape_path))

    def at_least(self, stds: Array) -> Normal:
        """Return the distribution widened where it is narrower than ``stds``."""
        lacking = np.maximum(stds**2 - self.stds**2, 0)
        if not lacking.any():
            return self
        _, upper = np.linalg.qr(np.vstack([self.factor.T, np.diag(lacking**0.5)]))
        return replace(self, factor=upper.T * np.sign(upper.diagonal()))

    @cached_property
    def _inverse(self) -> Array:
        return lapack.dtrtri(self.factor, lower=True)[0]


def default_count(dimensions: int) -> int:
    """Return the usual number of points in a generation (Eq. 48)."""
    return int(4 + 3 * np.log(dimensions))


@cache
def _constants(n: int, count: int) -> tuple[Array, float, float, float, float, float, float]:
    """Return the weights and learning rates for ``count`` points in n dimensions (Eq. 49 to 58)."""
    raw = np.log((count + 1) / 2) - np.log(np.arange(1, count + 1))
    good, poor = raw[: count // 2], raw[count // 2 :]
    mu_eff, mu_eff_poor = (part.sum() ** 2 / (part @ part) for part in (good, poor))
    c1 = 2 / ((n + 1.3) ** 2 + mu_eff)
    c_mu = min(0.99 - c1, 2 * (mu_eff - 1.75 + 1 / mu_eff) / ((n + 2) ** 2 + mu_eff))
    negative = min(1 + c1 / c_mu, 1 + 2 * mu_eff_poor / (mu_eff + 2), (1 - c1 - c_mu) / (n * c_mu))
    weights = np.append(good / good.sum(), -negative * poor / poor.sum())
    c_step = (mu_eff + 2) / (n + mu_eff + 5)
    damping = 1 + c_step + 2 * max(((mu_eff - 1) / (n + 1)) ** 0.5 - 1, 0)
    c_shape = (4 + mu_eff / n) / (n + 4 + 2 * mu_eff / n)
    return weights, mu_eff, c1, c_mu, c_step, damping, c_shape
