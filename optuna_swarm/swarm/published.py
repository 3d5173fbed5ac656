"""The strategy of the papers: the bare rule, in whole generations."""

import numpy as np

from ..space import Array, Space
from .population import recover
from .request import Proposal, Request
from .strategy import Strategy


class Published(Strategy):
    """Members start anywhere, follow leaders from earlier generations only, and may repeat."""

    def start(self, number: int, space: Space, count: int, rng: np.random.Generator) -> Array:
        return rng.random((count, len(space)))

    def propose(self, request: Request) -> Proposal:
        seen, first = request.observations, request.number - request.number % self.size
        eligible = seen.complete & seen.placed & (seen.numbers < first)
        if swarm := recover(request, eligible, first, self.size, self.n_trials, movers=1):
            (point,), (memory,) = self.rule.move(swarm, request.space, request.rng)
        else:
            (point,) = self.start(request.number, request.space, 1, request.rng)
            memory = request.memory
        return Proposal(request.pin(point.clip(0, 1)), memory)
