"""How a trial's net is trained and scored."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, ClassVar

import optuna
from optuna.trial import BaseTrial

from ..analysis import attrs
from ..data import Images
from ..nets import Classifier, Fit, Ranges, predict
from ..nets.modular import suggest_split

BALANCED_ACCURACY = "balanced_accuracy"  # a trial's user attr

type Pair = tuple[Images, Images]  # (training, scored)
type Fitter = Callable[..., Fit]
"""`fit` with the search's settings. ``share_with`` trainings, this one included, share the time."""


class Validation(ABC):
    """The images that trials train and are scored on."""

    repeatable: ClassVar[bool] = True
    """Whether two trials of one net get one score."""

    @property
    @abstractmethod
    def images(self) -> Images:
        """What nets are built for."""

    @property
    @abstractmethod
    def sizes(self) -> tuple[int, int]:
        """How many images a trial trains on in one epoch, and is scored on."""

    @abstractmethod
    def pairs(self, trial: BaseTrial) -> Sequence[Pair]: ...

    @abstractmethod
    def score(
        self, trial: optuna.Trial, net: Classifier, fit: Fitter, metric: str
    ) -> dict[str, Any]:
        """Train the net, and return the trial's attrs, ``metric`` among them."""


@dataclass(frozen=True)
class FixedPairs(Validation):
    """One split, or several folds, that every trial shares."""

    fixed: Sequence[Pair]

    @property
    def images(self) -> Images:
        return self.fixed[0][0]

    @property
    def sizes(self) -> tuple[int, int]:
        return sum(len(a) for a, _ in self.fixed), sum(len(b) for _, b in self.fixed)

    def pairs(self, trial: BaseTrial) -> Sequence[Pair]:
        return self.fixed

    def score(
        self, trial: optuna.Trial, net: Classifier, fit: Fitter, metric: str
    ) -> dict[str, Any]:
        """The pruner hears of each epoch where there is one pair, and otherwise of each fold."""
        if len(self.fixed) == 1:
            return self._mean([fit(net, *self.fixed[0], trial=trial)], metric)
        fits: list[Fit] = []
        for fold, pair in enumerate(self.fixed, start=1):
            fits.append(fit(net, *pair, share_with=len(self.fixed) - len(fits)))
            trial.report(self._mean(fits, metric)[metric], fold)
            if fold < len(self.fixed) and trial.should_prune():
                raise optuna.TrialPruned(f"Pruned after fold {fold}.")
        return self._mean(fits, metric)

    def _mean(self, fits: Sequence[Fit], metric: str) -> dict[str, Any]:
        weights = [len(scored) for _, scored in self.fixed[: len(fits)]]
        means = {
            name: fmean([getattr(fit, name) for fit in fits], weights)
            for name in (attrs.ACCURACY, metric)
        }
        return means | {attrs.CURVES: fits[-1].curves}


@dataclass(frozen=True)
class OwnerOnlySplits(Validation):
    """The modular paper's: each trial draws its own split, and gets the owner-only score."""

    pooled: Images
    seed: int
    ranges: Ranges | None
    device: str

    repeatable = False

    @property
    def images(self) -> Images:
        return self.pooled

    @property
    def sizes(self) -> tuple[int, int]:
        return len(self.pooled), len(self.pooled)

    def pairs(self, trial: BaseTrial) -> Sequence[Pair]:
        return [suggest_split(trial, self.pooled, ranges=self.ranges, seed=self.seed)]

    def score(
        self, trial: optuna.Trial, net: Classifier, fit: Fitter, metric: str
    ) -> dict[str, Any]:
        [(train, test)] = self.pairs(trial)
        curves = fit(net, train).curves
        probabilities = predict(net, test.pixels, self.device)
        return {
            metric: net.extra_scores(probabilities, test.labels)["owner_only_accuracy"],
            "all_modules_accuracy": fmean(probabilities.argmax(axis=1) == test.labels),
            attrs.CURVES: curves,
        }
