"""The default strategy: a surrogate picks among a member's possible moves."""

from dataclasses import replace

import numpy as np

from ..space import Array, Observations
from ..surrogate import Surrogate
from ..surrogate.acquisition import Acquisition
from ..surrogate.cost import CostModel
from .adapted import OPENING, adapted_move
from .candidates import CandidateSearch
from .request import Proposal, Request
from .scouting import scout
from .strategy import Strategy

BETAS = 0.4, 2.1  # Trials take turns to exploit and to explore, by so many standard deviations.
STALLED_BETA = 7.0
BRANCHING = 1 / 3  # The share of conditional parameters from which branches count as landscapes.
NEAR_BOUND = 0.15  # From further away, real objectives too often disappoint on the bound.
POLISH = 0.003  # A move this short only polishes the leader.


class Guided(Strategy):
    """The moves swarm over the acquisition function, and the best unvisited one is proposed."""

    def propose(self, request: Request) -> Proposal:
        seen = request.observations
        cost = CostModel(seen) if CostModel.fits(seen) else None
        if self._is_starting(request, 1 if request.hints.sources else self.size):
            points = self._starts(request)
            return request.first_unvisited(cost.cheapest_first(points) if cost else points)
        # An episode would spend without regard to cost.
        adapted = None if cost else adapted_move(self.rule, request, modelled=True)
        return adapted or self._guided_move(request, cost)

    def _guided_move(self, request: Request, cost: CostModel | None) -> Proposal:
        seen, hints, rng = request.observations, request.hints, request.rng
        exploring = request.number % 2 == 1
        scouting, among = scout(request)
        swarm = self._population(request, among)
        # Even with no leader, the surrogate can steer away from failures and violations.
        origins = swarm.leaders if swarm else self._starts(request)
        surrogate = Surrogate(
            seen,
            focus=seen.conditions.mask(origins)[0],
            fit=request.notes.get("kernel") if among is None else None,
            sources=hints.sources,
            among=among,
            rng=rng,
        )
        score = Acquisition(surrogate, _beta(exploring, seen), rng, cost, hints.prior)
        search = CandidateSearch(self.rule, scouting, score)
        if swarm:
            search.swarm(swarm)
        else:
            search.add(origins)
        if len(hints.source_bests):
            bests = np.array(hints.source_bests)
            bests = np.where(np.isnan(bests), origins[0], bests)
            search.add(scouting.pin(request.space.snap(bests)))
        points, memories = search.refined()
        expected = Acquisition(surrogate, 0, rng, cost, hints.prior)
        points[0] = _onto_bounds(points[0], origins[0], request, expected)

        if exploring or request.number >= OPENING:  # Polishing is left to other trials.
            order = (surrogate.gaps(points).max(axis=1) < POLISH).argsort(kind="stable")
            points, memories = points[order], memories[order]
        proposal = request.first_unvisited(points, memories)
        keeps_fit = surrogate.refit and among is None
        return replace(proposal, notes={"kernel": surrogate.refit or {}}) if keeps_fit else proposal


def _beta(exploring: bool, seen: Observations) -> float:
    """Return a trial's optimism.

    Each branch of a conditional space is a landscape of its own. There the exploring turns' beta
    grows with each trial that the best has stalled, until other branches get another look.
    """
    losses = seen.losses[seen.complete]
    branching = np.isnan(seen.asked[seen.complete & ~seen.outdated]).any(axis=0).mean()
    if not exploring or losses.shape[1] > 1 or branching <= BRANCHING:
        return BETAS[exploring]
    gaps = np.minimum.accumulate(losses) - losses.min()
    stalled_for = (gaps <= 0.1 * (np.median(losses) - losses.min())).sum()
    return np.interp(stalled_for, [3, 13], [BETAS[exploring], STALLED_BETA])


def _onto_bounds(point: Array, leader: Array, request: Request, expected: Acquisition) -> Array:
    """Move coordinates onto a bound that they and the leader are near, if that looks better."""
    free = np.isnan(request.pinned) & ~request.space.categorical
    axes = np.flatnonzero(free & (np.abs([point, leader] - point.round()) < NEAR_BOUND).all(axis=0))
    if not len(axes):
        return point
    bounds, variants = request.space.snap(point.round()), np.tile(point, (len(axes) + 1, 1))
    variants[np.arange(len(axes)), axes] = bounds[axes]
    scores, moved = expected(variants), point.copy()
    better = axes[scores[:-1] < scores[-1]]
    moved[better] = bounds[better]
    return moved
