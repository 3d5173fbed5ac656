"""How each trial ended, as losses to minimise."""

from __future__ import annotations

import math
from array import array
from collections import defaultdict

import numpy as np
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from ..swarm.ranking import estimate_final
from ..swarm.space import Array
from .table import Table

RUNNING, COMPLETE, PRUNED, FAILED = range(4)
LARGEST = 1e300  # Leaves room to take differences.


class Outcomes:
    """Each trial's state, losses and constraints. One with nothing finite to show has failed."""

    def __init__(self, directions: list[StudyDirection]) -> None:
        self._signs = [-1 if d == StudyDirection.MAXIMIZE else 1 for d in directions]
        self._results = Table(1, map(str, range(2 + len(directions))))  # State, step, losses.
        self._constraints = Table(1)
        # Step -> what each complete trial reported there, and where it ended.
        self._curves: dict[int, array[float]] = defaultdict(lambda: array("d"))

    def write(self, trial: FrozenTrial) -> None:
        """Take in a trial: as often as need be while it runs, then once."""
        row = trial.number
        self._results.clear_row(row)
        self._constraints.clear_row(row)
        state, step, values = _outcome(trial)
        losses = [sign * value for sign, value in zip(self._signs, values, strict=False)]
        self._results.cells[0, row, : 2 + len(losses)] = state, step, *losses
        if state == COMPLETE:
            for step, value in trial.intermediate_values.items():
                if math.isfinite(value):
                    self._curves[step].extend((self._signs[0] * value, losses[0]))
        if state != RUNNING and (constraints := trial.constraints):
            columns = self._constraints.columns(constraints)
            self._constraints.cells[0, row, columns] = list(constraints.values())

    def states(self, count: int) -> Array:
        """Return the state of the first ``count`` trials."""
        return self._results.cells[0, :count, 0]

    def constraints(self, count: int) -> Array:
        """Return their constraints, (count, constraints), NaN where not set."""
        return self._constraints.cells[0, :count].clip(-LARGEST, LARGEST)

    def losses(self, count: int) -> Array:
        """Return their losses, (count, objectives). A pruned trial's is an estimate."""
        results = self._results.cells[0, :count]
        states, steps, losses = results[:, 0], results[:, 1], results[:, 2:]
        losses = losses.clip(-LARGEST, LARGEST)
        if (states == PRUNED).any() and (states == COMPLETE).any():
            worst = losses[states == COMPLETE].max()
            for step in np.unique(steps[states == PRUNED]):
                rows, peers = steps == step, np.reshape(self._curves[int(step)], (-1, 2))
                peers = peers.clip(-LARGEST, LARGEST).T
                losses[rows] = estimate_final(losses[rows], *peers) if peers.size else worst
        return losses


def _outcome(trial: FrozenTrial) -> tuple[int, float, list[float]]:
    if not trial.state.is_finished():
        return RUNNING, math.nan, []
    if trial.state == TrialState.COMPLETE and all(map(math.isfinite, trial.values)):
        return COMPLETE, math.nan, trial.values
    if trial.state == TrialState.PRUNED and (step := trial.last_step) is not None:
        report = trial.intermediate_values[step]
        if math.isfinite(report):
            return PRUNED, step, [report]
    return FAILED, math.nan, []
