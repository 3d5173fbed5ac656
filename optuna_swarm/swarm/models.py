"""Build the surrogate's Gaussian processes from a bounded share of the trials."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from . import gp
from .evidence import Evidence
from .scaling import CATEGORY_WEIGHT, Features, Warp
from .space import Array
from .tried import SAME

CAPACITY = 100  # Trials a model sees, which keeps the cost of a proposal flat.
GROWTH, PATIENCE = 0.25, 30  # Refit after the study grows by this share, or this many trials.


@dataclass(frozen=True)
class Fitted:
    """Each model's settings, and how many trials had ended when they were fitted."""

    trials: int
    settings: dict[str, Array]


class Models:
    """Makes models of what trials measured, with the last fit's settings while those are fresh."""

    def __init__(
        self, evidence: Evidence, focus: Array, fitted: Fitted | None, rng: np.random.Generator
    ) -> None:
        self._evidence, self._focus, self._rng = evidence, focus, rng
        self._features = Features(evidence.space)
        self._ended = int((~evidence.running).sum())
        self._settings = dict(fitted.settings) if fitted else {}
        last = fitted.trials if fitted else 0
        self._stale = abs(self._ended - last) >= min(GROWTH * last, PATIENCE)
        self._fitted_on = self._ended if self._stale else last
        self._changed = False

    @property
    def refitted(self) -> Fitted | None:
        """The settings to store, if any changed."""
        return Fitted(self._fitted_on, self._settings) if self._changed else None

    def features(self, points: Array) -> Array:
        """Return the features of proposals, without the coordinates that they switch off."""
        return self._features(self._evidence.conditions.mask(points))

    def gaps(self, points: Array) -> Array:
        """Return how far each coordinate lies from the focus, where the focus has one."""
        gaps = np.fmin(np.abs(points - self._focus), 1.0)
        categories = self._evidence.space.categorical
        gaps[:, categories] = (gaps[:, categories] > SAME) * CATEGORY_WEIGHT
        gaps[:, np.isnan(self._focus)] = 0
        return gaps

    def subset(self, known: Array) -> tuple[Array, Array]:
        """Return the trials to model among the ``known`` ones, and their features.

        A long study keeps the latest fifth, a random fifth, and those nearest the focus.
        """
        rows = np.flatnonzero(known & self._evidence.placed)
        points = self._evidence.points
        if len(rows) > CAPACITY:
            distance = self.gaps(points[rows]) ** 2 @ np.exp(2 * self._start("loss0")[:-1])
            distance[-CAPACITY // 5 :] = -1
            distance[self._rng.integers(len(rows), size=CAPACITY // 5)] = -1
            rows = np.sort(rows[np.argpartition(distance, CAPACITY)[:CAPACITY]])
        return rows, self._features(points[rows])

    def plain(self, name: str, x: Array, y: Array) -> gp.GaussianProcess:
        """Return a model of targets as they are."""
        self._refit(name, x, y)
        model = self._process(name, x)
        model.condition(y)
        return model

    def warped(self, name: str, x: Array, losses: Array) -> tuple[gp.GaussianProcess, Warp]:
        """Return a model of warped losses."""
        model = self._process(name, x)
        warp = Warp(losses, model.whiten)
        if self._refit(name, x, warp.targets):
            model = self._process(name, x)
        model.condition(warp.targets)
        return model, warp

    def _process(self, name: str, x: Array) -> gp.GaussianProcess:
        return gp.GaussianProcess(x, self._features.owner, self._start(name))

    def _start(self, name: str) -> Array:
        known = self._settings.get(name)
        return gp.prior_settings(len(self._evidence.space)) if known is None else known

    def _refit(self, name: str, x: Array, y: Array) -> bool:
        due = bool(y.any()) and (self._stale or name not in self._settings)
        if due:
            self._settings[name] = gp.fit(x, self._features.owner, y, self._start(name))
            self._changed = True
        return due
