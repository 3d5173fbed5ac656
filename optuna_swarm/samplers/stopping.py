"""A callback that ends a study when going on is pointless."""

import math

import numpy as np
from optuna import Study
from optuna.trial import FrozenTrial, TrialState

from ..space.ranking import pareto_front
from . import optuna_private, outcomes


class EarlyStopping:
    """Stop ``study.optimize`` on stagnation or at a target. It works with any sampler.

    It reads the stored trials, so it counts across resumes and stops every worker that uses it.
    Only complete, feasible trials with finite values can improve or meet the target.

    Args:
        patience: Stop when this many finished trials in a row bring no improvement. With several
            objectives, an improvement is a trial that no earlier one matches on all of them.
        target: Stop when a trial is at least this good. For one objective only.
        min_delta: Gains no larger than this do not count as improvements.
    """

    def __init__(
        self, *, patience: int | None = None, target: float | None = None, min_delta: float = 0.0
    ) -> None:
        if patience is None and target is None:
            raise ValueError("EarlyStopping would never stop. Pass patience=, target= or both.")
        if patience is not None and patience < 1:
            raise ValueError(f"patience={patience!r} is too small. Pass 1 or more.")
        if not min_delta >= 0:
            raise ValueError(f"min_delta={min_delta!r} is not a gain. Pass 0 or more.")
        self.patience, self.target, self.min_delta = patience, target, min_delta

    def __call__(self, study: Study, trial: FrozenTrial) -> None:
        signs = outcomes.signs(study.directions)
        if self.target is not None and len(signs) > 1:
            raise ValueError(
                f"target={self.target!r} fits one objective, and this study has {len(signs)}. "
                "Pass patience= instead."
            )
        trials = [t for t in study.get_trials(deepcopy=False) if t.state.is_finished()]
        places = np.array([i for i, t in enumerate(trials) if _counts(t)], int)
        losses = np.array([trials[i].values for i in places]).reshape(-1, len(signs)) * signs
        if self.target is not None and (losses <= signs * self.target).any():
            study.stop()
        elif self.patience is not None and len(trials) > self.patience:
            recent = places >= len(trials) - self.patience
            front = losses[~recent][pareto_front(losses[~recent])]
            matched = (front <= losses[recent, None] + self.min_delta).all(axis=2).any(axis=1)
            if len(front) and matched.all():
                study.stop()


def _counts(trial: FrozenTrial) -> bool:
    return (
        trial.state == TrialState.COMPLETE
        and all(map(math.isfinite, trial.values))
        and all(value <= 0 for value in optuna_private.constraints(trial).values())
    )
