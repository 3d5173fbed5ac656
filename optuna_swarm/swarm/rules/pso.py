"""Particle swarm optimisation with inertia (Shi and Eberhart, 1998)."""

from dataclasses import dataclass

import numpy as np

from ...space import Array, Space
from .base import Population, Rule


@dataclass(frozen=True)
class PSO(Rule):
    """A particle remembers its velocity. The defaults are Clerc's constriction constants."""

    name = "pso"
    inertia: float = 0.7298
    cognitive: float = 1.49618
    social: float = 1.49618

    def velocity(self, x: Array, v: Array, own_best: Array, leader: Array, draws: Array) -> Array:
        """Return v' = w v + c1 r1 (own_best - x) + c2 r2 (leader - x).

        ``draws`` stacks r1 and r2: uniform on [0, 1), one a coordinate.
        """
        r1, r2 = draws
        homeward = self.cognitive * r1 * (own_best - x)
        onward = self.social * r2 * (leader - x)
        return self.inertia * v + homeward + onward

    def widths(self, space: Space) -> Array:
        return np.ones(len(space), int)

    def move(
        self, swarm: Population, space: Space, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        draws = rng.random((2, *swarm.position.shape))
        v = self.velocity(swarm.position, swarm.memory, swarm.own_best, swarm.leaders[0], draws)
        return swarm.position + v, v
