"""A pruner that learns from the study's own curves."""

import threading
from datetime import datetime
from typing import Any

import numpy as np
from optuna import Study
from optuna.pruners import BasePruner
from optuna.trial import FrozenTrial

from ..surrogate import Surrogate
from ..surrogate.forecast import Forecast
from .blas import one_thread
from .cache import StudyCache
from .outcomes import LARGEST, signs

DIVERGED = 3  # Reports in a row that are NaN or infinitely bad, after which a trial is stopped.


class CurvePruner(BasePruner):
    """Stop a trial when it is unlikely to beat the best one. It works with any sampler.

    A trial goes on if it could win by gaining as much as one of the best trials still did after
    that step, as its own curve suggests, or as the surrogate expects of trials like it.
    Until one feasible trial is complete, only those that have diverged are stopped.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._cache: StudyCache | None = None
        self._reading: _Reading | None = None
        self._met: set[tuple[int, datetime | None, int]] = set()  # Who has asked, and when.

    def prune(self, study: Study, trial: FrozenTrial) -> bool:
        if not (reports := sorted(trial.intermediate_values.items())):
            return False
        steps, values = np.array(reports).T
        losses = signs(study.directions)[0] * values
        sound = losses < np.inf
        if not sound[-1]:
            return len(sound) >= DIVERGED and not sound[-DIVERGED:].any()
        steps, losses = steps[sound].astype(int), losses[sound].clip(-LARGEST, LARGEST)
        with self._lock:
            reading = self._read(study, trial)
            if not reading.forecast.is_behind(steps, losses):
                return False
            return not reading.is_slow_starter(trial.number, steps[-1], losses.min())

    def _read(self, study: Study, trial: FrozenTrial) -> _Reading:
        """Return the study as read since this trial first asked.

        Beside other workers, it is read again whenever the trial's reports have doubled.
        """
        alone = not (self._reading and self._reading.running > 1)
        doublings = 0 if alone else len(trial.intermediate_values).bit_length()
        key = trial.number, trial.datetime_start, doublings
        current = key in self._met and self._cache and self._cache.has_seen(study, trial)
        if not (self._reading and current):
            self._cache = StudyCache.read(study, self._cache)
            self._reading = _Reading(self._cache)
            self._met.add(key)
        return self._reading

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()  # It has no settings, and all that it holds is a cache.


class _Reading:
    """The forecast from one reading of a study, and its surrogate once that is needed."""

    def __init__(self, cache: StudyCache) -> None:
        self._cache, self._distributions = cache, cache.parameters.distributions()
        self._observations = cache.observations(self._distributions)
        self.forecast = Forecast(self._observations)
        self.running = self._observations.running.sum()
        self._surrogate: Surrogate | None = None

    def is_slow_starter(self, number: int, step: int, lowest: float) -> bool:
        seen = self._observations
        if not seen.placed[number]:
            return False
        with one_thread():
            self._surrogate = self._surrogate or Surrogate(
                seen, fit=self._cache.notes().get("kernel")
            )
            return self.forecast.is_slow_starter(self._surrogate, seen.points[number], step, lowest)
