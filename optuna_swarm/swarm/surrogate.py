"""Judge untried points by what the trials so far suggest."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .evidence import Evidence
from .gp import GaussianProcess
from .hypervolume import HypervolumeGain
from .models import Models
from .scaling import Warp
from .space import Array

CREDIBLE_GAIN = 0.2  # A predicted gain over the best counts up to this many standard deviations.
FAILURE_RISK = 0.3  # The chance of failing above which a point is avoided.
CAUTION = 0.3  # Standard deviations by which to keep clear of a limit.
RISK_WEIGHT = 10.0
# With several objectives, a point that is uncertain on all of them looks like a gain anywhere, and
# the swarm would sit in the corners. So it dares less, and pays for straying from the leader.
PARETO_DARING = 0.25
STRAYING = 0.25


@dataclass(frozen=True)
class Objective:
    """A model of one objective's warped losses."""

    model: GaussianProcess
    warp: Warp
    daring: float

    def hope(self, x: Array) -> Array:
        """Return an optimistic warped loss: the lower confidence bound."""
        mean, spread = self.model.predict(x)
        return np.maximum(mean, self.warp.targets.min() - CREDIBLE_GAIN) - self.daring * spread


@dataclass(frozen=True)
class Hazard:
    """A model of something that should stay below ``limit``: a constraint, or failure."""

    model: GaussianProcess
    limit: float

    def risk(self, x: Array) -> Array:
        """Return how far a cautious prediction oversteps the limit."""
        mean, spread = self.model.predict(x)
        return np.maximum(mean + CAUTION * spread - self.limit, 0)


class Surrogate:
    """Scores points, lower being better: hoped-for loss or hypervolume gain, plus risks."""

    def __init__(
        self, evidence: Evidence, models: Models, daring: float, rng: np.random.Generator
    ) -> None:
        self._models = models
        self._hazards = [*_constraints(evidence, models), *_failure(evidence, models)]
        self._objectives: list[Objective] = []
        self._gain: HypervolumeGain | None = None
        rows, x = models.subset(~np.isnan(evidence.losses[:, 0]))
        if not len(rows):
            return
        # Running and failed trials have no loss, but there is no novelty left where they are.
        _, visited = models.subset(evidence.running | evidence.failed)
        daring *= PARETO_DARING if evidence.losses.shape[1] > 1 else 1
        for i, losses in enumerate(evidence.losses[rows].T):
            model, warp = models.warped(f"loss{i}", x, losses)
            if len(visited):
                model = model.assuming(x, warp.targets, visited)
            self._objectives.append(Objective(model, warp, daring))
        if len(self._objectives) > 1:
            archive = evidence.losses[evidence.complete & (evidence.violation == 0)]
            self._gain = HypervolumeGain(archive if len(archive) else evidence.losses[rows], rng)

    def __call__(self, points: Array) -> Array:
        x = self._models.features(points)
        if self._gain:
            hopes = np.array([o.warp.undo(o.hope(x)) for o in self._objectives]).T
            scores = STRAYING * self._models.gaps(points).sum(axis=1) - self._gain(hopes)
        else:
            scores = self._objectives[0].hope(x) if self._objectives else np.zeros(len(x))
        for hazard in self._hazards:
            scores += RISK_WEIGHT * hazard.risk(x)
        return scores


def _constraints(evidence: Evidence, models: Models) -> list[Hazard]:
    hazards = []
    for i, values in enumerate(evidence.constraints.T):
        rows, x = models.subset(~np.isnan(values))
        values = values[rows]
        if (values > 0).any():
            typical = float(np.median(np.abs(values[values != 0])))
            y = np.arcsinh(values.clip(-1e6 * typical, 1e6 * typical) / typical)
            # A constraint that reads exactly 0 whenever it holds is safe up to half-way.
            limit = y[y > 0].min() / 2 if y.min() == 0 else 0.0
            hazards.append(
                Hazard(models.plain(f"constraint{i}", x, y - y.mean()), limit - y.mean())
            )
    return hazards


def _failure(evidence: Evidence, models: Models) -> list[Hazard]:
    """Model failures only if place predicts them, so that bad luck leaves no mark."""
    failed = evidence.failed & (evidence.violation == 0)
    if not failed.any():
        return []
    rows, x = models.subset(~evidence.running)
    if not failed[rows].any():
        return []
    rate = failed[rows].mean()
    y = failed[rows] - rate
    model = models.plain("failure", x, y)
    predictable = (model.left_out_errors() ** 2).sum() < 0.9 * (y @ y)
    return [Hazard(model, FAILURE_RISK - rate)] if predictable else []
