"""A study's finished trials as arrays, whichever sampler made them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from optuna.distributions import CategoricalDistribution
from optuna.study import Study, StudyDirection
from optuna.trial import FrozenTrial

from . import attrs
from .runs import is_scored

BATCH = 10  # Trials that stand in for a generation, where the sampler has none.


@dataclass(frozen=True)
class Axis:
    """One parameter across the trials.

    Attributes:
        values: Its number, or its category's index; NaN where a trial did not use it.
        low, high: The widest range it had, grown by half a step where it moves in steps.
        choices: The categories; none for a number.
    """

    name: str
    values: np.ndarray
    low: float
    high: float
    log: bool = False
    choices: tuple[Any, ...] = ()

    def unit(self) -> np.ndarray:
        """Return the values as shares of the range, on the parameter's own scale."""
        scale: Any = np.log if self.log else np.asarray
        return (scale(self.values) - scale(self.low)) / (scale(self.high) - scale(self.low))


@dataclass(frozen=True)
class History:
    """The finished trials and one objective. Arrays are shaped (trials,).

    Attributes:
        values: NaN unless the trial is complete, feasible and finite.
        sign: 1 when minimising and -1 when maximising, so ``sign * values`` is a cost.
        is_swarm: Whether members and generations were recorded, or are batches of trials.
    """

    trials: list[FrozenTrial]
    numbers: np.ndarray
    members: np.ndarray
    generations: np.ndarray
    values: np.ndarray
    sign: int
    value_name: str
    is_swarm: bool

    @classmethod
    def of(cls, study: Study, objective: int = 0) -> Self:
        """Read ``study``; ``objective`` picks one of several."""
        if objective not in range(len(study.directions)):
            last = len(study.directions) - 1
            raise ValueError(f"objective={objective!r} is not in this study. Pass 0 to {last}.")
        trials = [trial for trial in study.get_trials(deepcopy=False) if trial.state.is_finished()]
        numbers = np.array([trial.number for trial in trials], dtype=int)
        values = np.array([t.values[objective] if is_scored(t) else np.nan for t in trials])
        members, generations = column(trials, attrs.MEMBER), column(trials, attrs.GENERATION)
        recorded = (members >= 0) & (generations >= 0)
        size = int(members[recorded].max()) + 1 if recorded.any() else BATCH
        return cls(
            trials=trials,
            numbers=numbers,
            members=np.where(recorded, members, numbers % size).astype(int),
            generations=np.where(recorded, generations, numbers // size).astype(int),
            values=np.where(np.isfinite(values), values, np.nan),
            sign=-1 if study.directions[objective] == StudyDirection.MAXIMIZE else 1,
            value_name=value_names(study)[objective],
            is_swarm=bool(recorded.any()),
        )

    @property
    def generation_name(self) -> str:
        return "Generation" if self.is_swarm else f"Batch of {BATCH} trials"

    def ranking(self) -> np.ndarray:
        """Return the indices of the trials that have a value, best first."""
        order = np.argsort(self.sign * self.values, kind="stable")
        return order[: np.isfinite(self.values).sum()]

    def axes(self) -> dict[str, Axis]:
        """Return every parameter that can vary, by name."""
        names = dict.fromkeys(name for trial in self.trials for name in trial.params)
        axes = (_axis(name, self.trials) for name in names)
        return {axis.name: axis for axis in axes if axis is not None}


def value_names(study: Study) -> list[str]:
    """Return what each objective is called."""
    several = [f"Objective {i}" for i in range(len(study.directions))]
    single = "Accuracy" if "recipe" in record(study, attrs.SEARCH) else "Value"
    return study.metric_names or (several if len(several) > 1 else [single])


def column(trials: list[FrozenTrial], key: str) -> np.ndarray:
    """Return a numeric user attr of each trial; NaN where it is absent or something else."""
    values = (trial.user_attrs.get(key) for trial in trials)
    return np.array([v if isinstance(v, int | float | np.number) else np.nan for v in values])


def record(study: Study, key: str) -> dict[str, Any]:
    """Return a dict among the study's user attrs; users may keep other things under its name."""
    value = study.user_attrs.get(key)
    return value if isinstance(value, dict) else {}


def _axis(name: str, trials: list[FrozenTrial]) -> Axis | None:
    used = [i for i, trial in enumerate(trials) if name in trial.params]
    spaces: list[Any] = [trials[i].distributions[name] for i in used]
    values = np.full(len(trials), np.nan)
    values[used] = [
        space.to_internal_repr(trials[i].params[name])
        for i, space in zip(used, spaces, strict=True)
    ]
    if isinstance(spaces[0], CategoricalDistribution):
        choices = tuple(spaces[0].choices)
        axis = Axis(name, values, -0.5, len(choices) - 0.5, choices=choices)
        return axis if len(choices) > 1 else None
    # Enqueued values may lie outside every range.
    low = min(np.nanmin(values), *(space.low for space in spaces))
    high = max(np.nanmax(values), *(space.high for space in spaces))
    margin = (spaces[0].step or 0) / 2
    log = spaces[0].log and low > margin
    return Axis(name, values, low - margin, high + margin, log) if low < high else None
