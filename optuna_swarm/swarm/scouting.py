"""Give neglected choices another look when the search stalls.

One model serves all of a category's choices, so a few poor values could close a choice for good.
"""

from dataclasses import replace

import numpy as np

from ..space import Array, Observations
from ..space.visited import SAME
from .request import Request

EVERY = 4  # One trial in so many may scout.
PATIENCE = 10  # Trials without a new best, after which the search has stalled.
RECENT, TIES = 6, 2  # It has too if so many of the recent losses were seen before.


def scout(request: Request) -> tuple[Request, Array | None]:
    """Return the request, on a scout's turn with one category pinned to a little-used choice.

    Every other scout goes by that choice's own trials alone, which are then returned too.
    """
    seen, space = request.observations, request.space
    turn, wait = divmod(request.number - 1, EVERY)
    if wait or not (space.categorical.any() and seen.complete.any() and _has_stalled(seen)):
        return request, None
    leader = seen.points[seen.best]
    options = [
        (axis, choice)
        for axis in np.flatnonzero(space.categorical & ~np.isnan(leader) & np.isnan(request.pinned))
        for choice in (np.arange(space.levels[axis]) + 0.5) / space.levels[axis]
        if abs(choice - leader[axis]) > SAME
    ]
    if not options:
        return request, None
    axes, choices = map(np.array, zip(*options, strict=True))
    users = np.abs(seen.points[:, axes] - choices) < SAME
    weights = 1 / (users.sum(axis=0) + 0.5) ** 2
    drawn = request.rng.choice(len(options), p=weights / weights.sum())
    pinned = np.where(np.arange(len(space)) == axes[drawn], choices[drawn], request.pinned)
    own = users[:, drawn] & ~seen.outdated
    alone = turn % 2 == 0 and (own & seen.complete).sum() >= 3
    return replace(request, pinned=pinned), own if alone else None


def _has_stalled(seen: Observations) -> bool:
    losses = seen.losses[seen.complete, 0]
    ties = len(losses[-RECENT:]) - len(set(losses[-RECENT:]) - set(losses[:-RECENT]))
    return (~seen.running[seen.best + 1 :]).sum() > PATIENCE or ties >= TIES
