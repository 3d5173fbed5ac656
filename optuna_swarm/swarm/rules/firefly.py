"""The firefly algorithm (Yang, 2010)."""

from dataclasses import dataclass

import numpy as np

from ...space import Array, Space
from .base import Population, Rule


@dataclass(frozen=True)
class Firefly(Rule):
    """A firefly moves towards each brighter one in turn. The brightest only jitters."""

    name = "firefly"
    jitter: float = 0.5
    cooling: float = 1e-4 / 0.9  # What is left of the jitter when the schedule ends.

    def approach(self, x: Array, brighter: Array, progress: float, r: Array) -> Array:
        """Return x + β (brighter - x) + α (r - 1/2), for ``r`` uniform on [0, 1).

        β = 0.2 + 0.8 exp(-|brighter - x|²);  α = jitter cooling^progress
        """
        gap = brighter - x
        attraction = 0.2 + 0.8 * np.exp(-(gap**2).sum(axis=-1, keepdims=True))
        return x + attraction * gap + self.jitter * self.cooling**progress * (r - 0.5)

    def move(
        self, swarm: Population, space: Space, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        x = swarm.position
        for peer, loss in zip(swarm.peers, swarm.peer_losses, strict=True):
            moved = self.approach(x, peer, swarm.progress, rng.random(x.shape))
            x = np.where((loss < swarm.loss)[:, None], moved, x)
        alone = self.approach(x, x, swarm.progress, rng.random(x.shape))
        return np.where((swarm.loss <= swarm.peer_losses.min())[:, None], alone, x), swarm.memory
