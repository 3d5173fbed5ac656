"""Everything that some trials say, as arrays with one row a trial."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .conditions import LONG_RUN, Conditions
from .cube import Array, Space
from .visited import SAME, Visited


@dataclass(frozen=True)
class Observations:
    """NaN marks whatever is unknown.

    Attributes:
        space: The cube that the coordinates refer to.
        numbers: Each row's trial number in its own study, ascending. There may be gaps.
        asked: The coordinates that each objective asked for, (trials, dimensions).
        planned: The ones proposed to it, asked for or not, and not snapped to the grid.
        floored: Where a coordinate sits on the lower end of a range that its trial narrowed.
        capped: Likewise for the upper end.
        losses: (trials, objectives). Only complete trials have them.
        curves: The losses reported along the way, (trials, checkpoints).
        costs: What each finished trial cost.
        constraints: (trials, constraints). At most zero is feasible.
        complete: Trials that ran to the end, with finite losses. Only these may lead.
        failed: Trials that ended with nothing to show.
        running: Trials that have not ended.
    """

    space: Space
    numbers: Array
    asked: Array
    planned: Array
    floored: Array
    capped: Array
    losses: Array
    curves: Array
    costs: Array
    constraints: Array
    complete: Array
    failed: Array
    running: Array

    @cached_property
    def pruned(self) -> Array:
        """Trials that were stopped early, with part of a curve to show."""
        return ~(self.complete | self.failed | self.running)

    @cached_property
    def violation(self) -> Array:
        """The sum of each trial's broken constraints."""
        return np.fmax(self.constraints, 0).sum(axis=1)

    @cached_property
    def conditions(self) -> Conditions:
        """Which parameters switch which others on.

        A trial that failed or was killed may lack a parameter for that reason alone, so it is no
        witness. A running trial counts as killed once many later ones have ended.
        """
        overtaken = (~self.running)[::-1].cumsum()[::-1] >= LONG_RUN
        cut_short = self.failed | (self.running & overtaken)
        return Conditions(self.space, self.asked[self._started & ~cut_short])

    @cached_property
    def points(self) -> Array:
        """What each trial evaluates. One that may have been cut short follows its plan."""
        points = self.asked.copy()
        rows = np.flatnonzero(self.running | self.failed)
        if len(rows):
            asked = self.asked[rows]
            plan = np.where(np.isnan(asked), self.space.snap(self.planned[rows]), asked)
            points[rows] = np.where(np.isnan(asked), self.conditions.mask(plan), asked)
        return points

    @cached_property
    def placed(self) -> Array:
        """Which trials have a known point."""
        placed = self._started.copy()
        placed[~placed] = ~np.isnan(self.points[~placed]).all(axis=1)
        return placed

    @cached_property
    def visited(self) -> Visited:
        """The proposals that would repeat a trial."""
        lower = np.where(self.floored, -np.inf, self.points)
        upper = np.where(self.capped, np.inf, self.points)
        rows = np.flatnonzero(self._missing.any(axis=1) & self.placed)
        if len(rows):
            # A trial spans a coordinate that it passed over: the parameter was already in use,
            # and the trial was not cut short. Otherwise the conditions must rule it out.
            first_use = np.where(self._missing.all(axis=0), np.inf, self._missing.argmin(axis=0))
            passed_over = (rows[:, None] > first_use) & ~(self.running | self.failed)[rows, None]
            points = self.points[rows]
            inactive = np.isnan(self.conditions.mask(np.nan_to_num(points, nan=0.5)))
            spanned = np.isnan(points) & (passed_over | inactive)
            lower[rows] = np.where(spanned, -np.inf, lower[rows])
            upper[rows] = np.where(spanned, np.inf, upper[rows])
        return Visited(lower, upper)

    def positions(self, rows: Array, spare: Array) -> Array:
        """Return whole positions: the plan where it was followed, and ``spare`` for any gaps."""
        asked, planned = self.asked[rows], self.planned[rows]
        followed = np.isnan(asked) | (np.abs(self.space.snap(planned) - asked) <= SAME)
        positions = np.where(followed, planned, asked)
        return np.where(np.isnan(positions), spare, positions).clip(0, 1)

    @cached_property
    def _missing(self) -> Array:
        return np.isnan(self.asked)

    @cached_property
    def _started(self) -> Array:
        return np.logical_not(self._missing.all(axis=1))
