"""The trial that is really best, where noise flatters the one with the best value."""

import copy
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from optuna import Study
from optuna.trial import FrozenTrial

from ..surrogate.transforms import Warp
from .outcomes import signs
from .snapshot import Snapshot

CAPACITY = 400
MISFIT = 0.3  # The model's own error, as a share of the noise's standard deviation.
# Noise adds to the values, and a strong logarithm would skew it.
WARP = partial(Warp, offsets=np.array([0.1, 0.3, 1, 3, 30.0]), typical=0.8)
Z90 = 1.645
CAUTION = 0.5  # Standard deviations that count against a trial that few neighbours vouch for.


@dataclass(frozen=True)
class Recommendation:
    """A trial, the value that its parameters give on average, and a 90% interval for that."""

    trial: FrozenTrial
    value: float
    interval: tuple[float, float]

    @property
    def params(self) -> dict[str, Any]:
        return self.trial.params


def recommend(study: Study) -> Recommendation:
    """Return the feasible trial with the best denoised value. It works with any sampler's study.

    Each trial is judged together with its neighbours, by the surrogate. If that finds no noise,
    the result is the best trial, with its own value.

    Raises:
        ValueError: The study has several objectives, or no feasible trial with a finite value.
    """
    if len(study.directions) > 1:
        raise ValueError("recommend needs one objective. For several, see study.best_trials.")
    snapshot = Snapshot.of(study, relative=False).completed()
    seen, (sign,) = snapshot.observations, signs(study.directions)
    feasible = seen.complete & (seen.violation == 0)
    if not feasible.any():
        raise ValueError("No feasible trial is complete with a finite value yet. Run more trials.")
    row, losses = seen.best, np.full(3, seen.losses[seen.best, 0])
    if (feasible & seen.placed).sum() > 1:
        surrogate = snapshot.surrogate(CAPACITY, WARP)
        (model,) = surrogate.losses
        rows = model.rows[feasible[model.rows]]
        if len(rows) and model.process.is_noisy():
            mean, std = surrogate.predict(seen.points[rows])
            std = np.sqrt(std**2 + MISFIT**2 * model.process.noise * model.process.variance)
            best = (mean + CAUTION * std).argmin()
            row = rows[best]
            losses = model.warp.undo(mean[best] + std[best] * np.array([0, -Z90, Z90]))
    value, *ends = (sign * losses).tolist()
    trial = copy.deepcopy(study.get_trials(deepcopy=False)[seen.numbers[row]])
    return Recommendation(trial, value, (min(ends), max(ends)))
