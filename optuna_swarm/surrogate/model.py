"""The surrogate: a Gaussian process for each thing that trials measure."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..space import Array, Observations
from ..space.visited import SAME
from . import gp
from .curves import final_losses
from .transforms import CATEGORY_WEIGHT, Features, Warp

CAPACITY = 100  # Trials a model sees, which keeps the cost of a proposal flat.
GROWTH, PATIENCE = 0.25, 30  # Refit after the study grows by this share, or this many trials.
FAILURE_RISK = 0.3  # The chance of failing above which a point is avoided.


@dataclass(frozen=True)
class KernelFit:
    """Each model's kernel parameters, and how many trials had ended when they were fitted."""

    trials: int
    theta: dict[str, Array]


@dataclass(frozen=True)
class LossModel:
    """A model of one objective's warped losses."""

    process: gp.GaussianProcess
    warp: Warp


@dataclass(frozen=True)
class ConstraintModel:
    """A model of something that should stay below ``limit``: a constraint, or failure."""

    process: gp.GaussianProcess
    limit: float


class Surrogate:
    """Models a bounded share of the observations, most closely around the point ``focus``.

    The kernel parameters of an earlier ``fit`` are used for as long as they are fresh.
    """

    def __init__(
        self,
        observations: Observations,
        focus: Array,
        fit: KernelFit | None,
        rng: np.random.Generator,
    ) -> None:
        self.observations, self._focus, self._rng = observations, focus, rng
        self._features = Features(observations.space)
        ended = int((~observations.running).sum())
        self._theta = dict(fit.theta) if fit else {}
        last = fit.trials if fit else 0
        self._stale = abs(ended - last) >= min(GROWTH * last, PATIENCE)
        self._changed = False
        self.constraints = [*self._model_constraints(), *self._model_failure()]
        self.losses = self._model_losses()
        self.refit = (
            KernelFit(ended if self._stale else last, self._theta) if self._changed else None
        )

    def features(self, points: Array) -> Array:
        """Return the features of proposals, without the coordinates that they switch off."""
        return self._features(self.observations.conditions.mask(points))

    def gaps(self, points: Array) -> Array:
        """Return how far each coordinate lies from the focus, where the focus has one."""
        gaps = np.fmin(np.abs(points - self._focus), 1.0)
        categories = self.observations.space.categorical
        gaps[:, categories] = (gaps[:, categories] > SAME) * CATEGORY_WEIGHT
        gaps[:, np.isnan(self._focus)] = 0
        return gaps

    def _model_losses(self) -> list[LossModel]:
        losses = final_losses(self.observations)
        rows, x = self._subset(~np.isnan(losses[:, 0]))
        if not len(rows):
            return []
        self.modelled = losses[rows]
        # Running and failed trials have no loss, but there is no novelty left where they are.
        _, visited = self._subset(self.observations.running | self.observations.failed)
        models = []
        for i, column in enumerate(losses[rows].T):
            process = self._process(f"loss{i}", x)
            warp = Warp(column, process.whiten)
            if self._refit(f"loss{i}", x, warp.targets):
                process = self._process(f"loss{i}", x)
            process.condition(warp.targets)
            if len(visited):
                process = process.believing(x, warp.targets, visited)
            models.append(LossModel(process, warp))
        return models

    def _model_constraints(self) -> list[ConstraintModel]:
        models = []
        for i, values in enumerate(self.observations.constraints.T):
            rows, x = self._subset(~np.isnan(values))
            values = values[rows]
            if (values > 0).any():
                typical = float(np.median(np.abs(values[values != 0])))
                y = np.arcsinh(values.clip(-1e6 * typical, 1e6 * typical) / typical)
                # A constraint that reads exactly 0 whenever it holds is safe up to half-way.
                limit = y[y > 0].min() / 2 if y.min() == 0 else 0.0
                process = self._regress(f"constraint{i}", x, y - y.mean())
                models.append(ConstraintModel(process, limit - y.mean()))
        return models

    def _model_failure(self) -> list[ConstraintModel]:
        """Model failures only if place predicts them, so that bad luck leaves no mark."""
        failed = self.observations.failed & (self.observations.violation == 0)
        if not failed.any():
            return []
        rows, x = self._subset(~self.observations.running)
        if not failed[rows].any():
            return []
        rate = failed[rows].mean()
        y = failed[rows] - rate
        process = self._regress("failure", x, y)
        predictable = (process.left_out_errors() ** 2).sum() < 0.9 * (y @ y)
        return [ConstraintModel(process, FAILURE_RISK - rate)] if predictable else []

    def _subset(self, known: Array) -> tuple[Array, Array]:
        """Return the rows to model among the ``known`` ones, and their features.

        A long study keeps the latest fifth, a random fifth, and those nearest the focus.
        """
        rows = np.flatnonzero(known & self.observations.placed)
        points = self.observations.points
        if len(rows) > CAPACITY:
            distance = self.gaps(points[rows]) ** 2 @ np.exp(2 * self._start("loss0")[:-1])
            distance[-CAPACITY // 5 :] = -1
            distance[self._rng.integers(len(rows), size=CAPACITY // 5)] = -1
            rows = np.sort(rows[np.argpartition(distance, CAPACITY)[:CAPACITY]])
        return rows, self._features(points[rows])

    def _regress(self, name: str, x: Array, y: Array) -> gp.GaussianProcess:
        self._refit(name, x, y)
        process = self._process(name, x)
        process.condition(y)
        return process

    def _process(self, name: str, x: Array) -> gp.GaussianProcess:
        return gp.GaussianProcess(x, self._features.owner, self._start(name))

    def _start(self, name: str) -> Array:
        known = self._theta.get(name)
        return gp.prior_theta(len(self.observations.space)) if known is None else known

    def _refit(self, name: str, x: Array, y: Array) -> bool:
        due = bool(y.any()) and (self._stale or name not in self._theta)
        if due:
            self._theta[name] = gp.fit(x, self._features.owner, y, self._start(name))
            self._changed = True
        return due
