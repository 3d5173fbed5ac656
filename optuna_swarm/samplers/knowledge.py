"""What the user knew beforehand: values that they trust, and trials that they enqueued."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.trial import TrialState

from ..space import Array
from ..swarm import Hints
from . import encoding
from .cache import Distributions, StudyCache
from .sources import SourceStudy

EARLY = 10  # Trials among which an enqueued one steers the start, and a prior's name should appear.
FEW_LEVELS = 10  # A parameter with no more values than this may be a switch for others.


class Knowledge:
    """A sampler's ``prior`` and ``source_studies``."""

    def __init__(self, prior: Mapping[str, Any], source_studies: Sequence[Study]) -> None:
        self._prior, self._unmet = dict(prior), set(prior)
        sources = [SourceStudy(study) for study in source_studies]
        # The first trial takes the best point that all sources together like most.
        self._sources = sorted(sources, key=lambda s: sum(o.opinion_of(s) for o in sources))

    def first_values(self, name: str, distribution: BaseDistribution) -> Iterator[Any]:
        """Yield what to give a parameter that the study has not seen yet, most trusted first."""
        if name in self._prior:
            self.check_range(name, distribution)
            trusted = encoding.to_value(distribution, self._prior[name])
            yield encoding.nearest_param(distribution, trusted)
        for source in self._sources:
            if (value := source.best_value(name, distribution)) is not None:
                yield encoding.nearest_param(distribution, value)

    def hints(self, cache: StudyCache, distributions: Distributions) -> Hints:
        """Return all that is known, in the cube of ``distributions``."""
        space, parameters = cache.space(distributions), cache.parameters

        def point(values: dict[str, float]) -> Array:
            return encoding.to_point(space, distributions, values).clip(0, 1)

        values = self._prior_values(distributions)
        prior = space.snap(point(values)) if values else None
        early = cache.trials if len(cache.trials) <= EARLY else []
        enqueued = [point(fixed) for fixed in map(parameters.enqueued, early) if fixed]
        views = [
            source.seen_from(space, distributions, cache.objectives) for source in self._sources
        ]
        return Hints(
            prior,
            enqueued if prior is None else [prior],
            [*zip(*(predictions for predictions, _ in views), strict=True)],
            [best for _, bests in views for best in bests],
        )

    def misfits(self, cache: StudyCache) -> set[str]:
        """Return the names whose prior lies outside every range that they have had so far."""
        if not self._prior:
            return set()
        spans = cache.parameters.distributions() | cache.parameters.hulls()
        return (self._prior.keys() & spans.keys()) - self._prior_values(spans).keys()

    def check_range(self, name: str, distribution: BaseDistribution) -> None:
        """Raise ValueError unless a name's prior lies within ``distribution``."""
        if not self._prior_values({name: distribution}):
            raise ValueError(
                f"prior= has {name}={self._prior[name]!r}, which lies outside {distribution}. "
                "Change the prior, or widen the range."
            )

    def check_names(self, cache: StudyCache) -> None:
        """Warn once of each name in the prior that the objective should have asked for by now."""
        self._unmet = {name for name in self._unmet if not cache.parameters.knows(name)}
        if not self._unmet:
            return
        complete = sum(trial.state == TrialState.COMPLETE for trial in cache.trials)
        others = {n: d for n, d in cache.parameters.distributions().items() if n not in self._prior}
        # An open choice or count may yet switch the name on.
        may_switch = np.any(cache.space(others).levels <= FEW_LEVELS)
        if complete >= (EARLY if may_switch else 1):
            for name in sorted(self._unmet):
                close = [
                    f" Did you mean {match!r}?" for match in get_close_matches(name, others, 1)
                ]
                warnings.warn(
                    f"prior= has {name!r}, which the objective has not suggested so far. It has "
                    f"suggested {', '.join(cache.parameters.names)}.{''.join(close)}",
                    stacklevel=2,
                )
            self._unmet.clear()

    def _prior_values(self, distributions: Distributions) -> dict[str, float]:
        """Return the values of the prior that lie within their ``distributions``."""
        values = {}
        for name in self._prior.keys() & distributions.keys():
            distribution = distributions[name]
            low, high, _ = encoding.grid(distribution)
            with suppress(TypeError, ValueError):
                value = encoding.to_value(distribution, self._prior[name])
                if distribution is not encoding.RELATIVE and low <= value <= high:
                    values[name] = value
        return values
