"""Draw a member's possible moves, and search among them for the best-scoring one."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..space import Array
from .rules import Population, Rule
from .strategy import MOVES, Request

Score = Callable[[Array], Array]

SWARM_ROUNDS = 3  # Rounds in which the moves follow the rule over the surrogate.
LOCAL_ROUNDS = 2  # Rounds of mutations around the best move so far.
SMALLEST_STEP, LARGEST_STEP = 0.03, 0.8
MUTATIONS = 1.3  # Coordinates disturbed a move, on average; in a large space, one in twelve.


class CandidateSearch:
    """Draws the candidates for one request, under one rule."""

    def __init__(self, rule: Rule, request: Request) -> None:
        self._rule, self._space, self._pin, self._rng = (
            rule,
            request.space,
            request.pin,
            request.rng,
        )
        self._axes = np.flatnonzero(np.isnan(request.pinned) & (self._space.levels > 1))
        self._copies = self._space.categorical.any() and not rule.moves_categories

    def move(self, swarm: Population) -> tuple[Array, Array]:
        """Apply the rule. Categories have no order to move along, so they are copied instead."""
        points, memory = self._rule.move(swarm, self._space, self._rng)
        if self._copies:
            draws = self._rng.random(points.shape)
            own = np.where(draws < 0.85, swarm.own_best, swarm.position)
            copied = np.where(draws < 0.55, swarm.leaders[0], own)
            points = np.where(self._space.categorical, copied, points)
        return points, memory

    def mutate(self, points: Array) -> Array:
        """Disturb about one coordinate of each point, and put the result on the grid.

        A number takes a normal step of log-uniform scale, and at least one grid step. Long steps
        stop at the bounds, so those get tried too. A category is redrawn.
        """
        space, rng, points = self._space, self._rng, points.copy()
        if len(self._axes):
            count = round(len(points) * max(MUTATIONS, len(self._axes) / 12))
            row, axis, size, redrawn = rng.random((4, count))
            rows, axes = (row * len(points)).astype(int), (axis * len(self._axes)).astype(int)
            axes = self._axes[axes]
            steps = SMALLEST_STEP * (LARGEST_STEP / SMALLEST_STEP) ** size
            steps *= rng.standard_normal(count)
            steps = np.copysign(np.maximum(np.abs(steps), 1 / space.levels[axes]), steps)
            moved = points[rows, axes].clip(0, 1) + steps
            points[rows, axes] = np.where(space.categorical[axes], redrawn, moved)
        return self._pin(space.snap(points))

    def swarm_over(self, score: Score, swarm: Population) -> tuple[Array, Array, Array]:
        """Let the moves swarm over the surrogate. Return every point seen, its memory and score."""
        rounds = []
        for round_ in range(SWARM_ROUNDS):
            points, memory = self.move(swarm)
            if round_ == 0:
                # Half set out from the leader, and all start afresh on the surrogate's scale.
                points[: len(points) // 2] = swarm.leaders[0]
                swarm = replace(swarm, own_best_loss=np.full(len(points), np.inf))
            points = self.mutate(points)
            scores = score(points)
            rounds.append((points, memory, scores))
            swarm = _after(swarm, points, memory, scores)
        points, memory, scores = map(np.concatenate, zip(*rounds, strict=True))
        return points, memory, scores

    def refine(
        self, score: Score, points: Array, memory: Array, scores: Array
    ) -> tuple[Array, Array]:
        """Add mutations around the best point. Return all points and their memories, best first."""
        origins = np.arange(len(points))
        for _ in range(LOCAL_ROUNDS):
            best = np.full(MOVES, scores.argmin())
            mutants = self.mutate(points[best])
            points = np.concatenate([points, mutants])
            origins = np.concatenate([origins, origins[best]])
            scores = np.concatenate([scores, score(mutants)])
        order = scores.argsort(kind="stable")
        return points[order], memory[origins[order]]


def _after(swarm: Population, points: Array, memory: Array, scores: Array) -> Population:
    """Return the swarm that the moves form among themselves."""
    own_best = np.where((scores < swarm.own_best_loss)[:, None], points, swarm.own_best)
    losses = np.minimum(scores, swarm.own_best_loss)
    top = losses.argsort(kind="stable")[:3]
    return replace(
        swarm,
        position=points,
        memory=memory,
        loss=scores,
        own_best=own_best,
        own_best_loss=losses,
        leaders=own_best[top],
        leader_loss=losses[top[0]],
        peers=own_best[top[::-1]],
        peer_losses=losses[top[::-1]],
        mean_best=own_best.sum(axis=0) / len(points),
    )
