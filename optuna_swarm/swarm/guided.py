"""The default strategy: a surrogate picks among a member's possible moves."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..space import Observations
from ..surrogate import Surrogate
from ..surrogate.acquisition import Acquisition
from .candidates import CandidateSearch
from .strategy import MOVES, Proposal, Request, Strategy, first_unvisited

EXPLOITING, EXPLORING, STALLED = 0.4, 2.1, 7.0  # Beta, in standard deviations.


class Guided(Strategy):
    """The moves swarm over the acquisition function, and the best unvisited one is proposed."""

    def propose(self, request: Request) -> Proposal:
        seen, memories = request.observations, np.tile(request.memory, (MOVES, 1))
        swarm = self._population(request, memories)
        points = swarm.leaders if swarm else self._starts(request)
        if request.number < self.size:
            return first_unvisited(request, points, memories)
        # Even with no leader, the surrogate can steer away from failures and violations.
        surrogate = Surrogate(seen, seen.conditions.mask(points)[0], request.fit, request.rng)
        score = Acquisition(surrogate, _beta(request.number, seen), request.rng)
        search = CandidateSearch(self.rule, request)
        found = search.swarm_over(score, swarm) if swarm else (points, memories, score(points))
        proposal = first_unvisited(request, *search.refine(score, *found))
        return replace(proposal, fit=surrogate.refit)


def _beta(number: int, seen: Observations) -> float:
    """Return a trial's optimism. Trials take turns to exploit and to explore.

    Each branch of a conditional space is a landscape of its own. There beta grows with each trial
    that the best has stalled, until other branches get another look.
    """
    if number % 2 == 0:
        return EXPLOITING
    if not seen.conditions or seen.losses.shape[1] > 1 or not seen.complete.any():
        return EXPLORING
    losses = seen.losses[seen.complete, 0]
    gaps = np.minimum.accumulate(losses) - losses.min()
    stalled_for = (gaps <= 0.1 * (np.median(losses) - losses.min())).sum()
    return np.interp(stalled_for, [3, 13], [EXPLORING, STALLED])
