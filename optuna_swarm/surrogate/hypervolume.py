"""Estimate what a point would add to a Pareto front's hypervolume, for any number of objectives.

Along a ray from the reference point, a front dominates everything up to some length. The
hypervolume is proportional to the mean over random rays of that length to the power of the number
of objectives (Zhang and Golovin, 2020).
"""

import numpy as np

from ..space import Array
from ..space.ranking import in_units, pareto_front, span

RAYS = 128


class HypervolumeGain:
    """Scores points against the front of ``losses``, (trials, objectives)."""

    def __init__(self, losses: Array, rng: np.random.Generator) -> None:
        front = losses[pareto_front(losses)]
        # The user's reference point is unknown, so each proposal assumes another.
        margin = 0.1 * 10 ** rng.random() * span(front if len(front) > 1 else losses)
        self._reference = front.max(axis=0) + margin
        self._extent = self._reference - front.min(axis=0) + np.spacing(np.abs(self._reference))
        rays = np.abs(rng.standard_normal((losses.shape[1], 1, RAYS))) + 1e-9
        self._rays = rays / np.linalg.norm(rays, axis=0)
        self._covered = self._lengths(front).max(axis=0)

    def __call__(self, losses: Array) -> Array:
        """Return each point's gain as a length or, if it has none, minus how far it lags."""
        lengths, objectives = self._lengths(losses), losses.shape[1]
        lead = (lengths - self._covered).max(axis=1)
        gain = np.maximum(lengths, self._covered) ** objectives - self._covered**objectives
        return np.where(lead > 0, gain.mean(axis=1) ** (1 / objectives), lead)

    def _lengths(self, losses: Array) -> Array:
        room = in_units(self._reference - losses, self._extent)
        return (room.T[:, :, None] / self._rays).min(axis=0)
