"""The grey wolf optimiser (Mirjalili, Mirjalili and Lewis, 2014)."""

from dataclasses import dataclass

import numpy as np

from ...space import Array, Space
from .base import Population, Rule


@dataclass(frozen=True)
class GWO(Rule):
    """A wolf moves to the mean of three points, one around each leader.

    The published distance |C L - x| equals |(L - x) + (C - 1) L|, so its steps shrink as a leader
    nears the origin. A fixed ``radius`` in place of the last L removes that bias; None keeps it.
    The published ``reach`` is 2, which scatters the pack for longer than a study can afford.
    """

    name = "gwo"
    radius: float | None = 0.25
    reach: float = 1.2

    def hunt(
        self, x: Array, leaders: Array, progress: float, draws: Array, zero: Array | float = 0.0
    ) -> Array:
        """Return the mean over leaders L of L - A |(L - x) + (C - 1) radius|.

            a = reach (1 - progress);  A = a (2 r1 - 1);  C = 2 r2

        ``draws`` stacks r1 and r2, each uniform on [0, 1) and shaped (3, movers, dimensions).
        The published radius is the leader's distance from where the parameter is ``zero``.
        """
        r1, r2 = draws
        lead = leaders[:, None]
        radius = lead - zero if self.radius is None else self.radius
        distance = np.abs(lead - x + (2 * r2 - 1) * radius)
        return (lead - self.reach * (1 - progress) * (2 * r1 - 1) * distance).sum(axis=0) / 3

    def move(
        self, swarm: Population, space: Space, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        draws = rng.random((2, 3, *swarm.position.shape))
        return self.hunt(
            swarm.position, swarm.leaders, swarm.progress, draws, space.zero
        ), swarm.memory
