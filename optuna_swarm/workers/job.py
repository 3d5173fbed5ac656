"""What workers are asked to do, and which trials count as done."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import optuna
from optuna.trial import FrozenTrial, TrialState
from sqlalchemy import URL

from .storage import HEARTBEAT_INTERVAL

ERROR = "error"  # user attr: why a trial failed through its own fault

# Native libraries raise a bare RuntimeError. In order: PyTorch's CPU allocator on POSIX and on
# Windows, CUDA and Apple's GPU, and C++ itself under GCC or Clang and under MSVC.
_OUT_OF_MEMORY = re.compile(
    "can't allocate memory|not enough memory|out of memory|bad_alloc|bad allocation"
)

type Watcher = Callable[[Sequence[FrozenTrial]], None]


@dataclass(frozen=True, kw_only=True, repr=False)
class Job:
    """Everything that a worker needs, sent to it once.

    Attributes:
        storage: The database that holds the study, from `parse_url`.
        n_trials: The study's total of trials with an outcome; see `has_outcome`.
        deadline: Given the trials so far, the `time.time()` by which the last should end.
        stop_when: Given the trials so far, whether to start no more.
        catch: The errors that fail one trial alone, as running out of memory always does.
            Any other ends the worker.
        initializer: Called with its number of threads in each worker but the calling process.
        heartbeat_interval: The seconds between a running trial's signs of life.
    """

    storage: URL
    study_name: str
    objective: Callable[[optuna.Trial], float | Sequence[float]]
    n_trials: float
    sampler: optuna.samplers.BaseSampler
    pruner: optuna.pruners.BasePruner = field(default_factory=optuna.pruners.NopPruner)
    deadline: Callable[[Sequence[FrozenTrial]], float] = lambda trials: math.inf
    stop_when: Callable[[Sequence[FrozenTrial]], bool] = lambda trials: False
    catch: tuple[type[Exception], ...] = ()
    callbacks: Sequence[Callable[[optuna.Study, FrozenTrial], None]] = ()
    initializer: Callable[[int], None] | None = None
    heartbeat_interval: int = HEARTBEAT_INTERVAL


def was_skipped(trial: FrozenTrial) -> bool:
    """Whether the trial broke a constraint, and so gave up before doing any work."""
    return trial.state == TrialState.PRUNED and any(v > 0 for v in trial.constraints.values())


def has_outcome(trial: FrozenTrial) -> bool:
    """Whether the trial counts towards the total: interrupted and skipped ones do not."""
    if trial.state == TrialState.FAIL:
        return ERROR in trial.user_attrs
    return trial.state.is_finished() and not was_skipped(trial)


def is_out_of_memory(error: BaseException) -> bool:
    """Whether the error says that memory ran out, on any system or device."""
    if isinstance(error, RuntimeError):
        return bool(_OUT_OF_MEMORY.search(str(error)))
    return isinstance(error, MemoryError)
