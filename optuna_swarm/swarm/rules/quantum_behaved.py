"""Quantum-behaved particle swarm optimisation: the delta well (Sun et al., 2012)."""

from dataclasses import dataclass

import numpy as np

from ...space import Array, Space
from .base import Population, Rule


@dataclass(frozen=True)
class QuantumBehavedPSO(Rule):
    """A particle has no velocity: it reappears around a point between its two bests."""

    name = "qbpso"
    first_width: float = 1.0
    last_width: float = 0.5

    def jump(
        self, x: Array, own_best: Array, leader: Array, mean: Array, progress: float, draws: Array
    ) -> Array:
        """Return q ± b |mean - x| ln(1/u), where q = r own_best + (1 - r) leader.

        b falls linearly from ``first_width`` to ``last_width``. ``draws`` stacks r, 1 - u and the
        coin for the sign (minus below a half), each uniform on [0, 1).
        """
        r, not_u, coin = draws
        b = self.first_width + (self.last_width - self.first_width) * progress
        well = r * own_best + (1 - r) * leader
        return well + np.copysign(b * (mean - x) * np.log1p(-not_u), coin - 0.5)

    def move(
        self, swarm: Population, space: Space, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        draws = rng.random((3, *swarm.position.shape))
        bests = swarm.own_best, swarm.leaders[0], swarm.mean_best
        return self.jump(swarm.position, *bests, swarm.progress, draws), swarm.memory
