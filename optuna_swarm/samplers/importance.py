"""What each parameter does to the objective, as the surrogate sees it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from optuna import Study
from optuna.importance import BaseImportanceEvaluator
from optuna.trial import FrozenTrial

from ..surrogate.effects import partial_dependence
from ..surrogate.transforms import Warp
from . import encoding
from .blas import one_thread
from .outcomes import signs
from .snapshot import Snapshot

CAPACITY = 300
# Nearly linear: a logarithm would stress whichever parameter the last trials happened to polish.
WARP = partial(Warp, offsets=np.array([30.0]), typical=0.9)

type Target = Callable[[FrozenTrial], float]


@dataclass(frozen=True)
class Effect:
    """The objective's mean over the other parameters, at some ``params`` of one.

    ``importance`` is its share of the objective's variance, interactions included. If ``relative``,
    its range depends on other parameters, and ``params`` are positions in that range from 0 to 1.
    """

    importance: float
    params: list[Any]
    values: list[float]
    log: bool
    categorical: bool
    relative: bool


class SurrogateImportanceEvaluator(BaseImportanceEvaluator):
    """An evaluator for `optuna.importance` that is not misled by where the trials cluster.

    It varies one parameter at a time over the surrogate, across the whole space. So a parameter
    that the sampler settled early still counts, and so do conditional ones.
    """

    def evaluate(
        self, study: Study, params: list[str] | None = None, *, target: Target | None = None
    ) -> dict[str, float]:
        effects = self.effects(study, params, target=target)
        return {name: effect.importance for name, effect in effects.items()}

    def effects(
        self, study: Study, params: list[str] | None = None, *, target: Target | None = None
    ) -> dict[str, Effect]:
        """Return the effect of each of ``params``, or of all, the most important first.

        With fewer than two complete trials there are none.
        """
        snapshot, sign = Snapshot.of(study).completed(), signs(study.directions)[0]
        if target:
            trials = study.get_trials(deepcopy=False)
            values = [target(trials[number]) for number in snapshot.observations.numbers]
            snapshot, sign = snapshot.with_losses(np.array(values, float)).completed(), 1
        elif len(study.directions) > 1:
            raise ValueError(
                "This study has several objectives. Pick one with target=, such as "
                "target=lambda trial: trial.values[0]."
            )
        names = list(snapshot.distributions)
        if unknown := set(params or ()) - set(names):
            raise ValueError(f"params= has {sorted(unknown)}, but the study has only {names}.")
        if snapshot.observations.placed.sum() < 2:
            return {}
        surrogate, space = snapshot.surrogate(CAPACITY, WARP), snapshot.observations.space
        with one_thread():
            axes = [names.index(name) for name in (names if params is None else params)]
            found = {axis: partial_dependence(surrogate, axis) for axis in axes}
        total = sum(variance for _, _, variance in found.values())
        effects = {}
        for axis, (positions, losses, variance) in sorted(found.items(), key=lambda f: -f[1][2]):
            distribution = snapshot.distributions[names[axis]]
            effects[names[axis]] = Effect(
                importance=variance / total if total else 1 / len(found),
                params=[encoding.param_at(distribution, position) for position in positions],
                values=(sign * losses).tolist(),
                log=bool(space.log[axis]),
                categorical=bool(space.categorical[axis]),
                relative=distribution is encoding.RELATIVE,
            )
        return effects
