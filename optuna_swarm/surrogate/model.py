"""The surrogate: a Gaussian process for each thing that trials measure."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..space import Array, Observations
from ..space.visited import SAME
from . import gp
from .curves import final_losses
from .transfer import Source, Transfer
from .transforms import CATEGORY_WEIGHT, Features, Warp

CAPACITY = 100  # Trials a model sees, which keeps the cost of a proposal flat.
GROWTH, PATIENCE = 0.25, 30  # Refit after the study grows by this share, or this many trials.
FAILURE_RISK = 0.3  # The chance of failing above which a point is avoided.

#: Each model's kernel parameters and, under "trials", how many had ended when they were fitted.
type KernelFit = dict[str, Array]


@dataclass(frozen=True)
class LossModel:
    """One objective's warped losses: what sources predict, plus a process for the rest.

    ``rows`` are the observations that it was built from.
    """

    rows: Array
    warp: Warp
    process: gp.GaussianProcess
    transfer: Transfer


@dataclass(frozen=True)
class ConstraintModel:
    """A model of something that should stay below ``limit``: a constraint, or failure."""

    process: gp.GaussianProcess
    limit: float


class Surrogate:
    """Models up to ``capacity`` of the observations, most closely around the point ``focus``.

    Without a focus it takes the best trial. The kernel parameters of an earlier ``fit`` serve while
    they are fresh. ``sources`` holds, for each objective, predictions from related studies.
    ``among`` limits the models of losses to some of the trials, and ``warp`` puts their losses on
    scale. ``thorough`` fits the kernels afresh and at length, for a surrogate that is built once.

    Attributes:
        losses: A model for each objective, once any trial is complete.
        constraints: A model for each constraint that has been broken, and one for failures.
        refit: The kernel parameters, if they have changed.
    """

    def __init__(
        self,
        observations: Observations,
        *,
        focus: Array | None = None,
        fit: KernelFit | None = None,
        sources: Sequence[Sequence[Source]] = (),
        among: Array | None = None,
        capacity: int = CAPACITY,
        thorough: bool = False,
        warp: Callable[[Array, Array], Warp] = Warp,
        rng: np.random.Generator | None = None,
    ) -> None:
        self.observations, self._capacity, self._thorough = observations, capacity, thorough
        self._focus = observations.points[observations.best] if focus is None else focus
        self._rng, self._features = rng or np.random.default_rng(0), Features(observations.space)
        self._warp = warp
        self._prior = gp.prior_theta(len(observations.space))
        self._fit = {
            k: v.clip(*gp.LIMITS) for k, v in (fit or {}).items() if v.shape == self._prior.shape
        }
        ended, last = (~observations.running).sum(), (fit or {}).get("trials", np.zeros(1)).sum()
        self._stale = abs(ended - last) >= min(GROWTH * last, PATIENCE)
        self._fit["trials"] = np.array([ended if self._stale else last])
        self.refit: KernelFit | None = None
        self.constraints = [*self._model_constraints(), *self._model_failure()]
        self.losses = self._model_losses(sources, among)

    def predict(
        self, points: Array, objective: int = 0, x: Array | None = None
    ) -> tuple[Array, Array]:
        """Return the mean and standard deviation of a warped loss. ``x`` saves on `features`."""
        model = self.losses[objective]
        mean, std = model.process.predict(self.features(points) if x is None else x)
        return mean + model.transfer(points), std

    def regress(self, values: Array, points: Array) -> Array:
        """Predict anything else that some trials have, with the kernel of the first loss."""
        rows, x = self._subset(~np.isnan(values))
        if not len(rows):
            return np.full(len(points), np.nan)
        process, level = self._process("loss0", x), values[rows].mean()
        process.condition(values[rows] - level, variance=1.0)  # Unused, and it could overflow.
        return process.mean(self.features(points)) + level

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

    def _model_losses(
        self, sources: Sequence[Sequence[Source]], among: Array | None
    ) -> list[LossModel]:
        seen = self.observations
        losses, doubt = final_losses(seen)
        known = ~np.isnan(losses[:, 0])
        rows, x = self._subset(known & (~seen.outdated if among is None else among))
        if not len(rows):
            return []
        # Running and failed trials have no loss, but there is no novelty left where they are.
        _, visited = self._subset(seen.running | seen.failed | (seen.pruned & ~known))
        models = []
        for i, column in enumerate(losses.T):
            name, related = f"loss{i}", [*sources[i]] if sources else []
            if seen.outdated.any():
                related.append(self._model_outdated(name, column, known & seen.outdated))
            process = self._process(name, x, doubt[rows])
            for _ in range(1 + self._thorough):  # The best warp and kernel depend on each other.
                warp = self._warp(column[rows], process.whiten)
                transfer = Transfer(related, seen.points[rows], warp.targets, process.whiten)
                if self._refit(name, x, transfer.residuals, doubt[rows]):
                    process = self._process(name, x, doubt[rows])
            process.condition(transfer.residuals, transfer.variance(process.whiten))
            models.append(LossModel(rows, warp, process.believing(visited), transfer))
        return models

    def _model_outdated(self, name: str, losses: Array, known: Array) -> Source:
        """Model the trials from before the objective gained a parameter, as a study apart."""
        rows, x = self._subset(known)
        process = self._process(name, x)
        process.condition(Warp(losses[rows], process.whiten).targets)
        unknown = np.asarray(np.isnan(self.observations.points[rows]).all(axis=0))
        return partial(self._predict_outdated, process, unknown)  # Unlike a closure, it pickles.

    def _predict_outdated(
        self, process: gp.GaussianProcess, unknown: Array, points: Array
    ) -> Array:
        return process.mean(self.features(np.where(unknown, np.nan, points)))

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
        rows, capacity = np.flatnonzero(known & self.observations.placed), self._capacity
        points = self.observations.points
        if len(rows) > capacity:
            theta = self._fit.get("loss0", self._prior)
            distance = self.gaps(points[rows]) ** 2 @ np.exp(2 * theta[:-1])
            distance[-capacity // 5 :] = -1
            distance[self._rng.integers(len(rows), size=capacity // 5)] = -1
            rows = np.sort(rows[np.argpartition(distance, capacity)[:capacity]])
        return rows, self._features(points[rows])

    def _regress(self, name: str, x: Array, y: Array) -> gp.GaussianProcess:
        self._refit(name, x, y)
        process = self._process(name, x)
        process.condition(y)
        return process

    def _process(self, name: str, x: Array, doubt: Array | float = 0.0) -> gp.GaussianProcess:
        return gp.GaussianProcess(x, self._features.owner, self._fit.get(name, self._prior), doubt)

    def _refit(self, name: str, x: Array, y: Array, doubt: Array | float = 0.0) -> bool:
        due = bool(y.any()) and (self._stale or name not in self._fit)
        if due:
            start = None if self._thorough else self._fit.get(name, self._prior)
            self._fit[name] = gp.fit(x, self._features.owner, y, start, doubt)
            self.refit = self._fit
        return due
