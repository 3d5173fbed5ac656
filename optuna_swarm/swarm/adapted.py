"""The moves of a long study, which are made in the coordinates of an episode's distribution.

There steps shrink as far as they must, and follow rotated valleys. While a local model foretells
the order of results, it stands in for whole generations, as in lq-CMA-ES (Hansen, 2019).
"""

import numpy as np

from ..space import Array, Space
from ..surrogate.local import FEWEST, LocalModel
from .episode import Episode
from .request import Proposal, Request
from .rules import Population, Rule

OPENING = 100  # Trials before the first episode.
# One trial in so many still searches the whole space: more where an episode cannot see everything,
# as with categories, constraints or pruning.
GLOBAL_EVERY, GLOBAL_EVERY_IF_MIXED = 10, 2
LATEST = 450  # The trials from which the local model takes the nearest.
SCREENS, STANDS_IN = 0.15, 0.6  # The agreement that the model needs for each job.
SCREENED = 4  # Draws among which it picks, when it only screens.
CLEAR = 22  # The sound trials in a row that it needs too, to stand in.
RULE_EVERY = 3  # Rule moves close in fast, so more of them would leave the model too little to see.
BOX = 8.0  # Standard deviations across the cube in which a rule moves.


def adapted_move(rule: Rule, request: Request, modelled: bool) -> Proposal | None:
    """Return the episode's next point, if this trial is one of its turns.

    ``modelled`` says whether a local model may pick among the moves.
    """
    seen, space = request.observations, request.space
    if request.number < OPENING or seen.losses.shape[1] > 1 or not seen.complete.any():
        return None
    mixed = space.categorical.any() or seen.pruned.any() or seen.violation.any()
    every = GLOBAL_EVERY_IF_MIXED if mixed else GLOBAL_EVERY
    if request.number % every == 0 or not np.isnan(request.pinned[space.levels > 1]).all():
        return None
    own = (seen.numbers % every > 0) & ~seen.running & seen.placed
    stored = Episode.from_note(request.notes.get("episode", {}), space)
    episode = stored.caught_up(request, own) if stored else Episode.first(request)
    for _ in range(2):
        if episode is None:
            break
        points, episode = _candidates(rule, request, episode, own, modelled)
        if (index := request.pick(space.snap(points))) is not None:
            notes = {} if episode is stored else {"episode": episode.to_note(space)}
            return Proposal(points[index], request.memory, notes, unvisited=True)
        episode = Episode.begin(request, episode.restarts + 1)  # Its part of a grid is used up.
    return None


def _candidates(
    rule: Rule, request: Request, episode: Episode, own: Array, modelled: bool
) -> tuple[Array, Episode]:
    """Return points, best first, and the episode after any generation run on the model."""
    seen, normal = request.observations, episode.normal
    count = episode.generation * (2 if modelled else 1)  # On a model, large generations are free.
    draws = normal.to_points(request.rng.standard_normal((3 * count, len(episode.axes))))
    draws = draws[((draws < 0) | (draws > 1)).any(axis=1).argsort(kind="stable")].clip(0, 1)

    # The searches of the whole space lie too far apart for a local model, except for the opening.
    usable = (own | (seen.numbers < OPENING)) & ~seen.running
    rows = np.flatnonzero(usable & episode.covers(seen))
    sound = seen.complete[rows] & (seen.violation[rows] == 0)
    rows = rows[sound][-LATEST:]
    if len(rows) < FEWEST:
        return episode.embed(draws), episode
    z, losses = normal.whiten(seen.points[rows][:, episode.axes]), seen.losses[rows, 0]

    def rule_moves() -> Array:
        return normal.to_points(_moved(rule, z[-count:], losses[-count:], request.rng)).clip(0, 1)

    if not modelled:
        first = rule_moves()[-1:] if request.number % count == 1 else draws[:0]
        return episode.embed(np.vstack([first, draws])), episode
    model = LocalModel(z, losses)

    def ranked(points: Array) -> Array:
        snapped = request.space.snap(episode.embed(points))[:, episode.axes]
        return points[model(normal.whiten(snapped)).argsort()]

    # The model knows nothing of failures and constraints, so it waits until they are behind it.
    if model.agreement > STANDS_IN and sound[-CLEAR:].all():
        best = ranked(draws[:count])
        episode = episode.after(best, request.number + 1, request.space)
        if request.number % RULE_EVERY == 0:
            best = ranked(np.vstack([best, rule_moves(), episode.normal.mean.clip(0, 1)]))
        draws = np.vstack([best, draws[count:]])
    elif model.agreement > SCREENS:
        draws[:SCREENED] = ranked(draws[:SCREENED])
    return episode.embed(draws), episode


def _moved(rule: Rule, z: Array, losses: Array, rng: np.random.Generator) -> Array:
    """Return where the rule takes some whitened points, with the best of them as leaders."""
    space = Space.unit(z.shape[1])
    memory = np.full((len(z), rule.widths(space).sum()), rule.initial_memory)
    swarm = Population.of((z / BOX + 0.5).clip(0, 1), memory, losses)
    return (rule.move(swarm, space, rng)[0] - 0.5) * BOX
