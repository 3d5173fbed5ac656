"""What each trial measured, as losses to minimise."""

import math
from numbers import Real
from typing import Any

import numpy as np
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from ..space import Array
from ..space.curves import checkpoints
from . import optuna_private
from .table import Table

RUNNING, COMPLETE, PRUNED, FAILED = range(4)
LARGEST = 1e300  # Leaves room to take differences.


def signs(directions: list[StudyDirection]) -> Array:
    """Return what turns each objective's values into losses, and back."""
    return np.array([-1.0 if d == StudyDirection.MAXIMIZE else 1.0 for d in directions])


class Outcomes:
    """Each trial's state, cost, losses, curve and constraints.

    A trial with nothing finite to show has failed. ``cost`` is "duration" or a user attr's name.
    """

    def __init__(self, directions: list[StudyDirection], cost: str | None) -> None:
        self._signs, self._cost = signs(directions), cost
        self._results = Table(1, range(2 + len(directions)))  # State, cost, losses.
        self._curves, self._constraints = Table(1), Table(1)

    def write(self, trial: FrozenTrial) -> None:
        """Take in a trial: as often as need be while it runs, then once."""
        row, state = trial.number, _state(trial)
        for table in (self._results, self._curves, self._constraints):
            table.clear_row(row)
        results = self._results.cells[0, row]
        results[0] = state
        if state == RUNNING:
            return
        results[1] = self._cost_of(trial)
        if state == COMPLETE:
            results[2:] = (self._signs * trial.values).clip(-LARGEST, LARGEST)
        if trial.intermediate_values:
            curve = checkpoints(trial.intermediate_values)
            losses = self._signs[0] * np.clip(list(curve.values()), -LARGEST, LARGEST)
            self._curves.write(0, row, curve, losses)
        if constraints := optuna_private.constraints(trial):
            values = np.clip(list(constraints.values()), -LARGEST, LARGEST)
            self._constraints.write(0, row, constraints, values)

    def fields(self, rows: Array | slice) -> dict[str, Array]:
        """Return the fields of `Observations` that tell how some trials ended."""
        results = self._results.cells[0, rows]
        return {
            "complete": results[:, 0] == COMPLETE,
            "failed": results[:, 0] == FAILED,
            "running": results[:, 0] == RUNNING,
            "costs": results[:, 1],
            "losses": results[:, 2:],
            "steps": np.array(self._curves.names),
            "curves": self._curves.cells[0, rows],
            "constraints": self._constraints.cells[0, rows],
        }

    def _cost_of(self, trial: FrozenTrial) -> float:
        cost: Any = trial.user_attrs.get(self._cost) if self._cost else None
        if self._cost == "duration" and trial.duration:
            cost = trial.duration.total_seconds()
        known = isinstance(cost, Real) and 0 <= float(cost) < LARGEST
        return float(cost) if known else math.nan


def _state(trial: FrozenTrial) -> int:
    if not trial.state.is_finished():
        return RUNNING
    if trial.state == TrialState.COMPLETE and all(map(math.isfinite, trial.values)):
        return COMPLETE
    if trial.state == TrialState.PRUNED and (step := trial.last_step) is not None:
        return PRUNED if math.isfinite(trial.intermediate_values[step]) else FAILED
    return FAILED
