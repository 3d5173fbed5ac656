"""The strategy without a surrogate."""

from __future__ import annotations

import numpy as np

from .candidates import CandidateSearch
from .strategy import MOVES, Proposal, Request, Strategy, first_unvisited


class Plain(Strategy):
    """A member takes its rule's move, mutated, unless that repeats a trial."""

    def propose(self, request: Request) -> Proposal:
        memories = np.tile(request.memory, (MOVES, 1))
        if not (swarm := self._population(request, memories)):
            return first_unvisited(request, self._starts(request), memories)
        search = CandidateSearch(self.rule, request)
        points, memories = search.move(swarm)
        return first_unvisited(request, search.mutate(points), memories)
