"""Protocols: which images train, which choose the winner, and which test it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from optuna.samplers import BaseSampler
from optuna.trial import BaseTrial

from ..analysis import attrs
from ..data import Dataset, Images, ImageStyle, Preprocessing, folds, read, split
from ..nets import Classifier
from ..samplers import SwarmSampler
from .options import DataOptions, NetOptions
from .validation import FixedPairs, Pair, Validation

TEST_SHARE = 0.2
VALIDATION_SHARE = 0.2
CALIBRATION_SHARE = 0.1
CALIBRATION_IMAGES = (30, 500)
RARE = 20  # a class of fewer images can spare none for calibration


@dataclass(frozen=True)
class FinalImages:
    """What the winner trains on and is tested on.

    Attributes:
        calibration: Images to train a net on, and others to calibrate its confidence on. If the
            former are not ``train`` itself, the calibration is carried over to the winner.
        test_copies: How many images were left out of ``train`` as copies of test images.
    """

    train: Images
    test: Images
    calibration: Pair | None = None
    test_copies: int = 0

    @property
    def trains_twice(self) -> bool:
        return self.calibration is not None and self.calibration[0] is not self.train


class Protocol(ABC):
    """The rules by which a search splits its images, moves its swarm and ranks its trials."""

    name: ClassVar[str]
    note: ClassVar[str | None] = None
    """What a reader of the figures should know."""
    metric: ClassVar[str] = "accuracy"
    """What trials are ranked by: "accuracy" or "balanced_accuracy"."""
    fixed_schedule: ClassVar[bool] = False
    """Whether epochs and generations are prescribed, so that neither cost nor time adapts them."""
    target: ClassVar[float] = np.inf
    """A trial's value that ends the search."""

    @abstractmethod
    def read(self, options: DataOptions, style: ImageStyle | Preprocessing) -> Dataset:
        """Read the images, and set the test images aside."""

    @abstractmethod
    def validation(self, data: Dataset, limit: int, seed: int, options: NetOptions) -> Validation:
        """Return what scores a trial, which trains on at most ``limit`` images."""

    @abstractmethod
    def swarm(
        self, kind: type[SwarmSampler], seed: int, members: int | None, trials: int
    ) -> BaseSampler:
        """Return the form of a swarm sampler that this protocol uses."""

    @abstractmethod
    def final_images(
        self, data: Dataset, validation: Validation, winner: BaseTrial, seed: int
    ) -> FinalImages: ...

    def first_trial(self, net: type[Classifier]) -> Mapping[str, Any]:
        return {}

    def population_size(self, asked: int | None) -> int | None:
        return asked

    def total_trials(self, population_size: int | None) -> int | None:
        """The number of trials that the protocol prescribes, if any."""
        return None


@dataclass(frozen=True)
class HeldOut(Protocol):
    """The default: choose on validation images, train the winner in full, and test it once.

    Args:
        folds: Score each trial in this many folds, for classes of a few images each. By default
            a fifth of the images is held out. A set's own validation part overrides both.
    """

    folds: int | None = None

    name = "heldout"
    metric = "balanced_accuracy"
    siblings: ClassVar[bool] = True  # splits keep an image's flipped and cropped forms together

    def read(self, options: DataOptions, style: ImageStyle | Preprocessing) -> Dataset:
        return read_with_test(options, style, self.siblings).without_test_copies()

    def validation(self, data: Dataset, limit: int, seed: int, options: NetOptions) -> Validation:
        if data.validation:
            pairs = [(data.train, data.validation)]
        elif self.folds:
            pairs = folds(data.train, self.folds, seed=seed, siblings=self.siblings)
        else:
            pairs = [split(data.train, VALIDATION_SHARE, seed=seed, siblings=self.siblings)]
        # Scoring comes after every epoch, and must stay a small part of the work.
        scored = max(limit // 2, 1000 if np.prod(data.train.shape) <= 64 * 64 * 3 else 100)
        return FixedPairs([(sample(a, limit, seed), sample(b, scored, seed)) for a, b in pairs])

    def swarm(
        self, kind: type[SwarmSampler], seed: int, members: int | None, trials: int
    ) -> BaseSampler:
        size: dict[str, Any] = {"population_size": members} if members else {}
        return kind(seed=seed, cost=attrs.OPERATIONS, **size)

    def first_trial(self, net: type[Classifier]) -> Mapping[str, Any]:
        """A sound net gives the pruner a bar, and even the shortest run a good winner."""
        return net.FIRST_TRIAL

    def final_images(
        self, data: Dataset, validation: Validation, winner: BaseTrial, seed: int
    ) -> FinalImages:
        """Keep a few images out for calibration; a set too small to spare any trains twice."""
        assert data.test is not None
        images, (least, most) = data.train_and_validation, CALIBRATION_IMAGES
        if data.validation:
            rest, held = data.train, data.validation
        else:
            share = np.clip(CALIBRATION_SHARE, least / len(images), most / len(images))
            rest, held = split(images, min(float(share), VALIDATION_SHARE), seed=seed)
        common = np.bincount(images.labels) >= RARE
        spare = np.zeros(len(held), bool)
        spare[_stratified(held.labels, most, seed)] = True
        spare &= common[held.labels]
        if common.mean() < 0.5 or spare.sum() < least or len(images) < least / CALIBRATION_SHARE:
            return FinalImages(images, data.test, (rest, held), data.n_test_copies)
        train = Images.concatenate([rest, held.take(~spare)])
        return FinalImages(train, data.test, (train, held.take(spare)), data.n_test_copies)


def read_with_test(
    options: DataOptions, style: ImageStyle | Preprocessing, siblings: bool
) -> Dataset:
    """Read the images, holding some out if no test images are given."""
    data = read(
        options.data,
        style,
        test=options.test,
        groups=options.groups,
        class_level=options.class_level,
        test_share=options.test_share or TEST_SHARE,
        seed=options.seed,
        siblings=siblings,
    )
    if options.test_share and data.test and not data.held_out:
        raise ValueError(f"There are {len(data.test):,} test images already. Leave out test_share.")
    return data


def sample(images: Images, limit: int, seed: int) -> Images:
    """At most ``limit`` images, with the classes in proportion and the rarest ones first served."""
    return images if len(images) <= limit else images.take(_stratified(images.labels, limit, seed))


def _stratified(labels: np.ndarray, limit: int, seed: int) -> np.ndarray:
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    ordered = labels[by_class]
    rank = np.arange(len(ordered)) - np.searchsorted(ordered, ordered)
    chosen = np.argsort(rank / np.bincount(ordered)[ordered], kind="stable")[:limit]
    return np.sort(by_class[chosen])
