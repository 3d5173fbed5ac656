"""Recover the population from observations: trial n was a move of member n mod its size."""

from __future__ import annotations

import numpy as np

from ..space import Array, Observations
from ..space.ranking import rank
from .rules import Population

HALF_WAY = 5  # With no budget known, schedules are half done after this many generations.


def recover(
    observations: Observations,
    number: int,
    before: int,
    size: int,
    n_trials: int | None,
    memories: Array,
    rng: np.random.Generator,
    eligible: Array,
) -> Population | None:
    """Return the population as trial ``number`` sees it, with one mover for each memory.

    Members stand where they were ``before`` that trial number. Without a leader there is none.
    """
    generation, member = divmod(number, size)
    if not generation or not eligible.any():
        return None
    places = rank(observations.losses, observations.violation, eligible, rng)
    members, order = observations.numbers % size, places.argsort()[: eligible.sum()]

    # Rows. The leader stands in for any that is missing.
    top = np.append(order, [order[0]] * 2)[:3]
    bests = np.full(size, order[0])
    bests[members[order[::-1]]] = order[::-1]
    latest = bests.copy()
    age = before - observations.numbers
    recent = np.flatnonzero((age > 0) & (age <= size) & observations.placed)
    latest[members[recent]] = recent

    spare = rng.random(len(observations.space))
    positions = observations.positions(np.concatenate([latest, bests, top]), spare)
    peers, own_bests = positions[:-3].reshape(2, size, -1)
    movers = np.full(len(memories), member)
    losses = np.floor(places)
    horizon = max(n_trials / size, 1) if n_trials else generation - 1 + HALF_WAY
    return Population(
        position=peers[movers],
        memory=memories,
        loss=losses[latest[movers]],
        own_best=own_bests[movers],
        own_best_loss=losses[bests[movers]],
        leaders=positions[-3:],
        leader_loss=0.0,
        peers=peers,
        peer_losses=losses[latest],
        mean_best=own_bests.sum(axis=0) / size,
        progress=min((generation - 1) / horizon, 1.0),
        tick=1 / horizon,
    )
