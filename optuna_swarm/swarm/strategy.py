"""What all strategies share: the request, the proposal, and the way that members start."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import islice

import numpy as np

from ..space import Array, Observations, Space
from ..surrogate import KernelFit
from .population import recover
from .rules import Population, Rule

MOVES = 48  # How many possible moves a member draws at a time.
START_SPREAD = 0.7  # The middle share of each range, in which the first generation starts.
ROOM = 16  # Places down the list of candidates that each unseen worker is given.
CONCURRENT = 64  # A trial that far back with no point has died, rather than being under way.


@dataclass(frozen=True)
class Request:
    """All that a proposal depends on.

    Attributes:
        number: The trial to propose for.
        observations: The other trials.
        pinned: The coordinates that are fixed already, and NaN elsewhere.
        memory: What the member remembered after its last move.
        fit: The surrogate's latest kernel parameters.
        rng: The trial's own random stream.
    """

    number: int
    observations: Observations
    pinned: Array
    memory: Array
    fit: KernelFit | None
    rng: np.random.Generator

    @property
    def space(self) -> Space:
        return self.observations.space

    def pin(self, points: Array) -> Array:
        """Return ``points`` with the fixed coordinates in place."""
        return np.where(np.isnan(self.pinned), points, self.pinned)


@dataclass(frozen=True)
class Proposal:
    """Where a member goes, and what it then remembers.

    ``fit`` holds the kernel parameters if they were refitted. ``unvisited`` says that the position
    is known to be new.
    """

    position: Array
    memory: Array
    fit: KernelFit | None = None
    unvisited: bool = False


@dataclass(frozen=True)
class Strategy(ABC):
    """Trial n moves member n mod ``size`` from its latest position, and waits for no other."""

    rule: Rule
    size: int
    n_trials: int | None

    @abstractmethod
    def propose(self, request: Request) -> Proposal:
        """Return the next point: a pure function of the request."""

    def start(self, number: int, space: Space, count: int, rng: np.random.Generator) -> Array:
        """Return ``count`` points for a member with nothing to go by. Trial 0 takes the centre."""
        draws = rng.random((count, len(space)))
        if number >= self.size:
            return draws
        spread = START_SPREAD if number else 0
        return np.where(space.categorical, draws, 0.5 + spread * (draws - 0.5))

    def _population(self, request: Request, memories: Array) -> Population | None:
        seen, number = request.observations, request.number
        eligible = seen.complete & seen.placed
        return recover(
            seen, number, number, self.size, self.n_trials, memories, request.rng, eligible
        )

    def _starts(self, request: Request) -> Array:
        points = self.start(request.number, request.space, MOVES, request.rng)
        return request.pin(request.space.snap(points))


def first_unvisited(request: Request, points: Array, memories: Array) -> Proposal:
    """Propose the first of ``points`` that no trial covers, or else the nearest such point."""
    if (index := _pick(request, points)) is not None:
        return Proposal(points[index], memories[index], unvisited=True)
    gap = request.observations.visited.find_gap(request.space, points[0], np.isnan(request.pinned))
    return Proposal(points[0] if gap is None else gap, memories[0], unvisited=gap is not None)


def _pick(request: Request, points: Array) -> int | None:
    """Return the index of the first unvisited point, if there is one.

    Workers that are choosing at this very moment cannot be seen yet, and would likely pick the
    same point. The more there are, the further down the list this one goes.
    """
    seen = request.observations
    age = request.number - seen.numbers
    unseen = (seen.running & ~seen.placed & (age > 0) & (age <= CONCURRENT)).sum()
    indices = np.arange(len(points))
    if unseen:
        active = np.nan_to_num(seen.conditions.mask(points), nan=-1)
        indices = np.sort(np.unique(active, axis=0, return_index=True)[1])
    wanted = request.rng.integers(2, 2 + ROOM * unseen) if unseen else 1
    found = list(islice(seen.visited.unvisited(points[indices]), wanted))
    return indices[found[(wanted - 1) % len(found)]] if found else None
