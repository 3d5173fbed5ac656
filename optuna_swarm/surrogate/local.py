"""A model of one basin: a quadratic, with a smooth correction."""

import numpy as np
from scipy.linalg import lapack

from ..space import Array
from ..space.ranking import in_units

CAPACITY, POINTS_AN_AXIS = (40, 160), 14  # More points cost time, and foretell no better.
QUADRATIC, LENGTH, NOISE = 10.0, 2.0, 1e-7  # Beside a Matérn term of variance 1, at radius 1.
CHECKED, RIVALS = 20, 12  # Each of the latest points is checked against those just before it.
FEWEST = CHECKED + RIVALS


class LocalModel:
    """Kernel regression on points ``z``, oldest first, in coordinates that make the basin round.

    It takes the latest points, and those nearest the origin.

    Attributes:
        agreement: Kendall's tau between the latest losses and what the points before each foretold.
    """

    def __init__(self, z: Array, losses: Array) -> None:
        distances = (z * z).sum(axis=1)
        distances[-FEWEST:] = 0
        near = np.sort(distances.argsort()[: np.clip(POINTS_AN_AXIS * z.shape[1], *CAPACITY)])
        z, losses = z[near], losses[near]
        self._unit = np.sqrt((z * z).sum() / len(z)) or 1.0
        self._z = z / self._unit
        gaps = losses - losses.min()
        y = in_units(gaps, np.median(gaps) or np.inf)
        covariance = self._kernel(self._z)
        covariance.flat[:: len(z) + 1] += NOISE + 1e-13 * covariance.max()
        factor, _ = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)
        white, _ = lapack.dtrtrs(factor, y, lower=True)
        self._weights, _ = lapack.dtrtrs(factor, white, lower=True, trans=True)
        # Row i of a Cholesky factor conditions on the earlier points alone.
        foretold = y - factor.diagonal() * white
        latest = np.arange(len(y))[-CHECKED:, None]
        rivals = y[latest - np.arange(1, RIVALS + 1)]
        self.agreement = (np.sign(foretold[latest] - rivals) * np.sign(y[latest] - rivals)).mean()

    def __call__(self, z: Array) -> Array:
        """Return predictions, of which only the order counts."""
        return self._kernel(z / self._unit) @ self._weights

    def _kernel(self, z: Array) -> Array:
        products = z @ self._z.T
        squares = (z * z).sum(axis=1)[:, None] + (self._z * self._z).sum(axis=1) - 2 * products
        r = np.sqrt(np.abs(squares)) / LENGTH
        return QUADRATIC * (1 + products) ** 2 + (1 + r + r * r / 3) * np.exp(-r)
