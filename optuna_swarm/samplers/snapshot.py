"""Any study, whatever sampled it, as observations and their surrogate."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from optuna import Study

from ..space import Array, Observations
from ..surrogate import Surrogate
from ..surrogate.transforms import Warp
from .blas import one_thread
from .cache import Distributions, StudyCache
from .encoding import RELATIVE
from .outcomes import LARGEST


@dataclass(frozen=True)
class Snapshot:
    """A study's trials at one moment. It holds no link to the storage."""

    distributions: Distributions
    observations: Observations

    @classmethod
    def of(cls, study: Study, relative: bool = True) -> Self:
        """Read a study, over all the ranges that it has had.

        ``relative`` takes a range that depends on other parameters by position, as samplers do.
        """
        cache = StudyCache.read(study)
        distributions = cache.parameters.distributions()
        for name, hull in cache.parameters.hulls().items():
            if not (relative and distributions[name] is RELATIVE):
                distributions[name] = hull
        return cls(distributions, cache.observations(distributions))

    def completed(self) -> Self:
        """Return the complete trials alone."""
        return replace(self, observations=self.observations.take(self.observations.complete))

    def with_losses(self, losses: Array) -> Self:
        """Return the trials with one other objective, which fails where it is not finite."""
        finite = np.isfinite(losses)
        changed = replace(
            self.observations,
            losses=losses[:, None].clip(-LARGEST, LARGEST),
            complete=finite,
            failed=~finite,
        )
        return replace(self, observations=changed)

    def surrogate(self, capacity: int, warp: Callable[[Array, Array], Warp] = Warp) -> Surrogate:
        """Return a surrogate of up to ``capacity`` trials, with a thoroughly fitted kernel."""
        with one_thread():
            return Surrogate(self.observations, capacity=capacity, thorough=True, warp=warp)
