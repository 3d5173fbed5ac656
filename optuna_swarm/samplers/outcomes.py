"""How each trial ended, as losses to minimise."""

from __future__ import annotations

import math
from operator import mul

from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from ..space import Array
from . import optuna_private
from .table import Table

RUNNING, COMPLETE, PRUNED, FAILED = range(4)
LARGEST = 1e300  # Leaves room to take differences.


class Outcomes:
    """What each trial measured. One with nothing finite to show has failed."""

    def __init__(self, directions: list[StudyDirection]) -> None:
        self._signs = [-1 if d == StudyDirection.MAXIMIZE else 1 for d in directions]
        self._results = Table(1, range(2 + len(directions)))  # State, cost, losses.
        self._curves, self._constraints = Table(1), Table(1)

    def write(self, trial: FrozenTrial) -> None:
        """Take in a trial: as often as need be while it runs, then once."""
        row, state = trial.number, _state(trial)
        for table in (self._results, self._curves, self._constraints):
            table.clear_row(row)
        self._results.cells[0, row, 0] = state
        if state == RUNNING:
            return
        if trial.duration is not None:
            self._results.cells[0, row, 1] = trial.duration.total_seconds()
        if state == COMPLETE:
            self._results.cells[0, row, 2:] = [*map(mul, self._signs, trial.values)]
        reports = {
            s: self._signs[0] * v for s, v in trial.intermediate_values.items() if math.isfinite(v)
        }
        for table, values in (
            (self._curves, reports),
            (self._constraints, optuna_private.constraints(trial)),
        ):
            columns = table.columns(values)
            table.cells[0, row, columns] = list(values.values())

    def states(self, count: int) -> Array:
        return self._results.cells[0, :count, 0]

    def costs(self, count: int) -> Array:
        return self._results.cells[0, :count, 1]

    def losses(self, count: int) -> Array:
        return self._results.cells[0, :count, 2:].clip(-LARGEST, LARGEST)

    def curves(self, count: int) -> Array:
        return self._curves.cells[0, :count].clip(-LARGEST, LARGEST)

    def constraints(self, count: int) -> Array:
        return self._constraints.cells[0, :count].clip(-LARGEST, LARGEST)


def _state(trial: FrozenTrial) -> int:
    if not trial.state.is_finished():
        return RUNNING
    if trial.state == TrialState.COMPLETE and all(map(math.isfinite, trial.values)):
        return COMPLETE
    if trial.state == TrialState.PRUNED and (step := trial.last_step) is not None:
        return PRUNED if math.isfinite(trial.intermediate_values[step]) else FAILED
    return FAILED
