"""Binary quantum-inspired PSO: Q-bits and a rotation gate (Sharma et al., 2022)."""

from dataclasses import dataclass

import numpy as np

from ...space import Array, Space
from .base import Population, Rule

FLOAT_BITS = 12  # For continuous dimensions.
MOST_BITS = 30


@dataclass(frozen=True)
class QPSO(Rule):
    """A member remembers one angle θ a bit, and the bit reads 1 with probability sin²θ.

    The defaults depart from the paper so that a few moves suffice in any space: rotations are
    larger, an undecided Q-bit first turns by ``lean`` towards the bit that the member has, angles
    stop ``margin`` short of certainty, and fields are Gray-coded, which puts neighbouring values
    one bit apart.
    """

    name = "qpso"
    initial_memory = np.pi / 4  # The paper's α = β = 1/2 is not normalised; 1/√2 is.
    moves_categories = True
    first_turn: float = 0.2 * np.pi
    last_turn: float = 0.1 * np.pi
    lean: float = 0.15 * np.pi
    margin: float | None = 0.03 * np.pi
    gray: bool = True

    def rotate(
        self, angles: Array, x: Array, bests: Array, behind: Array, progress: float
    ) -> Array:
        """Return θ + φ [γ1 (p - x) + γ2 (g - x)] (Eq. 4 and 7).

        ``bests`` stacks the bits of p and g. ``behind`` stacks γ1 and γ2: whether x is worse than
        each (Eq. 5 and 6). φ falls linearly from ``first_turn`` to ``last_turn`` (Eq. 3).
        """
        turn = self.first_turn + (self.last_turn - self.first_turn) * progress
        angles = angles + self.lean * (2 * x - 1) * (np.abs(angles - np.pi / 4) < 1e-5)
        angles = angles + turn * (behind * (bests - x)).sum(axis=0)
        return angles if self.margin is None else angles.clip(self.margin, np.pi / 2 - self.margin)

    def widths(self, space: Space) -> Array:
        needed = np.ceil(np.log2(space.levels)).clip(1, MOST_BITS)
        # Bins are uneven on a log scale, and the narrowest needs a code too.
        needed = np.where(space.log, np.minimum(needed + 4, MOST_BITS), needed)
        return np.where(space.step > 0, needed, FLOAT_BITS).astype(int)

    def move(
        self, swarm: Population, space: Space, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        fields = Fields(self.widths(space), self.gray)
        x, own_best = fields.encode(swarm.position), fields.encode(swarm.own_best)
        bests = np.stack(np.broadcast_arrays(own_best, fields.encode(swarm.leaders[:1])))
        behind = np.stack([swarm.loss > swarm.own_best_loss, swarm.loss > swarm.leader_loss])
        progress = min(swarm.progress + swarm.tick, 1)  # The paper's k / T counts from 1.
        angles = self.rotate(swarm.memory, x, bests, behind[..., None], progress)
        return fields.decode(rng.random(angles.shape) < np.sin(angles) ** 2), angles  # Eq. 8


class Fields:
    """Coordinates as bit fields laid end to end, most significant bit first."""

    def __init__(self, widths: Array, gray: bool) -> None:
        ends = widths.cumsum()
        self._gray = gray
        self._codes = 1 << widths
        self._starts = ends - widths
        self._owner = np.repeat(np.arange(len(widths)), widths)
        self._shift = ends[self._owner] - 1 - np.arange(ends[-1])

    def encode(self, points: Array) -> Array:
        """Return the bits of each coordinate's bin."""
        codes = np.minimum((points * self._codes).astype(int), self._codes - 1)
        if self._gray:
            codes ^= codes >> 1
        return (codes[:, self._owner] >> self._shift).astype(np.int8) & 1

    def decode(self, bits: Array) -> Array:
        """Return the middle of each field's bin."""
        codes = np.add.reduceat(bits.astype(int) << self._shift, self._starts, axis=1)
        if self._gray:
            for shift in (1, 2, 4, 8, 16):
                codes ^= codes >> shift
        return (codes + 0.5) / self._codes
