"""A study's finished trials as arrays, whichever sampler made them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite
from typing import Any, Self

import numpy as np
from optuna.distributions import CategoricalDistribution
from optuna.study import Study, StudyDirection
from optuna.trial import FrozenTrial, TrialState

from ..samplers.optuna_private import constraints
from ..samplers.record import population_size
from ..space.ranking import pareto_front
from .winner import search_record

BATCH = 10  # Trials that stand in for a generation, where the sampler has none.


def broken_constraints(trial: FrozenTrial) -> list[str]:
    """Return the names of the constraints that a trial does not meet."""
    return [name for name, value in constraints(trial).items() if not value <= 0]


def is_scored(trial: FrozenTrial) -> bool:
    """Tell whether a trial can be a study's best: complete, and within its constraints."""
    return trial.state == TrialState.COMPLETE and not broken_constraints(trial)


def value_names(study: Study) -> list[str]:
    """Return what each objective is called."""
    several = [f"Objective {i}" for i in range(len(study.directions))]
    single = "Accuracy in the search" if search_record(study) else "Value"
    return study.metric_names or (several if len(several) > 1 else [single])


@dataclass(frozen=True)
class Parameter:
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
class TrialTable:
    """The finished trials and one objective. Arrays are shaped (trials,).

    Attributes:
        values: NaN unless the trial is complete, feasible and finite.
        sign: 1 when minimising and -1 when maximising, so ``sign * values`` is a loss.
        is_swarm: Whether members and generations are a swarm's, or mere batches of trials.
        is_search: Whether a network search made the study, so that values are accuracies.
        is_one_of_several: Whether the study has other objectives.
    """

    trials: list[FrozenTrial]
    numbers: np.ndarray
    members: np.ndarray
    generations: np.ndarray
    values: np.ndarray
    sign: int
    value_name: str
    is_swarm: bool
    is_search: bool
    is_one_of_several: bool

    @classmethod
    def of(cls, study: Study, objective: int = 0) -> Self:
        """Read ``study``; ``objective`` picks one of several."""
        if objective not in range(len(study.directions)):
            last = len(study.directions) - 1
            raise ValueError(f"objective={objective!r} is not in this study. Pass 0 to {last}.")
        return cls._read(study, study.get_trials(deepcopy=False), objective)

    @classmethod
    def _read(cls, study: Study, everything: list[FrozenTrial], objective: int) -> Self:
        sizes = [population_size(trial) for trial in everything]
        members, generations = _members_and_generations(sizes)
        trials = [trial for trial in everything if trial.state.is_finished()]
        numbers = np.array([trial.number for trial in trials], dtype=int)
        counts = [is_scored(trial) and all(map(isfinite, trial.values)) for trial in trials]
        values = [
            t.values[objective] if ok else np.nan for t, ok in zip(trials, counts, strict=True)
        ]
        return cls(
            trials=trials,
            numbers=numbers,
            members=members[numbers],
            generations=generations[numbers],
            values=np.array(values, dtype=float),
            sign=-1 if study.directions[objective] == StudyDirection.MAXIMIZE else 1,
            value_name=value_names(study)[objective],
            is_swarm=any(sizes),
            is_search=bool(search_record(study)),
            is_one_of_several=len(study.directions) > 1,
        )

    @classmethod
    def for_each_objective(cls, study: Study) -> list[Self]:
        """Read the trials once, so that the tables agree even while the study runs."""
        trials = study.get_trials(deepcopy=False)
        return [cls._read(study, trials, i) for i in range(len(study.directions))]

    @property
    def generation_name(self) -> str:
        return "Generation" if self.is_swarm else f"Batch of {BATCH} trials"

    def ranking(self) -> np.ndarray:
        """Return the indices of the trials that have a value, best first."""
        order = np.argsort(self.sign * self.values, kind="stable")
        return order[: np.isfinite(self.values).sum()]

    def left_out(self) -> Counter[str]:
        """Count the trials that have no value, by the reason."""
        return Counter(_why_unscored(self.trials[i]) for i in np.flatnonzero(np.isnan(self.values)))

    def parameters(self) -> dict[str, Parameter]:
        """Return every parameter that can vary, by name."""
        names = dict.fromkeys(name for trial in self.trials for name in trial.params)
        found = (_parameter(name, self.trials) for name in names)
        return {parameter.name: parameter for parameter in found if parameter is not None}


def on_front(tables: Sequence[TrialTable]) -> np.ndarray:
    """Tell which trials have results that no other trial beats, on these objectives."""
    losses = np.column_stack([table.sign * table.values for table in tables])
    scored = losses[tables[0].ranking()]
    front = set(map(tuple, scored[pareto_front(scored)]))
    return np.array([tuple(row) in front for row in losses], dtype=bool)


def _members_and_generations(sizes: list[int | None]) -> tuple[np.ndarray, np.ndarray]:
    """Trial n moves member n mod the swarm's size. A change of size starts a new generation.

    A trial that no swarm drew goes by the size before it, or else by the first size.
    """
    size = next(filter(None, sizes), BATCH)
    filled = np.array([size := own or size for own in sizes], dtype=int)
    members = np.arange(len(sizes)) % filled
    starts = (members == 0) | (np.diff(filled, prepend=0) != 0)
    return members, np.cumsum(starts) - 1


def _why_unscored(trial: FrozenTrial) -> str:
    if trial.state != TrialState.COMPLETE:
        return "pruned" if trial.state == TrialState.PRUNED else "failed"
    return "infeasible" if broken_constraints(trial) else "infinite"


def _parameter(name: str, trials: list[FrozenTrial]) -> Parameter | None:
    used = [i for i, trial in enumerate(trials) if name in trial.params]
    spaces: list[Any] = [trials[i].distributions[name] for i in used]
    values = np.full(len(trials), np.nan)
    values[used] = [
        space.to_internal_repr(trials[i].params[name])
        for i, space in zip(used, spaces, strict=True)
    ]
    if isinstance(spaces[0], CategoricalDistribution):
        choices = tuple(spaces[0].choices)
        parameter = Parameter(name, values, -0.5, len(choices) - 0.5, choices=choices)
        return parameter if len(choices) > 1 else None
    # Enqueued values may lie outside every range.
    low = min(np.nanmin(values), *(space.low for space in spaces))
    high = max(np.nanmax(values), *(space.high for space in spaces))
    margin = (spaces[0].step or 0) / 2
    log = spaces[0].log and low > margin
    return Parameter(name, values, low - margin, high + margin, log) if low < high else None
