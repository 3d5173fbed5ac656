"""One worker's loop. Workers need no leader: each reads from the study what is left to do."""

import math
import statistics
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import optuna
from optuna.exceptions import UpdateFinishedTrialError
from optuna.trial import FrozenTrial, TrialState
from sqlalchemy import URL

from .storage import HEARTBEAT, SharedStorage, lost_connection, open_storage

ERROR = "error"  # user attr: why a trial failed through its own fault
POLL = 0.2  # seconds between an idle worker's looks at the study
MAX_SKIPS = 300  # skipped trials in a row, after which nothing in the space is taken to be allowed

Watcher = Callable[[Sequence[FrozenTrial]], None]


@dataclass(frozen=True, repr=False)
class Job:
    """Everything that a worker needs, sent to it once.

    Attributes:
        trials: The study's total of trials with an outcome; see `has_outcome`.
        deadline: Given the trials so far, the `time.time()` by which the last should end.
        target: A value that ends the search once a trial reaches it, maximising.
        catch: The errors that fail one trial alone. Any other ends the worker.
        prepare: Called with its number of threads in each process that the search starts.
    """

    storage: URL
    study: str
    objective: Callable[[optuna.Trial], float]
    trials: float
    sampler: optuna.samplers.BaseSampler
    pruner: optuna.pruners.BasePruner = field(default_factory=optuna.pruners.NopPruner)
    deadline: Callable[[Sequence[FrozenTrial]], float] = lambda trials: math.inf
    target: float = math.inf
    catch: tuple[type[Exception], ...] = ()
    callbacks: Sequence[Callable[[optuna.Study, FrozenTrial], None]] = ()
    prepare: Callable[[int], None] | None = None
    heartbeat: int = HEARTBEAT


def was_skipped(trial: FrozenTrial) -> bool:
    """Whether the trial broke a constraint, and so gave up before doing any work."""
    return trial.state == TrialState.PRUNED and any(v > 0 for v in trial.constraints.values())


def has_outcome(trial: FrozenTrial) -> bool:
    """Whether the trial counts towards the total: interrupted and skipped ones do not."""
    if trial.state == TrialState.FAIL:
        return ERROR in trial.user_attrs
    return trial.state.is_finished() and not was_skipped(trial)


def leader(trials: Sequence[FrozenTrial]) -> FrozenTrial | None:
    """The complete trial of the highest value; the earliest, if there are several."""
    complete = (trial for trial in trials if trial.state == TrialState.COMPLETE)
    return max(complete, key=lambda trial: trial.values[0], default=None)


def work(job: Job, watch: Watcher | None = None, leave: threading.Event | None = None) -> None:
    """Run trials until the job is done. `watch` is shown the study's trials as they change."""
    with open_storage(job.storage, job.heartbeat) as storage:
        _Worker(job, storage, watch, leave or threading.Event()).run()


class _Abandoned(BaseException):
    """Leaves `optimize` without a result for a trial that is no longer ours to finish."""


class _Worker:
    def __init__(
        self, job: Job, storage: SharedStorage, watch: Watcher | None, leave: threading.Event
    ) -> None:
        self.job, self.storage, self.watch, self.leave = job, storage, watch, leave
        self.study = optuna.load_study(
            study_name=job.study, storage=storage, sampler=job.sampler, pruner=job.pruner
        )
        self.joined_at = len(self.study.get_trials(deepcopy=False))
        self.next_if_alone: int | None = 0

    def run(self) -> None:
        callbacks = [*self.job.callbacks, self.stop_if_done]
        while True:
            try:
                if self.wait_for_turn():
                    self.study.optimize(self.run_trial, callbacks=callbacks)
                return
            except _Abandoned:
                continue
            except Exception as error:
                if not lost_connection(error):
                    raise

    def stop_if_done(self, study: optuna.Study, trial: FrozenTrial) -> None:
        if not self.wait_for_turn():
            study.stop()

    def wait_for_turn(self) -> bool:
        """Whether to start a trial. While others run the last ones, stay in case they die."""
        while not self.leave.is_set():
            trials = self.storage.retry_orphans(self.study)
            if self.watch:
                self.watch(trials)
            running = sum(trial.state == TrialState.RUNNING for trial in trials)
            if self.trials_wanted(trials) > running:
                return True
            late = time.time() > self.job.deadline(trials) and any(map(has_outcome, trials))
            if late or not running:
                break
            self.leave.wait(POLL)
        return False

    def trials_wanted(self, trials: Sequence[FrozenTrial]) -> float:
        done = [trial for trial in trials if has_outcome(trial)]
        if (best := leader(done)) and best.values[0] >= self.job.target:
            return 0
        if len(trials) >= self.joined_at + MAX_SKIPS and all(map(was_skipped, trials[-MAX_SKIPS:])):
            return 0
        usual = statistics.median([t.duration.total_seconds() for t in done if t.duration] or [0])
        # However late it is, one trial runs: without one there is no winner.
        if time.time() + usual > self.job.deadline(trials):
            return 0 if done else 1
        return self.job.trials - len(done)

    def run_trial(self, trial: optuna.Trial) -> float:
        try:
            return math.nan if self.is_surplus(trial) else self.evaluate(trial)
        except Exception as error:
            # Either others gave us up for dead, or they will: the trial is retried both ways.
            if isinstance(error, UpdateFinishedTrialError) or lost_connection(error):
                raise _Abandoned from error
            raise

    def is_surplus(self, trial: optuna.Trial) -> bool:
        """Whether another worker saw the last free place when we did, and took it first."""
        if trial.number < self.job.trials:
            return False
        earlier = [t for t in self.study.get_trials(deepcopy=False) if t.number < trial.number]
        return sum(has_outcome(t) or not t.state.is_finished() for t in earlier) >= self.job.trials

    def evaluate(self, trial: optuna.Trial) -> float:
        self.reseed_in_company(trial)
        try:
            value = self.job.objective(trial)
        except self.job.catch as error:
            trial.set_user_attr(ERROR, f"{type(error).__name__}: {error}")
            return math.nan
        if math.isnan(value):
            trial.set_user_attr(ERROR, "The objective returned NaN.")
        if self.storage.get_trial(
            self.storage.trial_id(self.study, trial.number)
        ).state.is_finished():
            raise _Abandoned
        return value

    def reseed_in_company(self, trial: optuna.Trial) -> None:
        """Optuna's samplers, given one seed, repeat each other's trials and their own on resume."""
        if trial.number == self.next_if_alone:
            self.next_if_alone = trial.number + 1
        elif self.next_if_alone is not None:
            self.next_if_alone = None
            self.study.sampler.reseed_rng()
