"""Keep proposals away from the points that earlier trials cover."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .cube import Array, Space

SAME = 1e-10  # Coordinates closer than this differ only by rounding.
BEYOND = 1e-4  # How far past a box to look along a continuous axis.


@dataclass(frozen=True)
class Visited:
    """One box a trial, (trials, dimensions): any proposal inside it would repeat that trial.

    A box is a point, except that it spans the coordinates that the trial did not ask for, and
    its margins. A NaN side contains nothing. Each side gives way by its axis's ``tolerance``.
    """

    lower: Array
    upper: Array
    tolerance: Array

    def unvisited(self, points: Array) -> Iterator[int]:
        """Yield the indices of the unvisited ``points`` in order, lazily."""
        start, size = 0, 1
        while start < len(points):
            batch = points[start : start + size]
            rows, boxes = np.nonzero(self._inside(batch[:, :1], slice(None), 0))
            repeats = rows[self._inside(batch[rows], boxes, slice(None)).all(axis=1)]
            yield from (start + i for i in sorted(set(range(len(batch))) - set(repeats.tolist())))
            start, size = start + size, min(8 * size, 64)

    def find_gap(self, space: Space, near: Array, free: Array) -> Array | None:
        """Search the ``free`` dimensions for an unvisited point, outwards from ``near``.

        Returns None if the space is used up.
        """

        def descend(point: Array, boxes: Array, left: Array) -> Array | None:
            if not len(boxes):
                return point
            bounded = (self.upper[boxes] - self.lower[boxes] != np.inf) & left
            if not bounded.any(axis=1).all():
                return None
            axis = int(bounded.sum(axis=0).argmax())
            for moved in self._outwards(space, point, axis, boxes):
                rest = boxes[self._inside(moved[axis], boxes, axis)]
                found = descend(moved, rest, left & (np.arange(len(space)) != axis))
                if found is not None:
                    return found
            return None

        reachable = (self._inside(near, slice(None), slice(None)) | free).all(axis=1)
        return descend(near, np.flatnonzero(reachable), free)

    def _inside(self, x: Array, boxes: Array | slice, axes: int | slice) -> Array:
        give = self.tolerance[axes]
        return (x >= self.lower[boxes, axes] - give) & (x <= self.upper[boxes, axes] + give)

    def _outwards(self, space: Space, point: Array, axis: int, boxes: Array) -> Array:
        """Return places along an axis, nearest first: enough that one gets past the ``boxes``."""
        if space.step[axis]:
            offsets = np.arange(-len(boxes) - 1, len(boxes) + 2)
            values = np.tile(space.to_values(point.clip(0, 1)), (len(offsets), 1))
            values[:, axis] += space.step[axis] * offsets
            line = space.to_unit(space.round(values))[:, axis]
        else:
            sides = self.lower[boxes, axis] - BEYOND, self.upper[boxes, axis] + BEYOND
            line = np.append(sides, point[axis]).clip(0, 1)
        line = np.unique(line)
        points = np.tile(point, (len(line), 1))
        points[:, axis] = line[np.argsort(np.abs(line - point[axis]), kind="stable")]
        return points
