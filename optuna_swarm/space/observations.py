"""Everything that some trials say, as arrays with one row a trial."""

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from .conditions import LONG_RUN, Conditions
from .cube import Array, Space
from .visited import BEYOND, SAME, Visited


@dataclass(frozen=True)
class Observations:
    """NaN marks whatever is unknown.

    Attributes:
        space: The cube that the coordinates refer to.
        numbers: Each row's trial number in its own study, ascending. There may be gaps.
        asked: The coordinates that each objective asked for, (trials, dimensions).
        planned: The ones proposed to it, asked for or not, and not snapped to the grid.
        margins: How far around an asked coordinate its trial would have got the same value. This
            is 0 unless the coordinate is a position within a grid of that trial's own.
        losses: (trials, objectives). Only complete trials have them.
        steps: The checkpoints at which any trial has reported.
        curves: The losses reported there, (trials, checkpoints).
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
    margins: Array
    losses: Array
    steps: Array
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
        """Which parameters switch which others on."""
        return Conditions(self.space, self.asked[self._witnesses])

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
        margins = np.fmax(self.margins, 0)
        lower, upper = self.points - margins, self.points + margins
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
        floats = np.minimum(self.space.rounding, BEYOND / 10)  # Long studies get closer than SAME.
        return Visited(lower, upper, np.where(self.space.step > 0, SAME, floats))

    @cached_property
    def best(self) -> int:
        """The row of the best trial, by the order of `best_first`."""
        violation = np.where(self.complete, self.violation, np.inf)
        losses = np.where(self.complete & (violation == violation.min()), self.losses[:, 0], np.inf)
        return int(losses.argmin())

    @cached_property
    def outdated(self) -> Array:
        """The trials from before the objective gained a parameter, once later ones are complete.

        They had a value for it too, but nobody knows which.
        """
        outdated = np.zeros(len(self.numbers), bool)
        witnesses = np.flatnonzero(self._witnesses)
        for first in witnesses[self.conditions.gains]:
            if self.complete[first:].sum() >= 2 and self.complete[:first].sum() >= 2:
                outdated[:first] = True
        return outdated

    def best_first(self, rows: Array) -> Array:
        """Sort rows: complete trials first, then by violation, then by the first loss."""
        return rows[np.lexsort((self.losses[rows, 0], self.violation[rows], ~self.complete[rows]))]

    def take(self, rows: Array) -> Observations:
        """Return some of the trials."""
        by_trial = [f.name for f in fields(self) if f.name not in ("space", "steps")]
        return replace(self, **{name: getattr(self, name)[rows] for name in by_trial})

    def includes(self, point: Array) -> bool:
        """Say whether a trial agrees with ``point`` wherever both have a coordinate."""
        gaps = np.abs(self.points - point)
        return bool((~(gaps > SAME).any(axis=1) & (gaps <= SAME).any(axis=1)).any())

    def positions(self, rows: Array, spare: Array) -> Array:
        """Return whole positions: the plan where it was followed, and ``spare`` for any gaps."""
        asked, planned = self.asked[rows], self.planned[rows]
        followed = np.isnan(asked) | (np.abs(self.space.snap(planned) - asked) <= SAME)
        positions = np.where(followed, planned, asked)
        return np.where(np.isnan(positions), spare, positions).clip(0, 1)

    @cached_property
    def _witnesses(self) -> Array:
        """The trials whose absent parameters mean something.

        One that failed or was killed may lack a parameter for that reason alone. A running trial
        counts as killed once many later ones have ended.
        """
        overtaken = (~self.running)[::-1].cumsum()[::-1] >= LONG_RUN
        return self._started & ~(self.failed | (self.running & overtaken))

    @cached_property
    def _missing(self) -> Array:
        return np.isnan(self.asked)

    @cached_property
    def _started(self) -> Array:
        return np.logical_not(self._missing.all(axis=1))
