"""What all strategies share: their settings, and the way that members start."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from ..space import Array, Space
from ..space.visited import SAME
from .candidates import MOVES
from .population import recover
from .request import Proposal, Request
from .rules import Population, Rule

START_SPREAD = 0.7  # The middle share of each range, in which the first generation starts.
GUESS_STEP = 0.07  # Around a guess, each start strays this much further than the one before.


@dataclass(frozen=True)
class Strategy(ABC):
    """Trial n moves member n mod ``size`` from its latest position, and waits for no other."""

    rule: Rule
    size: int
    n_trials: int | None = None
    n_startup_trials: int | None = None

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

    def _is_starting(self, request: Request, default: int) -> bool:
        if self.n_startup_trials is None:
            return request.number < default
        seen = request.observations
        return int((seen.complete | seen.pruned).sum()) < self.n_startup_trials

    def _starts(self, request: Request) -> Array:
        """Return possible starts: around a guess, or else with the least-used choices first."""
        seen, space, rng = request.observations, request.space, request.rng
        points = space.snap(self.start(request.number, space, MOVES, rng))
        if guesses := request.hints.guesses:
            guess, step = guesses[int(rng.integers(len(guesses)))], GUESS_STEP * request.number
            strayed = guess + step * rng.standard_normal(points.shape)
            reflected = 1 - np.abs(1 - np.abs(strayed) % 2)  # At the bounds, as often as need be.
            choices = np.where(rng.random(points.shape) < step, points, guess)
            near = np.where(space.categorical, choices, reflected)
            points = space.snap(np.where(np.isnan(guess), points, near))
        elif space.categorical.any():
            gaps = points[:, None, space.categorical] - seen.points[:, space.categorical]
            points = points[(np.abs(gaps) < SAME).sum(axis=(1, 2)).argsort(kind="stable")]
        return request.pin(points)

    def _population(self, request: Request, among: Array | None = None) -> Population | None:
        seen = request.observations
        eligible = seen.complete & seen.placed & (~seen.outdated if among is None else among)
        return recover(request, eligible, request.number, self.size, self.n_trials, MOVES)
