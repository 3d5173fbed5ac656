"""One worker's loop: `study.optimize`, made to share a total of trials with other workers."""

import math
import statistics
import threading
import time
from collections.abc import Sequence

import optuna
from optuna.trial import FrozenTrial, TrialState

from .job import ERROR, Job, Watcher, has_outcome, is_out_of_memory, was_skipped
from .storage import SharedStorage, lost_connection, open_storage

POLL_INTERVAL = 0.2  # seconds between an idle worker's looks at the study
MAX_SKIPS = 300  # skipped trials in a row, after which nothing in the space is taken to be allowed


def run_worker(job: Job, watch: Watcher | None = None, stop: threading.Event | None = None) -> None:
    """Run trials in this thread until the job is done, or `stop` is set."""
    with open_storage(job.storage, job.heartbeat_interval) as storage:
        _Worker(job, storage, watch, stop or threading.Event()).run()


class _Abandoned(BaseException):
    """Leaves `optimize` without a result for a trial that is no longer ours to finish."""


class _Worker:
    def __init__(
        self, job: Job, storage: SharedStorage, watch: Watcher | None, stop: threading.Event
    ) -> None:
        self.job, self.storage, self.watch, self.stop = job, storage, watch, stop
        self.study = optuna.load_study(
            study_name=job.study_name, storage=storage, sampler=job.sampler, pruner=job.pruner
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
        while not self.stop.is_set():
            trials = self.storage.retry_stale_trials(self.study)
            if self.watch:
                self.watch(trials)
            running = sum(trial.state == TrialState.RUNNING for trial in trials)
            if self.trials_wanted(trials) > running:
                return True
            late = time.time() > self.job.deadline(trials) and any(map(has_outcome, trials))
            if late or not running:
                break
            self.stop.wait(POLL_INTERVAL)
        return False

    def trials_wanted(self, trials: Sequence[FrozenTrial]) -> float:
        recent = trials[self.joined_at :][-MAX_SKIPS:]
        if self.job.stop_when(trials) or sum(map(was_skipped, recent)) == MAX_SKIPS:
            return 0
        done = [trial for trial in trials if has_outcome(trial)]
        usual = statistics.median([t.duration.total_seconds() for t in done if t.duration] or [0])
        if time.time() + usual > self.job.deadline(trials):
            return 0 if done else 1  # however late it is, a study needs one result
        return self.job.n_trials - len(done)

    def run_trial(self, trial: optuna.Trial) -> float | Sequence[float]:
        """Optuna's objective. It fails a trial that returns NaN, and carries on."""
        try:
            if self.is_surplus(trial):
                return math.nan
            self.reseed_unless_alone(trial)
            values = self.evaluate(trial)
            if self.storage.is_finished(self.study, trial.number):
                raise _Abandoned
            return values
        except Exception as error:
            # Either others gave us up for dead, or they will: the trial is retried both ways.
            taken = isinstance(error, optuna.exceptions.UpdateFinishedTrialError)
            if taken or lost_connection(error):
                raise _Abandoned from error
            raise

    def is_surplus(self, trial: optuna.Trial) -> bool:
        """Whether another worker saw the last free place when we did, and took it first."""
        if trial.number < self.job.n_trials:
            return False
        earlier = [t for t in self.study.get_trials(deepcopy=False) if t.number < trial.number]
        taken = sum(has_outcome(t) or not t.state.is_finished() for t in earlier)
        return taken >= self.job.n_trials

    def reseed_unless_alone(self, trial: optuna.Trial) -> None:
        """Optuna's samplers, given one seed, repeat each other's trials and their own on resume."""
        if trial.number == self.next_if_alone:
            self.next_if_alone = trial.number + 1
        elif self.next_if_alone is not None:
            self.next_if_alone = None
            self.study.sampler.reseed_rng()

    def evaluate(self, trial: optuna.Trial) -> float | Sequence[float]:
        """Call the objective. A failure of its own is recorded, so that it counts as an outcome."""
        try:
            returned = self.job.objective(trial)
        except Exception as error:
            if not (isinstance(error, self.job.catch) or is_out_of_memory(error)):
                raise
            trial.set_user_attr(ERROR, f"{type(error).__name__}: {error}")
            return math.nan
        values = returned if isinstance(returned, Sequence) else [returned]
        if len(values) != len(self.study.directions) or any(map(math.isnan, values)):
            trial.set_user_attr(ERROR, f"The objective returned {returned!r}.")
        return returned
