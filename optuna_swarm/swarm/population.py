"""Recover the population from observations: trial n was a move of member n mod its size."""

import numpy as np

from ..space import Array
from ..space.ranking import rank
from .request import Request
from .rules import Population

HALF_WAY = 5  # With no budget known, schedules are half done after this many generations.


def recover(
    request: Request, eligible: Array, before: int, size: int, n_trials: int | None, movers: int
) -> Population | None:
    """Return the population, with so many ``movers`` that are all the requesting member.

    Members stand where they were ``before`` that trial number. Only ``eligible`` trials count as
    bests, and without any there is no population.
    """
    if not eligible.any():
        return None
    seen, rng = request.observations, request.rng
    places = rank(seen.losses, seen.violation, eligible, rng)
    members, order = seen.numbers % size, places.argsort()[: eligible.sum()]

    # Rows. The leader stands in for any that is missing.
    top = np.append(order, [order[0]] * 2)[:3]
    bests = np.full(size, order[0])
    present, first = np.unique(members[order], return_index=True)
    bests[present] = order[first]
    latest, age = bests.copy(), before - seen.numbers
    recent = np.flatnonzero((age > 0) & (age <= size) & seen.placed)
    latest[members[recent]] = recent

    positions = seen.positions(np.concatenate([latest, bests, top]), rng.random(len(seen.space)))
    peers, own_bests = positions[:-3].reshape(2, size, -1)
    moves = max(request.number // size - 1, 0)  # Those that the member has made so far.
    horizon = max(n_trials / size, 1) if n_trials else moves + HALF_WAY
    member, losses = np.full(movers, request.number % size), np.floor(places)
    return Population(
        position=peers[member],
        memory=np.tile(request.memory, (movers, 1)),
        loss=losses[latest[member]],
        own_best=own_bests[member],
        own_best_loss=losses[bests[member]],
        leaders=positions[-3:],
        leader_loss=0.0,
        peers=peers,
        peer_losses=losses[latest],
        mean_best=own_bests.sum(axis=0) / size,
        progress=min(moves / horizon, 1.0),
        tick=1 / horizon,
    )
