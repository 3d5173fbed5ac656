"""Carry out one run of a comparison.

The study lives in memory and each finished trial is copied to the storage. That is one write a
trial, and an interrupted trial leaves nothing behind to count against its sampler's budget.
"""

import copy
import logging
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import optuna
from numpy.typing import ArrayLike
from optuna.pruners import BasePruner, NopPruner
from optuna.storages import BaseStorage, InMemoryStorage
from optuna.study import Study, StudyDirection
from optuna.trial import FrozenTrial, Trial, TrialState

from ..logs import quiet_optuna
from . import store
from .budget import SECONDS, Budget, Run, seconds_of
from .samplers import Factory
from .source import settings

type ObjectiveFunc = Callable[[Trial], Any]
type Callback = Callable[[Study, FrozenTrial], None]
type Progress = Callable[[float], Any]  # Takes the share of the run's budget that is used.

_logger = logging.getLogger(__name__)


class _StoppableStudy(Study):
    """A study that can be stopped under ask and tell; Optuna's allows it only in `optimize`."""

    stopped = False

    def stop(self) -> None:
        self.stopped = True


@dataclass(frozen=True)
class Experiment:
    """What the runs of a comparison share. `compare` documents the fields."""

    name: str
    objective: ObjectiveFunc
    samplers: dict[str, Factory]
    pruners: dict[str, BasePruner | None]
    budget: Budget
    directions: list[str]
    pending: int
    catch: tuple[type[Exception], ...]
    callbacks: Sequence[Callback]
    curve: Callable[[Study], ArrayLike] | None
    storage: str | BaseStorage | None

    def run(self, label: str, seed: int, progress: Progress = lambda share: None) -> Run:
        """Run one sampler with one seed, going on from its stored trials if there are any."""
        with quiet_optuna():
            study = self._new_study(label, seed)
            stored: Study = study
            if self.storage is not None:
                stored = Study(store.study_name(self.name, label, seed), self.storage)
                self._restore(study, stored)
            # Callbacks act on the running study, but know it by the name that it is stored under.
            trials, running = study.get_trials(), copy.copy(study)
            running.study_name = stored.study_name
            for trial in self._optimize(study, progress):
                trials.append(trial)
                if stored is not study:
                    store.append(stored, trial)
                for callback in self.callbacks:
                    draws = getattr(callback, "writes_to_storage", False)
                    callback(stored if draws else running, trial)
                study.stopped |= running.stopped
            curve = self.curve(study) if self.curve else None
        if stored is not study:
            stopped_by = self._stoppers() if study.stopped else None
            store.mark_finished(stored, study, self.budget, curve, stopped_by)
        sign = 1 if self.directions == ["minimize"] else -1
        return self.budget.read(trials, sign, curve)

    def _new_study(self, label: str, seed: int) -> _StoppableStudy:
        # Hyperband hashes the name: this one gives each sampler the same brackets.
        name, memory = f"seed {seed}", InMemoryStorage()
        directions = [StudyDirection[direction.upper()] for direction in self.directions]
        memory.create_new_study(directions, name)
        pruner = copy.deepcopy(self.pruners[label]) or NopPruner()
        return _StoppableStudy(name, memory, self.samplers[label](seed=seed), pruner)

    def _restore(self, study: _StoppableStudy, stored: Study) -> None:
        if trials := self.budget.started(stored.get_trials(deepcopy=False)):
            study.add_trials(trials)
            study.sampler.reseed_rng()  # Or it would draw its first trials all over again.
            study.stopped = store.read_tag(stored.user_attrs).get("stopped_by") == self._stoppers()

    def _stoppers(self) -> list[dict[str, Any]]:
        """Describe the callbacks: a run that was stopped goes on only if they have changed."""
        return [settings(callback, arguments_only=True) for callback in self.callbacks]

    def _optimize(self, study: _StoppableStudy, progress: Progress) -> Iterator[FrozenTrial]:
        """Yield each new trial as it finishes. The clock stands still while the caller has it."""
        earlier = study.get_trials(deepcopy=False)
        count, seconds = len(earlier), sum(map(seconds_of, earlier))
        running: deque[tuple[tuple[Trial, Any, TrialState | None], float]] = deque()
        while True:
            while len(running) < self.pending and not study.stopped:
                if self.budget.used(count, seconds) >= 1:
                    break
                start = time.time()
                running.append((self._evaluate(study.ask()), took := time.time() - start))
                count, seconds = count + 1, seconds + took
            if not running:
                return
            (outcome, took), start = running.popleft(), time.time()
            trial = study.tell(*outcome)
            telling = time.time() - start
            trial.system_attrs[SECONDS], seconds = took + telling, seconds + telling
            progress(self.budget.used(count, seconds))
            yield trial

    def _evaluate(self, trial: Trial) -> tuple[Trial, Any, TrialState | None]:
        try:
            return trial, self.objective(trial), None
        except optuna.TrialPruned:
            return trial, None, TrialState.PRUNED
        except self.catch as error:
            _logger.warning("Trial %d failed with %r.", trial.number, error)
            return trial, None, TrialState.FAIL
