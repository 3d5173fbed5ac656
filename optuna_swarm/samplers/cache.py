"""A study's trials as observations. This is only a cache: rebuilt from storage, it is the same."""

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution, FloatDistribution
from optuna.trial import FrozenTrial

from ..space import Array, Observations, Space
from . import encoding, optuna_private, record
from .outcomes import Outcomes
from .parameters import Parameters

type Distributions = dict[str, BaseDistribution]

LATEST, BEST, USES = 500, 100, 20  # The trials that a long study keeps in view.


class StudyCache:
    """Reads each finished trial once, and the unfinished ones at every `update`."""

    def __init__(self, study: Study, cost: str | None = None) -> None:
        self.trials: list[FrozenTrial] = []
        self.parameters = Parameters()
        self.objectives = len(study.directions)
        self._outcomes = Outcomes(study.directions, cost)
        self._study = optuna_private.identity(study)
        self._unfinished: list[int] = []
        self._witness: FrozenTrial | None = None
        self._notes: dict[str, tuple[int, record.Record]] = {}
        self._space: tuple[Distributions, Space] = {}, encoding.to_space([])

    @classmethod
    def read(
        cls, study: Study, earlier: StudyCache | None = None, cost: str | None = None
    ) -> StudyCache:
        """Return the study's cache, which is ``earlier`` brought up to date where that fits."""
        trials = optuna_private.all_trials(study)
        cache = earlier if earlier and earlier._continues(study, trials) else cls(study, cost)
        cache.update(trials)
        return cache

    def has_seen(self, study: Study, trial: FrozenTrial) -> bool:
        """Say whether the cache has been updated since a trial of that study began."""
        return self._study == optuna_private.identity(study) and trial.number < len(self.trials)

    def update(self, trials: list[FrozenTrial]) -> None:
        """Catch up with all the study's trials."""
        changed = [trials[n] for n in (*self._unfinished, *range(len(self.trials), len(trials)))]
        self.trials, self._unfinished, witness, self._witness = trials, [], self._witness, None
        for trial in trials if self.parameters.meet(changed, len(trials)) else changed:
            stored = record.load(trial)
            self.parameters.write(trial, stored)
            self._outcomes.write(trial)
            for key in stored.notes if stored else ():
                if stored and trial.number >= self._notes.get(key, (-1,))[0]:
                    self._notes[key] = trial.number, stored
            if trial.state.is_finished():
                witness = trial
            else:
                self._unfinished.append(trial.number)
        self._witness = witness  # Only now, so that an interrupted update is never built on.

    def notes(self) -> record.Notes:
        """Return the latest note of each kind, if it was written for today's parameters."""
        names = self.parameters.names
        return {key: r.notes[key] for key, (_, r) in self._notes.items() if r.names == names}

    def space(self, distributions: Distributions) -> Space:
        if distributions != self._space[0]:
            self._space = distributions, encoding.to_space(distributions.values())
        return self._space[1]

    def points(self, distributions: Distributions, rows: Array) -> tuple[Array, Array, Array]:
        """Return some trials' asked and planned points, and the margins of the asked ones."""
        relative = np.array([d is encoding.RELATIVE for d in distributions.values()], bool)
        return self.parameters.points(rows, self.space(distributions), relative)

    def observations(self, distributions: Distributions, rows: Array | None = None) -> Observations:
        """Return what some trials, or else all, say about a space."""
        rows = np.arange(len(self.trials)) if rows is None else rows
        points = self.points(distributions, rows)
        return Observations(self.space(distributions), rows, *points, **self._outcomes.fields(rows))

    def in_view(self, distributions: Distributions, without: int) -> Array:
        """Return the trials that a proposal looks at: all others, or enough to keep its cost flat.

        Old trials can be left out only where a float makes repeats impossible, and where one
        objective says which of them matter.
        """
        count = len(self.trials)
        kept = np.ones(count, bool)
        if count > LATEST + BEST:
            ended = self._outcomes.fields(slice(count))
            uses = {name: self.parameters.uses(name, count) for name in distributions}
            floats = [name for name, d in distributions.items() if _is_continuous(d)]
            if self.objectives == 1 and any(uses[n][ended["complete"]].all() for n in floats):
                feasible = ~(ended["constraints"] > 0).any(axis=1)
                kept[:-LATEST] = False
                losses = np.where(feasible, ended["losses"][:, 0], np.nan)
                kept[losses.argpartition(BEST)[:BEST]] = True
                for used in uses.values():
                    if used[-LATEST:].sum() < USES:
                        kept[np.flatnonzero(used)[-USES:]] = True
        kept[without] = False
        return np.flatnonzero(kept)

    def _continues(self, study: Study, trials: list[FrozenTrial]) -> bool:
        """Say whether ``trials`` extend those read, which a deleted study's successor does not."""
        if self._study != optuna_private.identity(study) or len(trials) < len(self.trials):
            return False
        witness = self._witness
        return witness is not None and witness in trials[witness.number : witness.number + 1]


def _is_continuous(distribution: BaseDistribution) -> bool:
    is_float = isinstance(distribution, FloatDistribution) and distribution is not encoding.RELATIVE
    return is_float and not encoding.grid(distribution)[2]
