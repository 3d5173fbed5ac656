"""Draw a member's possible moves, and fly them on over a surrogate."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .rule import Rule, View
from .space import Array, Space

Judge = Callable[[Array], Array]

FLIGHTS = 3  # Rounds in which the moves follow the rule over the surrogate.
POLISHES = 2  # Rounds of kicks around the best move so far.
SMALLEST_KICK, LARGEST_KICK = 0.03, 0.8
KICKS = 1.3  # Coordinates disturbed a move, on average; in a large space, one in twelve.


class Flight:
    """Moves under one rule, in one space. ``pinned`` holds fixed coordinates, NaN elsewhere."""

    def __init__(self, rule: Rule, space: Space, pinned: Array, rng: np.random.Generator) -> None:
        self._rule, self._space, self._pinned, self._rng = rule, space, pinned, rng
        self.free = np.isnan(pinned)
        self._axes = np.flatnonzero(self.free & (space.levels > 1))
        self._copies = space.categorical.any() and not rule.moves_categories

    def pin(self, points: Array) -> Array:
        """Return ``points`` with the fixed coordinates in place."""
        return np.where(self.free, points, self._pinned)

    def move(self, view: View) -> tuple[Array, Array]:
        """Apply the rule. Categories have no order to move along, so they are copied instead."""
        points, memory = self._rule.move(view, self._space, self._rng)
        if self._copies:
            draws = self._rng.random(points.shape)
            own = np.where(draws < 0.85, view.own_best, view.position)
            copied = np.where(draws < 0.55, view.leaders[0], own)
            points = np.where(self._space.categorical, copied, points)
        return points, memory

    def kick(self, points: Array) -> Array:
        """Disturb about one coordinate of each point, and put the result on the grid.

        A number takes a normal step of log-uniform scale, and at least one grid step. Long steps
        stop at the bounds, so those get tried too. A category is redrawn.
        """
        space, rng, points = self._space, self._rng, points.copy()
        if len(self._axes):
            kicks = round(len(points) * max(KICKS, len(self._axes) / 12))
            row, axis, size, redrawn = rng.random((4, kicks))
            rows, axes = (row * len(points)).astype(int), (axis * len(self._axes)).astype(int)
            axes = self._axes[axes]
            steps = SMALLEST_KICK * (LARGEST_KICK / SMALLEST_KICK) ** size
            steps *= rng.standard_normal(kicks)
            steps = np.copysign(np.maximum(np.abs(steps), 1 / space.levels[axes]), steps)
            moved = points[rows, axes].clip(0, 1) + steps
            points[rows, axes] = np.where(space.categorical[axes], redrawn, moved)
        return self.pin(space.snap(points))

    def fly(self, view: View, judge: Judge) -> tuple[Array, Array, Array]:
        """Let the moves swarm over the surrogate. Return every point seen, its memory and score."""
        rounds = []
        for round_ in range(FLIGHTS):
            points, memory = self.move(view)
            if round_ == 0:
                # Half set out from the leader, and all start afresh on the surrogate's scale.
                points[: len(points) // 2] = view.leaders[0]
                view = replace(view, own_best_loss=np.full(len(points), np.inf))
            points = self.kick(points)
            scores = judge(points)
            rounds.append((points, memory, scores))
            view = _after(view, points, memory, scores)
        points, memory, scores = map(np.concatenate, zip(*rounds, strict=True))
        return points, memory, scores

    def polish(
        self, points: Array, memory: Array, scores: Array, judge: Judge, count: int
    ) -> tuple[Array, Array]:
        """Add kicks around the best point. Return all points and their memories, best first."""
        origins = np.arange(len(points))
        for _ in range(POLISHES):
            best = np.full(count, scores.argmin())
            kicked = self.kick(points[best])
            points = np.concatenate([points, kicked])
            origins = np.concatenate([origins, origins[best]])
            scores = np.concatenate([scores, judge(kicked)])
        order = scores.argsort(kind="stable")
        return points[order], memory[origins[order]]


def _after(view: View, points: Array, memory: Array, scores: Array) -> View:
    """Return the swarm that the moves form among themselves."""
    own_best = np.where((scores < view.own_best_loss)[:, None], points, view.own_best)
    losses = np.minimum(scores, view.own_best_loss)
    top = losses.argsort(kind="stable")[:3]
    return replace(
        view,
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
