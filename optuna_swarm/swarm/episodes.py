"""The search of a long study: episodes that each descend into one basin, and then restart.

Within an episode the swarm moves in the coordinates of a `Normal` that adapts to success, so steps
shrink as far as they must and follow rotated valleys. Each restart doubles the generation, which
smooths over more local optima (Auger and Hansen, 2005). While a local model foretells the order of
results, it stands in for whole generations, as in lq-CMA-ES (Hansen, 2019).
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..space import Array, Observations, Space
from ..surrogate.local import CHECKED, RIVALS, LocalModel
from .cma import Normal, default_count
from .request import Proposal, Request
from .rules import Population, Rule

OPENING = 100  # Trials before the first episode.
MOST_AXES = 50  # The distribution is stored with trials, and grows with the square of this.
FIRST_STEP, RESTART_STEP = 0.12, 0.2
MOST_RESTARTS = 3  # Doublings of the generation, which must fit the trials that are kept in view.
GRID_STD = 0.25  # On a grid, steps never shrink below this share of a cell.
MODELLED = 130  # Trials that the local model sees.
SCREENS, STANDS_IN = 0.15, 0.8  # The agreement that the model needs for each job.
SCREENED = 4  # Draws among which it picks, when it only screens.
RULE_MOVES = 4
BOX = 8.0  # Standard deviations across the cube in which a rule moves.
EVERY = 10, 2


@dataclass(frozen=True)
class Episode:
    """``normal`` covers the numbers that are active at ``anchor``, whose categories stay fixed.

    It began at trial ``start``, and has learned from the trials before ``learned``.
    """

    anchor: Array
    axes: Array
    normal: Normal
    start: int
    learned: int
    restarts: int

    def to_note(self) -> dict[str, Array]:
        normal, factor = self.normal, self.normal.factor[np.tril_indices(len(self.axes))]
        return {
            "counts": np.array([self.start, self.learned, self.restarts]),
            "anchor": self.embed(normal.mean[None])[0],
            "axes": self.axes,
            "factor": np.array([float(f"{entry:.7g}") for entry in factor.tolist()]),
            "paths": np.append(normal.step_path, normal.shape_path).round(4),
        }

    @staticmethod
    def from_note(note: dict[str, Array], space: Space) -> Episode | None:
        """Return the stored episode, unless the note is damaged."""
        try:
            anchor, axes = note["anchor"].reshape(len(space)), note["axes"].astype(int)
            factor = np.zeros((len(axes), len(axes)))
            factor[np.tril_indices(len(axes))] = note["factor"]
            normal = Normal(anchor[axes], factor, *note["paths"].reshape(2, len(axes)))
            episode = Episode(anchor, axes, normal, *map(int, note["counts"].reshape(3)))
        except (IndexError, KeyError, ValueError):
            return None
        return episode if len(axes) and (factor.diagonal() > 0).all() else None

    def embed(self, coordinates: Array) -> Array:
        """Return whole points with these coordinates on the episode's axes."""
        points = np.tile(self.anchor, (len(coordinates), 1))
        points[:, self.axes] = coordinates
        return points

    def covers(self, seen: Observations) -> Array:
        """Say which trials have the episode's categories, and all of its numbers."""
        fixed = seen.space.categorical
        differs = (
            np.abs(seen.points[:, fixed] - self.anchor[fixed]) > 0.5 / seen.space.levels[fixed]
        )
        return ~(differs.any(axis=1) | np.isnan(seen.points[:, self.axes]).any(axis=1))


def adapted_move(rule: Rule, request: Request, screen: bool) -> Proposal | None:
    """Return the episode's next point, if this trial is one of its turns.

    ``screen`` says whether a local model may pick among the moves.
    """
    seen, number = request.observations, request.number
    if number < OPENING or seen.losses.shape[1] > 1 or not seen.complete.any():
        return None
    # The other turns matter more where there are choices to make, or limits to model.
    every = EVERY[
        bool(request.space.categorical.any() or seen.pruned.any() or seen.violation.any())
    ]
    if number % every == 0 or not np.isnan(request.pinned).all():
        return None
    stored = Episode.from_note(request.notes.get("episode", {}), request.space)
    ours = (seen.numbers % every > 0) & ~seen.running & seen.placed
    episode = _carry_on(stored, request, ours, screen)
    if episode is None:
        return None
    points, episode = _candidates(rule, request, episode, screen)
    index = request.pick(request.space.snap(points))
    if index is None:  # The basin's part of a grid is used up.
        episode = _begin(request, episode.restarts + 1) or episode
        points, _ = _candidates(rule, request, episode, screen=False)
        if (index := request.pick(request.space.snap(points))) is None:
            return None
    notes = {} if episode is stored else {"episode": episode.to_note()}
    return Proposal(points[index], request.memory, notes, unvisited=True)


def _carry_on(
    episode: Episode | None, request: Request, ours: Array, screen: bool
) -> Episode | None:
    """Return the episode after learning from the latest results, or the one that follows it."""
    seen = request.observations
    if episode is None:
        return _begin(request, 0)
    covered = episode.covers(seen)
    if seen.numbers[seen.best] >= episode.start and not covered[seen.best]:
        return _begin(request, 0)  # Another branch has taken the lead.
    count = _generation(episode, screen)
    rows = np.flatnonzero(ours & covered & (seen.numbers >= episode.start))
    if _has_converged(episode, seen, rows, count):
        return _begin(request, episode.restarts + 1)
    rows = rows[seen.numbers[rows] >= episode.learned][-2 * count :]
    if len(rows) < count:
        return episode
    learned = int(seen.numbers[rows[-1]]) + 1
    rows = rows[np.lexsort((seen.losses[rows, 0], seen.violation[rows], ~seen.complete[rows]))]
    return _learn(
        episode, seen.positions(rows, episode.anchor)[:, episode.axes], learned, seen.space
    )


