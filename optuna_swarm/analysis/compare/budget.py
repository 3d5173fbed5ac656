"""When a run ends, and what it had found by each point of its budget."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from optuna.trial import FrozenTrial

from ..trials import is_scored

SECONDS = "optuna_swarm:seconds"  # A trial's system attr: MySQL rounds durations to a second.
TIME_STEPS = 1000


class Run(NamedTuple):
    """One sampler's result with one seed.

    Attributes:
        curve, trials: The best value so far, and the number of finished trials, after each trial
            of the budget or each step of its time.
        params: The best parameters found within the budget.
        seconds: What its trials took, sampling and pruning included.
    """

    curve: np.ndarray
    trials: np.ndarray
    params: dict[str, Any]
    seconds: float


def seconds_of(trial: FrozenTrial) -> float:
    """Return what a finished trial took. Comparisons of format 1 have only its duration."""
    return trial.system_attrs.get(SECONDS, trial.duration.total_seconds() if trial.duration else 0)


@dataclass
class Budget:
    """A run ends after ``n_trials`` or ``timeout`` seconds, whichever is given and comes first."""

    n_trials: int | None
    timeout: float | None

    def __post_init__(self) -> None:
        n_trials, timeout = self.n_trials, self.timeout
        if n_trials is not None and not (isinstance(n_trials, Integral) and n_trials >= 1):
            raise ValueError(f"n_trials={n_trials!r} must be a whole number, 1 or more.")
        if timeout is not None and not (isinstance(timeout, Real) and 0 < timeout < inf):
            raise ValueError(f"timeout={timeout!r} must be a number of seconds above 0.")
        # NumPy's numbers are no JSON.
        self.n_trials, self.timeout = n_trials and int(n_trials), timeout and float(timeout)

    def used(self, trials: int, seconds: float) -> float:
        """Return the share of the budget that is gone; at 1 no further trial starts."""
        return min(1.0, max(trials / (self.n_trials or inf), seconds / (self.timeout or inf)))

    def covers(self, other: Budget) -> bool:
        """Tell whether a run that used up this budget has used up ``other`` too."""
        limits = [(self.n_trials, other.n_trials), (self.timeout, other.timeout)]
        return all((ours or inf) >= (theirs or inf) for ours, theirs in limits)

    def started(self, trials: Sequence[FrozenTrial]) -> list[FrozenTrial]:
        """Return the first of a run's trials: those that start within the budget."""
        starts = np.cumsum([0, *map(seconds_of, trials)])
        return [trial for i, trial in enumerate(trials) if self.used(i, starts[i]) < 1]

    def read(self, trials: Sequence[FrozenTrial], sign: int, curve: ArrayLike | None) -> Run:
        """Score a run by ``curve``, or else by its best value: the lowest ``sign * value``.

        Pruned, failed and infeasible trials spend budget only, as does one that ends too late.
        """
        trials = self.started(trials)
        ends = np.cumsum([seconds_of(trial) for trial in trials])
        if self.timeout is None:
            # A run that was stopped early keeps what it found.
            finished = np.arange(1, (self.n_trials or 0) + 1).clip(max=len(trials))
        else:
            finished = np.searchsorted(ends, time_steps(self.timeout), side="right")
        params: dict[str, Any] = {}
        if curve is None:
            in_time = trials[: finished[-1]]
            losses = [sign * trial.values[0] if is_scored(trial) else inf for trial in in_time]
            curve = sign * np.minimum.accumulate(losses)
            params = trials[np.argmin(losses)].params if min(losses, default=inf) < inf else {}
        scores = np.r_[np.nan, np.asarray(curve, dtype=float)]
        return Run(scores.take(finished, mode="clip"), finished, params, float(ends[-1]))


def time_steps(timeout: float, count: int = TIME_STEPS) -> np.ndarray:
    """Return the times at which a run's best value is read: equal steps, up to ``timeout``."""
    return np.arange(1, count + 1) * timeout / count
