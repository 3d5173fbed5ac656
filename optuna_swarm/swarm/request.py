"""What a strategy is asked, and what it answers."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from ..space import Array, Observations, Space
from ..surrogate.transfer import Source

#: What one proposal leaves for later ones to carry on from, by kind: named arrays.
type Notes = dict[str, dict[str, Array]]

ROOM = 16  # Places down the list of candidates that each unseen worker is given.
CONCURRENT = 64  # A trial that far back with no point has died, rather than being under way.


@dataclass(frozen=True)
class Hints:
    """What the user knew beforehand, in the study's cube. NaN marks what they left open.

    Attributes:
        prior: The point that they trust.
        guesses: Points for the start to gather around: the prior, or what they enqueued.
        sources: For each objective, the predictions of related studies.
        source_bests: Those studies' best points.
    """

    prior: Array | None = None
    guesses: Sequence[Array] = ()
    sources: Sequence[Sequence[Source]] = ()
    source_bests: Sequence[Array] = ()


@dataclass(frozen=True)
class Proposal:
    """Where a member goes, and what it then remembers.

    ``notes`` holds those that have changed. ``unvisited`` says that the position is new.
    """

    position: Array
    memory: Array
    notes: Notes = field(default_factory=dict)
    unvisited: bool = False


@dataclass(frozen=True)
class Request:
    """All that a proposal depends on.

    Attributes:
        number: The trial to propose for.
        observations: The other trials.
        pinned: The coordinates that are fixed already, and NaN elsewhere.
        memory: What the member remembered after its last move.
        notes: The latest of each kind.
        hints: What the user knew beforehand.
        rng: The trial's own random stream.
    """

    number: int
    observations: Observations
    pinned: Array
    memory: Array
    notes: Notes
    hints: Hints
    rng: np.random.Generator

    @property
    def space(self) -> Space:
        return self.observations.space

    def pin(self, points: Array) -> Array:
        """Return ``points`` with the fixed coordinates in place."""
        return np.where(np.isnan(self.pinned), points, self.pinned)

    def first_unvisited(self, points: Array, memories: Array | None = None) -> Proposal:
        """Propose the first of ``points`` that no trial covers, or else the nearest such point."""
        index = self.pick(points)
        memory = self.memory if memories is None else memories[index or 0]
        if index is not None:
            return Proposal(points[index], memory, unvisited=True)
        gap = self.observations.visited.find_gap(self.space, points[0], np.isnan(self.pinned))
        return Proposal(points[0] if gap is None else gap, memory, unvisited=gap is not None)

    def pick(self, points: Array) -> int | None:
        """Return the index of the first unvisited point, if there is one.

        Workers that are choosing at this very moment cannot be seen yet, and would likely pick the
        same point. The more there are, the further down the list this one goes.
        """
        seen = self.observations
        age = self.number - seen.numbers
        unseen = (seen.running & ~seen.placed & (age > 0) & (age <= CONCURRENT)).sum()
        indices = np.arange(len(points))
        if unseen:
            active = np.nan_to_num(seen.conditions.mask(points), nan=-1)
            indices = np.sort(np.unique(active, axis=0, return_index=True)[1])
        wanted = int(self.rng.integers(2, 2 + ROOM * unseen)) if unseen else 1
        found = list(islice(seen.visited.unvisited(points[indices]), wanted))
        return int(indices[found[(wanted - 1) % len(found)]]) if found else None
