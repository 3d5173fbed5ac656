"""Put points and losses on the scales that suit a Gaussian process."""

import numpy as np

from ..space import Array, Space

CATEGORY_WEIGHT = 0.45  # Two choices lie √2 times this apart; a whole numeric range spans 1.
OFFSETS = np.array([0.03, 0.1, 0.3, 1, 3, 30])  # From nearly logarithmic to nearly linear.
FENCE = 20  # Gaps beyond so many typical ones are outliers, and are squashed.
PESSIMISM = 0.95  # The quantile of the losses that is expected far from any trial.


class Features:
    """Points as columns: one for a number, and one a choice for a category.

    An absent coordinate (NaN) sits at the centre, so it counts as neither distance nor novelty.
    """

    def __init__(self, space: Space) -> None:
        widths = np.where(space.categorical, space.levels, 1).astype(int)
        self.owner = np.repeat(np.arange(len(space)), widths)
        self._one_hot = space.categorical[self.owner]
        self._choices = widths[self.owner]
        self._choice = np.arange(len(self.owner)) - (widths.cumsum() - widths)[self.owner]
        self._mixed = self._one_hot.any()

    def __call__(self, points: Array) -> Array:
        x = points[:, self.owner]
        centred = (x - 0.5).clip(-1, 1)
        # Objectives change fastest near the ends of a range, so those are stretched a little.
        columns = 0.8 * centred * (1 + centred * centred)
        if self._mixed:
            hot = (np.floor(x * self._choices) == self._choice) - 1 / self._choices
            columns = np.where(self._one_hot, CATEGORY_WEIGHT * hot, columns)
        columns[np.isnan(x)] = 0
        return columns


class Warp:
    """Losses as standardised log(gap + offset), where a gap is the distance above the best.

    The offset is the likeliest of ``offsets`` under the covariance that ``whiten`` undoes. Its unit
    is the ``typical`` quantile of the gaps.

    Attributes:
        targets: The warped losses.
    """

    def __init__(
        self, losses: Array, whiten: Array, offsets: Array = OFFSETS, typical: float = 0.5
    ) -> None:
        self._best = losses.min()
        gaps = losses - self._best
        worse = np.sort(gaps[gaps > 0])
        if not len(worse):  # All are equal.
            self._unit = self._offset = self._std = 1.0
            self.targets, self._zero = gaps, 0.0
            return
        self._unit = float(worse[int(typical * (len(worse) - 1))])
        gaps = np.minimum(gaps, 1e30 * self._unit) / self._unit
        gaps = np.minimum(gaps, FENCE) + np.log1p(np.log1p(np.maximum(gaps - FENCE, 0)))
        options = np.log(gaps[:, None] + offsets)
        zeros = options[gaps.argsort()[round(PESSIMISM * (len(gaps) - 1))]]
        deviances = len(gaps) * np.log(((whiten @ (options - zeros)) ** 2).sum(axis=0)) / 2
        # The Jacobian leaves out the best trial, whose gap is zero by construction.
        chosen = (deviances + options.sum(axis=0) - np.log(offsets)).argmin()
        self._offset, self._zero = offsets[chosen], zeros[chosen]
        self._std = options[:, chosen].std()
        self.targets = (options[:, chosen] - self._zero) / self._std

    def undo(self, targets: Array) -> Array:
        """Return the losses that warp to ``targets``, outliers aside."""
        gaps = np.exp(np.minimum(targets * self._std + self._zero, 10)) - self._offset
        return self._best + gaps * self._unit
