"""An earlier study, seen from a new one whose parameters and ranges may differ."""

from functools import partial

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution

from ..space import Array, Space
from ..surrogate.transfer import Source
from . import encoding
from .cache import Distributions
from .snapshot import Snapshot

CAPACITY = 100  # Of a source's surrogate, which every proposal consults.
BESTS = 3  # How many of its best trials are always among the candidates.


class SourceStudy:
    """A surrogate of the study as it was when read."""

    def __init__(self, study: Study) -> None:
        self._name, snapshot = study.study_name, Snapshot.of(study)
        seen, self._distributions = snapshot.observations, snapshot.distributions
        if not (seen.complete & seen.placed).any():
            raise ValueError(
                f"source_studies= has {self._name!r}, which has no complete trial. Leave it out."
            )
        self._space, self._surrogate = seen.space, snapshot.surrogate(CAPACITY)
        self._bests = seen.points[seen.best_first(np.flatnonzero(seen.complete))[:BESTS]]
        self._view: tuple[Space, tuple[list[Source], Array]] | None = None

    def best_value(self, name: str, distribution: BaseDistribution) -> float | None:
        """Return the value that the best trial would have under ``distribution``, if it has one."""
        space = encoding.to_space([distribution])
        there = Translation(self._distributions, self._space, {name: distribution}, space)
        value = space.to_values(there(self._bests[:1]).clip(0, 1))[0, 0]
        return None if np.isnan(value) else value

    def seen_from(
        self, space: Space, distributions: Distributions, objectives: int
    ) -> tuple[list[Source], Array]:
        """Return its prediction of each objective, and its best points, in another cube."""
        if objectives != len(self._surrogate.losses):
            raise ValueError(
                f"source_studies= has {self._name!r}, with {len(self._surrogate.losses)} "
                f"objective(s), but this study has {objectives}. Leave it out."
            )
        if not (self._view and self._view[0] is space):
            back = Translation(distributions, space, self._distributions, self._space)
            there = Translation(self._distributions, self._space, distributions, space)
            sources: list[Source] = [partial(self._predict, back, i) for i in range(objectives)]
            self._view = space, (sources, there(self._bests).clip(0, 1))
        return self._view[1]

    def opinion_of(self, other: SourceStudy) -> float:
        """Return the warped loss that this study predicts at another's best point."""
        back = Translation(other._distributions, other._space, self._distributions, self._space)
        return self._predict(back, 0, other._bests[:1])[0]

    def _predict(self, back: Translation, objective: int, points: Array) -> Array:
        # A parameter that only the source has is taken at its best.
        points = np.where(back.shared, back(points), self._bests[0])
        return self._surrogate.losses[objective].process.mean(self._surrogate.features(points))


class Translation:
    """Maps points from one cube to another by their values. What has no counterpart becomes NaN.

    Attributes:
        shared: Which of the second cube's parameters the first has too.
    """

    def __init__(
        self, old: Distributions, old_space: Space, new: Distributions, new_space: Space
    ) -> None:
        self._old_space, self._new_space = old_space, new_space
        self.shared = np.array([name in old and _alike(old[name], d) for name, d in new.items()])
        columns = {name: i for i, name in enumerate(old)}
        self._columns = [columns.get(name, 0) for name in new]
        self._choices = {
            i: np.array(
                [_index(d, choice) for choice in getattr(old[name], "choices", ())] + [np.nan]
            )
            for i, (name, d) in enumerate(new.items())
            if self.shared[i] and new_space.categorical[i]
        }

    def __call__(self, points: Array) -> Array:
        values = np.where(self.shared, self._old_space.to_values(points)[:, self._columns], np.nan)
        for i, indices in self._choices.items():
            old = np.rint(values[:, i]).clip(0, len(indices) - 2)
            values[:, i] = indices[np.where(np.isnan(old), -1, old).astype(int)]
        return self._new_space.to_unit(values)


def _alike(one: BaseDistribution, other: BaseDistribution) -> bool:
    def kind(d: BaseDistribution) -> tuple[bool, bool, int]:
        return hasattr(d, "choices"), d is encoding.RELATIVE, encoding.origin(d)

    return kind(one) == kind(other)


def _index(distribution: BaseDistribution, choice: object) -> float:
    try:
        return distribution.to_internal_repr(choice)
    except ValueError:
        return np.nan
