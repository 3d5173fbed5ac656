"""The default strategy: a surrogate picks among a member's possible moves."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..space import Array
from ..surrogate import Surrogate
from ..surrogate.acquisition import Acquisition
from ..surrogate.cost import CostModel
from .candidates import CandidateSearch
from .episodes import adapted_move
from .request import Proposal, Request
from .scouting import scout
from .strategy import Strategy

BETAS = 0.4, 2.1  # Trials take turns to exploit and to explore, by so many standard deviations.
CHEAP_AMONG = 8  # With costs, a start is the cheapest of so many.
SOURCE_START = 1
NEAR_BOUND = 0.1
STALL_BETA = 0


class Guided(Strategy):
    """The moves swarm over the acquisition function, and the best unvisited one is proposed."""

    def propose(self, request: Request) -> Proposal:
        seen, hints = request.observations, request.hints
        cost = CostModel(seen) if (seen.costs > 0).any() else None
        if self._is_starting(request, SOURCE_START if hints.sources else self.size):
            return request.first_unvisited(_cheapest_first(self._starts(request), cost))
        if not cost and (proposal := adapted_move(self.rule, request, screen=True)):
            return proposal

        scouting, among = scout(request)
        swarm = self._population(request, among)
        # Even with no leader, the surrogate can steer away from failures and violations.
        points = swarm.leaders if swarm else self._starts(request)
        surrogate = Surrogate(
            seen,
            focus=seen.conditions.mask(points)[0],
            fit=request.notes.get("kernel") if among is None else None,
            among=among,
            sources=hints.sources,
            rng=request.rng,
        )
        score = Acquisition(
            surrogate,
            BETAS[request.number % 2]
            + STALL_BETA
            * (request.number % 4 == 3)
            * min(max(len(seen.numbers) - seen.best - 3, 0) / 10, 1),
            request.rng,
            cost,
            hints.prior,
        )
        search = CandidateSearch(self.rule, scouting, score)
        if swarm:
            search.swarm(swarm)
        else:
            search.add(points)
        if len(hints.source_bests):
            bests = np.where(np.isnan(hints.source_bests), points[0], hints.source_bests)
            search.add(scouting.pin(request.space.snap(bests)))
        points, memories = search.refined()
        if NEAR_BOUND:
            expected = Acquisition(surrogate, 0.0, request.rng, cost, hints.prior)
            points[0] = _onto_bounds(points[0], request, expected)
        proposal = request.first_unvisited(points, memories)
        if surrogate.refit and among is None:
            return replace(proposal, notes={"kernel": surrogate.refit})
        return proposal


def _cheapest_first(points: Array, cost: CostModel | None) -> Array:
    if cost and cost.spent:
        # Rounding keeps the order where costs differ by noise alone.
        order = (2 * cost.log_share(points[:CHEAP_AMONG])).round().argsort(kind="stable")
        points[:CHEAP_AMONG] = points[order]
    return points


def _onto_bounds(point: Array, request: Request, expected: Acquisition) -> Array:
    """Move the coordinates that are near a bound onto it, where that is expected to be better."""
    free = np.isnan(request.pinned) & ~request.space.categorical
    axes = np.flatnonzero(free & (np.abs(point - 0.5) > 0.5 - NEAR_BOUND))
    if not len(axes):
        return point
    bounds, trials = request.space.snap(point.round()), np.tile(point, (len(axes) + 1, 1))
    trials[np.arange(len(axes)), axes] = bounds[axes]
    scores = expected(trials)
    better = axes[scores[:-1] < scores[-1] - MARGIN]
    return np.where(np.isin(np.arange(len(point)), better), bounds, point)


MARGIN = 0.0
