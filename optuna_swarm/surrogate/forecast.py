"""Foresee from a study's learning curves whether a running trial could still end best."""

import numpy as np

from ..space import Array, Observations
from ..space.curves import checkpoint, filled
from .model import Surrogate

WARM_UP, TOO_LATE = 0.15, 0.85  # The part of the longest trial in which one may be stopped.
FEWEST = 3  # Reports that it takes to see a curve bend.
PEERS = 2  # The best trials, either of whose remaining gains a trial is granted.
FASTEST = 1.3  # The most by which a curve's gain is taken to grow as its steps double.


class Forecast:
    """What the complete trials' curves say. A curve counts by its lowest loss so far."""

    def __init__(self, observations: Observations) -> None:
        seen, self._steps = observations, observations.steps
        rows = seen.best_first(np.flatnonzero(seen.complete & ~np.isnan(seen.curves).all(axis=1)))
        self._rows, self._length = rows, np.inf
        if not len(rows) or seen.violation[rows[0]]:
            return  # There is no feasible result to beat yet.
        curves = filled(seen.curves[rows])
        reached, ends = ~np.isnan(curves), np.nanmin(curves, axis=1)
        lowest = np.where(reached, np.fmin.accumulate(curves, axis=1), np.nan)
        self._gains = lowest - ends[:, None]  # What each trial still gained after each step.
        self._length = self._steps[reached.any(axis=0)][-1] + 1
        peer_gains = np.where(reached & (reached.cumsum(axis=0) <= PEERS), self._gains, 0)
        self._peer_gain = np.where(reached.any(axis=0), peer_gains.max(axis=0), np.inf)
        noise = np.nanmean((curves - lowest)[:PEERS])
        self._bar = ends[0] + noise  # What a trial must be able to reach.

    def is_behind(self, steps: Array, losses: Array) -> bool:
        """Say whether a curve would miss the best result, even if it went on well."""
        if len(steps) < FEWEST or not WARM_UP <= (steps[-1] + 1) / self._length <= TOO_LATE:
            return False
        lowest = np.minimum.accumulate(losses)
        own_gain = _extrapolated_gain(np.log1p(steps), lowest, np.log(self._length))
        return lowest[-1] - max(own_gain, self._peer_gain[self._column(steps[-1])]) > self._bar

    def is_slow_starter(self, surrogate: Surrogate, point: Array, step: int, lowest: float) -> bool:
        """Say whether trials like the one at ``point`` gained enough after ``step`` to win."""
        gains = np.full(len(surrogate.observations.numbers), np.nan)
        gains[self._rows] = self._gains[:, self._column(step)]
        return lowest - surrogate.regress(gains, point[None])[0] <= self._bar

    def _column(self, step: int) -> int:
        return max(int(np.searchsorted(self._steps, checkpoint(step), "right")) - 1, 0)


def _extrapolated_gain(times: Array, losses: Array, end: float) -> float:
    """Return what a falling curve would still gain by the ``end`` as a power law. Times are logs.

    Such a curve gains a fixed ratio as much in each span of log time as in the one before.
    """
    span = min(np.log(2), (times[-1] - times[0]) / 2)
    earlier, latest = -np.diff(np.interp(times[-1] - span * np.array([2, 1, 0]), times, losses))
    fastest, spans = FASTEST ** (span / np.log(2)), (end - times[-1]) / span
    ratio = latest / earlier if latest < fastest * earlier else fastest
    return latest * (spans if abs(ratio - 1) < 1e-9 else ratio * (1 - ratio**spans) / (1 - ratio))
