"""What a swarm rule sees, and what it must answer."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from ...space import Array, Space


@dataclass(frozen=True)
class Population:
    """The swarm as the movers see it. Each mover is one row of the first five arrays.

    Attributes:
        position: Where each is, (movers, dimensions).
        memory: What each carries from move to move, (movers, sum of the rule's widths).
        loss: How good its position is, (movers,). Only the order counts; infinity is unknown.
        own_best: The best position that each has visited.
        own_best_loss: The loss there.
        leaders: The three best positions of all, best first, (3, dimensions).
        leader_loss: The loss of the first.
        peers: Where the members are, (members, dimensions).
        peer_losses: Their losses.
        mean_best: The mean of the members' own bests, (dimensions,).
        progress: The share of the schedule that has passed, t / T, from 0 to 1.
        tick: The share that one generation takes, 1 / T.
    """

    position: Array
    memory: Array
    loss: Array
    own_best: Array
    own_best_loss: Array
    leaders: Array
    leader_loss: float
    peers: Array
    peer_losses: Array
    mean_best: Array
    progress: float
    tick: float

    @classmethod
    def of(
        cls, points: Array, memory: Array, losses: Array, progress: float = 0.5, tick: float = 0.0
    ) -> Population:
        """Return the swarm in which each of some points is a mover that stands at its own best."""
        top = losses.argsort(kind="stable")[:3]
        return cls(
            position=points,
            memory=memory,
            loss=losses,
            own_best=points,
            own_best_loss=losses,
            leaders=points[top],
            leader_loss=losses[top[0]],
            peers=points[top[::-1]],
            peer_losses=losses[top[::-1]],
            mean_best=points.sum(axis=0) / len(points),
            progress=progress,
            tick=tick,
        )

    def after(self, points: Array, memory: Array, losses: Array) -> Population:
        """Return the swarm that the movers form among themselves, once they are at ``points``."""
        bests = np.where((losses < self.own_best_loss)[:, None], points, self.own_best)
        best_losses = np.minimum(losses, self.own_best_loss)
        swarm = self.of(bests, memory, best_losses, self.progress, self.tick)
        return replace(swarm, position=points, loss=losses)


class Rule(ABC):
    """How members move. A rule holds constants only."""

    name: ClassVar[str]  # Labels stored memory, so that no other rule misreads it.
    initial_memory: ClassVar[float] = 0.0
    moves_categories: ClassVar[bool] = False  # Whether its moves make sense without an order.

    def widths(self, space: Space) -> Array:
        """Return how many numbers a member remembers for each dimension."""
        return np.zeros(len(space), int)

    @abstractmethod
    def move(
        self, swarm: Population, space: Space, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Return each mover's next position, not yet clipped, and its next memory."""
