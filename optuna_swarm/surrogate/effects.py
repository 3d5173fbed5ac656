"""Vary one parameter over the surrogate, from many settings of the others."""

import numpy as np

from ..space import Array
from .model import Surrogate

SETTINGS, POSITIONS = 96, 16


def partial_dependence(surrogate: Surrogate, axis: int) -> tuple[Array, Array, float]:
    """Return positions along an axis, the mean loss at each, and the axis's total-effect variance.

    The variance is in units of the observed losses' range, so that it cannot overflow.
    """
    seen, (model,) = surrogate.observations, surrogate.losses
    space, rng = seen.space, np.random.default_rng(0)
    count = int(space.levels[axis] if space.categorical[axis] else POSITIONS)
    line = np.repeat((np.arange(count)[:, None] + 0.5) / count, len(space), axis=1)
    positions, weights = np.unique(space.snap(line)[:, axis], return_counts=True)
    strata = np.repeat((np.arange(SETTINGS)[:, None] + 0.5) / SETTINGS, len(space), axis=1)
    settings = space.snap(rng.permuted(strata, axis=0))  # A Latin hypercube.
    points = np.tile(settings, (len(positions), 1, 1))
    points[..., axis] = positions[:, None]
    warped = np.array([surrogate.predict(batch)[0] for batch in points])
    losses = model.warp.undo(warped.clip(max=model.warp.targets.max()))

    active = ~np.isnan(seen.conditions.mask(settings)[:, axis])
    means = losses[:, active if active.any() else slice(None)].mean(axis=1)
    scaled = np.repeat(losses - means.min(), weights, axis=0) / (
        np.ptp(seen.losses[model.rows]) or 1
    )
    return positions, means, float(scaled.var(axis=0).mean())
