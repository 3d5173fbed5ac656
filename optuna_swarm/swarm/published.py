"""The strategy of the papers: the bare rule, in whole generations."""

from __future__ import annotations

import numpy as np

from ..space import Array, Space
from .population import recover
from .strategy import Proposal, Request, Strategy


class Published(Strategy):
    """Members start anywhere, follow leaders from earlier generations only, and may repeat."""

    def start(self, number: int, space: Space, count: int, rng: np.random.Generator) -> Array:
        return rng.random((count, len(space)))

    def propose(self, request: Request) -> Proposal:
        seen, number, rng = request.observations, request.number, request.rng
        first, memories = number - number % self.size, request.memory[None]
        eligible = seen.complete & seen.placed & (seen.numbers < first)
        if swarm := recover(seen, number, first, self.size, self.n_trials, memories, rng, eligible):
            points, memories = self.rule.move(swarm, request.space, rng)
        else:
            points = self.start(number, request.space, 1, rng)
        return Proposal(request.pin(points.clip(0, 1))[0], memories[0])
