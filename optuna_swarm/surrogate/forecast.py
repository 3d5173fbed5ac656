"""Foresee from a study's learning curves whether a running trial could still end best."""

from __future__ import annotations

import numpy as np

from ..space import Array, Observations
from ..space.curves import checkpoint, filled
from .model import Surrogate

WARM_UP, TOO_LATE = 0.1, 0.85  # The part of a full trial in which one may be stopped.
FEWEST = 3
PEERS = 2  # The best trials, any of whose remaining gains a trial is granted.
PEER_GAIN = 1.0
PACE = 0.5  # The share of its recent pace, by log step, that a trial is taken to keep up.
NOISE = 1.0
STD = 1.0


class Forecast:
    """What the complete trials' curves say. Each curve counts by its lowest loss so far."""

    def __init__(self, observations: Observations) -> None:
        seen, self._steps = observations, observations.steps
        rows = np.flatnonzero(seen.complete & ~np.isnan(seen.curves).all(axis=1))
        self._rows = rows = rows[np.lexsort((seen.losses[rows, 0], seen.violation[rows]))]
        self._bar, self._end = np.inf, -1
        if not len(rows) or seen.violation[rows[0]]:
            return  # There is no feasible result to beat yet.
        curves = filled(seen.curves[rows])
        lowest = np.where(np.isnan(curves), np.nan, np.fmin.accumulate(curves, axis=1))
        ends = np.nanmin(curves, axis=1)
        self._gains = lowest - ends[:, None]  # What each trial still gained after each step.
        reached = ~np.isnan(curves)
        self._bar, self._end = ends[0], self._steps[reached.any(axis=0)][-1]
        peers = reached & (reached.cumsum(axis=0) <= PEERS)
        self._peer_gain = np.where(
            reached.any(axis=0), np.where(peers, self._gains, 0).max(axis=0), np.inf
        )
        self._noise = np.nanmean((curves - lowest)[:PEERS])

    def shortfall(self, steps: Array, losses: Array) -> float:
        """Return by how much a curve would miss the best result, even if it went on well.

        At most zero means that it may yet win, or that it is too early or too late to say.
        """
        step = steps[-1]
        if len(steps) < FEWEST or not WARM_UP <= (step + 1) / (self._end + 1 or np.inf) <= TOO_LATE:
            return 0.0
        lowest = np.minimum.accumulate(losses)
        half = max(np.searchsorted(steps, step // 2, "right") - 1, 0)
        pace = (lowest[half] - lowest[-1]) / np.log((step + 1) / (steps[half] + 1))
        own_gain = PACE * pace * np.log((self._end + 1) / (step + 1))
        gain = max(own_gain, PEER_GAIN * self._peer_gain[self._column(step)])
        return lowest[-1] - gain - NOISE * self._noise - self._bar

    def spares(self, surrogate: Surrogate, point: Array, step: int, lowest: float) -> bool:
        """Say whether trials like the one at ``point`` gained enough after ``step`` to win."""
        gains = np.full(len(surrogate.observations.numbers), np.nan)
        gains[self._rows] = self._gains[:, self._column(step)]
        mean, std = surrogate.regress(gains, point[None])
        return bool(lowest - mean[0] - STD * std[0] <= self._bar)

    def _column(self, step: int) -> int:
        return max(int(np.searchsorted(self._steps, checkpoint(step), "right")) - 1, 0)
