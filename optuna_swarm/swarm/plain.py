"""The strategy without a surrogate."""

from .adapted import adapted_move
from .candidates import CandidateSearch
from .request import Proposal, Request
from .strategy import Strategy


class Plain(Strategy):
    """A member takes its rule's move, mutated, unless that repeats a trial."""

    def propose(self, request: Request) -> Proposal:
        if self._is_starting(request, self.size):
            return request.first_unvisited(self._starts(request))
        if proposal := adapted_move(self.rule, request, modelled=False):
            return proposal
        if not (swarm := self._population(request)):
            return request.first_unvisited(self._starts(request))
        search = CandidateSearch(self.rule, request)
        points, memories = search.move(swarm)
        return request.first_unvisited(search.mutate(points), memories)
