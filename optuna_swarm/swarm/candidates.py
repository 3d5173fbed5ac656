"""Draw a member's possible moves, and search among them for the best-scoring one."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..space import Array
from .request import Request
from .rules import Population, Rule

MOVES = 48  # How many possible moves a member draws at a time.
SWARM_ROUNDS = 3  # Rounds in which the moves follow the rule over the score.
LOCAL_ROUNDS = 2  # Rounds of mutations around the best move so far.
SMALLEST_STEP, LARGEST_STEP = 0.025, 0.8
MUTATIONS = 1.3  # Coordinates mutated a move, on average; in a large space, one in twelve.
COARSE = 12  # On a grid of so few values, an end is as likely to be best as any other.


class CandidateSearch:
    """Draws the candidates for one request. With a ``score``, it keeps and ranks them."""

    def __init__(
        self, rule: Rule, request: Request, score: Callable[[Array], Array] | None = None
    ) -> None:
        self._rule, self._request, self._score = rule, request, score
        self._space, self._rng = request.space, request.rng
        self._axes = np.flatnonzero(np.isnan(request.pinned) & (self._space.levels > 1))
        self._found: list[tuple[Array, Array, Array]] = []

    def move(self, swarm: Population) -> tuple[Array, Array]:
        """Apply the rule. Categories have no order to move along, so they are copied instead."""
        points, memory = self._rule.move(swarm, self._space, self._rng)
        draws = self._rng.random(points.shape)
        points = _kept_inside(
            points, swarm.leaders[0], np.where(self._space.levels <= COARSE, 1, draws)
        )
        if self._space.categorical.any() and not self._rule.moves_categories:
            own = np.where(draws < 0.85, swarm.own_best, swarm.position)
            copied = np.where(draws < 0.55, swarm.leaders[0], own)
            points = np.where(self._space.categorical, copied, points)
        return points, memory

    def mutate(self, points: Array) -> Array:
        """Change one or two coordinates of each point, and put the result on the grid.

        A number takes a normal step of log-uniform scale, and at least one grid step. A category
        is redrawn.
        """
        space, rng, points = self._space, self._rng, points.clip(0, 1)
        if len(self._axes):
            count = round(len(points) * max(MUTATIONS, len(self._axes) / 12))
            row, axis, size, draws = rng.random((4, count))
            rows, axes = (row * len(points)).astype(int), (axis * len(self._axes)).astype(int)
            axes = self._axes[axes]
            steps = SMALLEST_STEP * (LARGEST_STEP / SMALLEST_STEP) ** size
            steps *= rng.standard_normal(count)
            steps = np.copysign(np.maximum(np.abs(steps), 1 / space.levels[axes]), steps)
            start = points[rows, axes]
            moved = _kept_inside(
                start + steps,
                start,
                np.where(space.levels[axes] <= COARSE, 1, draws**0.5),
            )
            points[rows, axes] = np.where(space.categorical[axes], draws, moved)
        return self._request.pin(space.snap(points))

    def add(self, points: Array, memory: Array | None = None) -> Array:
        """Keep some points as candidates, and return their scores."""
        scores = self._score(points) if self._score else np.zeros(len(points))
        memory = self._request.memory if memory is None else memory
        self._found.append(
            (points, np.broadcast_to(memory, (len(points), memory.shape[-1])), scores)
        )
        return scores

    def swarm(self, swarm: Population) -> None:
        """Let the member's moves form a swarm of their own, which follows the score."""
        for round_ in range(SWARM_ROUNDS):
            points, memory = self.move(swarm)
            if round_ == 0:
                # Half set out from the leader, and all start afresh on the score's scale.
                points[: len(points) // 2] = swarm.leaders[0]
                swarm = replace(swarm, own_best_loss=np.full(len(points), np.inf))
            points = self.mutate(points)
            swarm = swarm.after(points, memory, self.add(points, memory))

    def refined(self) -> tuple[Array, Array]:
        """Add mutations of the best candidate. Return all, with their memories, best first."""
        for _ in range(LOCAL_ROUNDS):
            points, memory, scores = min(self._found, key=lambda found: found[2].min())
            best = scores.argmin()
            self.add(self.mutate(points[np.full(MOVES, best)]), memory[best])
        points, memory, scores = map(np.concatenate, zip(*self._found, strict=True))
        order = scores.argsort(kind="stable")
        return points[order], memory[order]


def _kept_inside(moved: Array, start: Array, share: Array) -> Array:
    """Where a move left the cube, go a ``share`` of the way from ``start`` to the bound.

    Clipping would pile proposals up on the bounds, where a model is least sure and most hopeful.
    """
    bound = moved.clip(0, 1)
    return np.where(bound == moved, moved, start + share * (bound - start))