def _begin(request: Request, restarts: int) -> Episode | None:
    """Begin at the best trial. A restart keeps its categories, and draws its numbers afresh."""
    seen, space = request.observations, request.space
    anchor = seen.positions(np.array([seen.best]), np.full(len(space), 0.5))[0]
    active = ~np.isnan(seen.conditions.mask(anchor[None])[0])
    axes = np.flatnonzero(active & ~space.categorical & (space.levels > 1))
    if not 0 < len(axes) <= MOST_AXES or np.log(space.levels[axes]).sum() < np.log(1e6):
        return None
    mean = request.rng.uniform(0.2, 0.8, len(axes)) if restarts else anchor[axes]
    normal = Normal.around(mean, RESTART_STEP if restarts else FIRST_STEP)
    return Episode(anchor, axes, normal, request.number, request.number, restarts)


def _generation(episode: Episode, screen: bool) -> int:
    # A model makes large generations cheap.
    return default_count(len(episode.axes)) * 2 ** min(episode.restarts + screen, MOST_RESTARTS)


def _learn(episode: Episode, ranked: Array, learned: int, space: Space) -> Episode:
    normal = episode.normal.updated(ranked).at_least(GRID_STD / space.levels[episode.axes])
    return replace(episode, normal=normal, learned=learned)


def _has_converged(episode: Episode, seen: Observations, rows: Array, count: int) -> bool:
    """Say whether the episode has nothing left to gain, or too little to catch up with the best."""
    if episode.normal.factor.diagonal().min() < 1e-13 or episode.normal.stds.max() < 1e-9:
        return True
    losses = seen.losses[rows[seen.complete[rows] & (seen.violation[rows] == 0)], 0]
    if len(losses) < 60:
        return False
    losses = losses[-max(3 * count, 30) :]
    behind = losses.min() - seen.losses[seen.best, 0]
    return np.median(losses) - losses.min() <= 0.05 * behind


def _candidates(
    rule: Rule, request: Request, episode: Episode, screen: bool
) -> tuple[Array, Episode]:
    """Return points, best first, and the episode after any generation run on the model."""
    seen, normal, count = request.observations, episode.normal, _generation(episode, screen)
    draws = normal.to_points(request.rng.standard_normal((3 * count, len(episode.axes))))
    outside = ((draws < 0) | (draws > 1)).any(axis=1)
    draws = draws[outside.argsort(kind="stable")].clip(0, 1)

    known = seen.complete & (seen.violation == 0) & episode.covers(seen)
    rows = np.flatnonzero(known & (seen.numbers >= (episode.start if episode.restarts else 0)))[
        -2 * MODELLED :
    ]
    if len(rows) < CHECKED + RIVALS:
        return episode.embed(draws), episode
    z, losses = normal.whiten(seen.points[rows][:, episode.axes]), seen.losses[rows, 0]
    moves = normal.to_points(_rule_moves(rule, z[-count:], losses[-count:], request.rng)).clip(0, 1)
    if not screen:
        first = moves[: int(request.number % count < RULE_MOVES / 4)]
        return episode.embed(np.vstack([first, draws])), episode

    distances = (z * z).sum(axis=1)
    distances[-CHECKED - RIVALS :] = 0
    near = np.sort(distances.argsort()[:MODELLED])
    model = LocalModel(z[near], losses[near])

    def ranked(points: Array) -> Array:
        snapped = request.space.snap(episode.embed(points))[:, episode.axes]
        return points[model(normal.whiten(snapped)).argsort()]

    # The model knows nothing of failures and constraints, so it waits until they are behind it.
    if model.agreement > STANDS_IN and known[~seen.running & episode.covers(seen)][-CHECKED:].all():
        generation = ranked(np.vstack([draws[: count - len(moves)], moves]))
        episode = _learn(episode, generation, request.number + 1, request.space)
        draws = np.vstack(
            [
                ranked(np.vstack([episode.normal.mean.clip(0, 1), generation]))
                if request.number % 3 == 0
                else generation,
                draws,
            ]
        )
    elif model.agreement > SCREENS:
        draws = np.vstack(
            [ranked(np.vstack([draws[:SCREENED], moves[:SCREENED_MOVES]])), draws[SCREENED:]]
        )
    return episode.embed(draws), episode


SCREENED_MOVES = 0


def _rule_moves(rule: Rule, z: Array, losses: Array, rng: np.random.Generator) -> Array:
    """Return the rule's moves of the latest points, with the best of them as leaders."""
    if not RULE_MOVES:
        return z[:0]
    space = Space.unit(z.shape[1])
    memory = np.full((len(z), rule.widths(space).sum()), rule.initial_memory)
    swarm = Population.of((z / BOX + 0.5).clip(0, 1), memory, losses)
    return (rule.move(swarm, space, rng)[0][-RULE_MOVES:] - 0.5) * BOX
