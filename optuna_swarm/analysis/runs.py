"""One run of a comparison: one sampler, one seed, one study.

The study lives in memory and each finished trial is copied to the storage. That is one write a
trial, and an interrupted trial leaves nothing behind to count against its sampler's budget.
"""

import copy
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import optuna
from numpy.typing import ArrayLike
from optuna.pruners import BasePruner
from optuna.storages import BaseStorage
from optuna.study import Study, StudyDirection
from optuna.trial import FrozenTrial, Trial, TrialState

from . import attrs
from .entrants import Factory

FORMAT = 1
Objective = Callable[[Trial], Any]
Callback = Callable[[Study, FrozenTrial], None]


class Outcome(NamedTuple):
    """A run's best value so far, shaped (trials,), and its best parameters."""

    curve: np.ndarray
    params: dict[str, Any]


def is_scored(trial: FrozenTrial) -> bool:
    """Tell whether a trial can be a study's best: complete, and within its constraints."""
    return trial.state == TrialState.COMPLETE and all(c <= 0 for c in trial.constraints.values())


def read_outcome(study: Study, n_trials: int, curve: ArrayLike | None = None) -> Outcome:
    """Score the first ``n_trials``. Pruned, failed and infeasible trials spend budget only."""
    trials = study.get_trials(deepcopy=False)[:n_trials]
    params: dict[str, Any] = {}
    if curve is None:
        sign = -1 if study.direction == StudyDirection.MAXIMIZE else 1
        costs = [sign * trial.values[0] if is_scored(trial) else np.inf for trial in trials]
        curve = sign * np.minimum.accumulate(costs)
        params = trials[np.argmin(costs)].params if min(costs) < np.inf else {}
    values = np.asarray(curve, dtype=float)[:n_trials]
    # A sampler that has exhausted its grid stops early, and keeps what it found.
    return Outcome(np.pad(values, (0, n_trials - len(values)), mode="edge"), params)


@contextmanager
def quiet_optuna() -> Iterator[None]:
    """Hold back Optuna's line a trial, which would bury the progress bar."""
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(max(verbosity, optuna.logging.WARNING))
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)


@dataclass(frozen=True)
class Race:
    """What all runs of a comparison share. `compare` documents the fields."""

    objective: Objective
    n_trials: int
    directions: list[str]
    pruner: BasePruner | None
    pending: int
    catch: tuple[type[Exception], ...]
    callbacks: Sequence[Callback]
    curve: Callable[[Study], ArrayLike] | None
    storage: str | BaseStorage | None

    def run(self, name: str, factory: Factory, seed: int, tick: Callable[[], Any]) -> Outcome:
        """Finish the study called ``name``, calling ``tick`` for each trial, old or new."""
        with quiet_optuna():
            study = optuna.create_study(
                # Hyperband hashes the name: this one gives each sampler the same brackets.
                study_name=f"seed {seed}",
                sampler=factory(seed=seed),
                pruner=copy.deepcopy(self.pruner) or optuna.pruners.NopPruner(),
                directions=[StudyDirection[direction.upper()] for direction in self.directions],
            )
            stored = self._restore(study, name) if self.storage else study
            done = len(study.get_trials(deepcopy=False))
            for _ in range(done):
                tick()

            def record(_: Study, trial: FrozenTrial) -> None:
                if stored is not study:
                    _append(stored, trial)
                for callback in self.callbacks:
                    callback(stored, trial)
                tick()

            self._optimize(study, self.n_trials - done, record)
        outcome = read_outcome(study, self.n_trials, self.curve(study) if self.curve else None)
        if stored is not study:
            self._mark_finished(stored, study, outcome)
        return outcome

    def _restore(self, study: Study, name: str) -> Study:
        assert self.storage is not None
        stored = optuna.load_study(study_name=name, storage=self.storage)
        if trials := stored.get_trials(deepcopy=False)[: self.n_trials]:
            study.add_trials(trials)
            study.sampler.reseed_rng()  # Or it would draw its first trials all over again.
        return stored

    def _optimize(self, study: Study, n_trials: int, record: Callback) -> None:
        if self.pending == 1:
            study.optimize(self.objective, n_trials, catch=self.catch, callbacks=[record])
            return
        running: deque[tuple[Trial, Any, TrialState | None]] = deque()
        for left in reversed(range(n_trials)):
            running.append(self._evaluate(study.ask()))
            while running and (len(running) == self.pending or not left):
                record(study, study.tell(*running.popleft()))

    def _evaluate(self, trial: Trial) -> tuple[Trial, Any, TrialState | None]:
        try:
            return trial, self.objective(trial), None
        except optuna.TrialPruned:
            return trial, None, TrialState.PRUNED
        except self.catch:
            return trial, None, TrialState.FAIL

    def _mark_finished(self, stored: Study, study: Study, outcome: Outcome) -> None:
        for key, value in study.user_attrs.items():
            stored.set_user_attr(key, value)
        tag = stored.user_attrs[attrs.COMPARISON]
        if self.n_trials >= tag.get("n_trials", 0):
            # As text, because JSON has no infinity.
            curve = list(map(str, outcome.curve)) if self.curve else None
            stored.set_user_attr(
                attrs.COMPARISON, tag | {"n_trials": self.n_trials, "curve": curve}
            )


def _append(stored: Study, trial: FrozenTrial) -> None:
    if len(stored.get_trials(deepcopy=False)) != trial.number:
        raise RuntimeError(
            f"Something else is adding trials to the study {stored.study_name!r}. "
            "Run one copy of a comparison at a time, and use n_jobs for more workers."
        )
    stored.add_trial(trial)
