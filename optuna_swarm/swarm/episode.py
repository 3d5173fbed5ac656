"""One descent into a basin, and when to give it up for a restart."""

from dataclasses import dataclass, replace

import numpy as np

from ..space import Array, Observations, Space
from .cma import Normal, default_count
from .request import Request

MOST_AXES = 50  # The distribution is stored with trials, and grows with the square of this.
FEWEST_POINTS = 1e6  # A smaller grid is better served by the surrogate alone.
NEAR_STEP, FAR_STEP = 0.12, 0.2
MOST_DOUBLINGS = 3  # A few generations must fit the trials that a long study keeps in view.
GRID_STD = 0.25  # On a grid, steps never shrink below this share of a cell.
SMALLEST_STD = 1e-12
ROUNDING_STD = 1e-6  # Below this, many equal losses mean that only their rounding is left.
SHORTEST = 60  # Trials before an episode can be judged hopeless...
HOPELESS = 0.05  # ...as it is when its losses spread over less than this share of its lag.


@dataclass(frozen=True)
class Episode:
    """``normal`` covers the ``axes`` that are numbers at ``anchor``, whose categories stay fixed.

    It began at trial ``start``, and has learned from the trials before ``learned``. Each doubling
    of its generations smooths over more local optima (Auger and Hansen, 2005).
    """

    anchor: Array
    axes: Array
    normal: Normal
    start: int
    learned: int
    restarts: int

    @staticmethod
    def first(request: Request) -> Episode | None:
        """Begin amid the best trials, since with many axes each of them is right in only a few."""
        if (episode := Episode.begin(request, 0)) is None:
            return None
        seen, axes = request.observations, episode.axes
        sound = seen.complete & (seen.violation == 0) & episode.covers(seen)
        if len(best := seen.best_first(np.flatnonzero(sound))[: max(len(axes) - 2, 1)]) < 2:
            return episode
        mean = seen.points[best][:, axes].clip(0, 1).mean(axis=0)
        return replace(episode, normal=replace(episode.normal, mean=mean))

    @staticmethod
    def begin(request: Request, restarts: int) -> Episode | None:
        """Begin at the best trial. Every second restart keeps only that trial's categories."""
        seen, space = request.observations, request.space
        anchor = seen.positions(np.array([seen.best]), np.full(len(space), 0.5))[0]
        active = ~np.isnan(seen.conditions.mask(anchor[None])[0])
        axes = np.flatnonzero(active & ~space.categorical & (space.levels > 1))
        if len(axes) > MOST_AXES or np.log(space.levels[axes]).sum() < np.log(FEWEST_POINTS):
            return None
        normal = Normal.around(anchor[axes], NEAR_STEP)
        if restarts and restarts % 2 == 0:
            normal = Normal.around(request.rng.uniform(0.2, 0.8, len(axes)), FAR_STEP)
        return Episode(anchor, axes, normal, request.number, request.number, restarts)

    @staticmethod
    def from_note(note: dict[str, Array], space: Space) -> Episode | None:
        """Return the stored episode, unless its note is missing, damaged or for other ranges."""
        if not np.array_equal(note.get("ranges", ()), np.append(space.low, space.high)):
            return None
        try:
            anchor, axes = note["anchor"].reshape(len(space)), note["axes"].astype(int)
            factor, lower = np.zeros((len(axes), len(axes))), np.tri(len(axes), dtype=bool)
            factor[lower] = note["factor"].reshape(lower.sum())
            normal = Normal(anchor[axes], factor, *note["paths"].reshape(2, len(axes)))
            episode = Episode(anchor, axes, normal, *map(int, note["counts"].reshape(3)))
        except IndexError, KeyError, ValueError:
            return None
        return episode if len(axes) and (factor.diagonal() > 0).all() else None

    def to_note(self, space: Space) -> dict[str, Array]:
        normal, factor = self.normal, self.normal.factor[np.tri(len(self.axes), dtype=bool)]
        return {
            "counts": np.array([self.start, self.learned, self.restarts]),
            "ranges": np.append(space.low, space.high),
            "anchor": self.embed(normal.mean[None])[0],
            "axes": self.axes,
            "factor": np.array([float(f"{entry:.7g}") for entry in factor.tolist()]),
            "paths": np.append(normal.step_path, normal.shape_path).round(4),
        }

    @property
    def generation(self) -> int:
        """The trials in a generation."""
        return default_count(len(self.axes)) * 2 ** min(self.restarts, MOST_DOUBLINGS)

    def embed(self, coordinates: Array) -> Array:
        """Return whole points with these coordinates on the episode's axes."""
        points = np.tile(self.anchor, (len(coordinates), 1))
        points[:, self.axes] = coordinates
        return points

    def covers(self, seen: Observations) -> Array:
        """Say which trials have the episode's categories, and all of its numbers."""
        fixed = seen.space.categorical
        gaps = np.abs(seen.points[:, fixed] - self.anchor[fixed]) * seen.space.levels[fixed]
        return ~((gaps > 0.5).any(axis=1) | np.isnan(seen.points[:, self.axes]).any(axis=1))

    def after(self, ranked: Array, learned: int, space: Space) -> Episode:
        """Return the episode after a generation, given best first."""
        normal = self.normal.updated(ranked).at_least(GRID_STD / space.levels[self.axes])
        return replace(self, normal=normal, learned=learned)

    def caught_up(self, request: Request, own: Array) -> Episode | None:
        """Return the episode after learning from its ``own`` latest trials, or the next one."""
        seen, count = request.observations, self.generation
        covered = self.covers(seen)
        if seen.numbers[seen.best] >= self.start and not covered[seen.best]:
            return self.begin(request, 0)  # Another branch has taken the lead.
        rows = np.flatnonzero(own & covered & (seen.numbers >= self.start))
        if self._is_over(seen, rows, count):
            found_elsewhere = seen.numbers[seen.best] >= self.start and not own[seen.best]
            return self.begin(request, 0 if found_elsewhere else self.restarts + 1)
        rows = rows[seen.numbers[rows] >= self.learned][-2 * count :]
        if len(rows) < count:
            return self
        ranked = seen.positions(seen.best_first(rows), self.anchor)[:, self.axes]
        return self.after(ranked, int(seen.numbers[rows[-1]]) + 1, seen.space)

    def _is_over(self, seen: Observations, rows: Array, count: int) -> bool:
        """Say whether there is nothing left to gain, or too little to catch up with the best."""
        if self.normal.stds.max() < SMALLEST_STD or self.normal.factor.diagonal().min() < 1e-16:
            return True
        losses = seen.losses[rows[seen.complete[rows] & (seen.violation[rows] == 0)], 0]
        if len(losses) < SHORTEST:
            return False
        losses = losses[-max(3 * count, SHORTEST // 2) :]
        if self.normal.stds.max() < ROUNDING_STD and len(np.unique(losses)) < len(losses) / 2:
            return True
        lag = losses.min() - seen.losses[seen.best, 0]
        return np.median(losses) - losses.min() <= HOPELESS * lag
