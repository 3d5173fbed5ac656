"""The three publications' protocols, flaws included."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
from optuna.samplers import BaseSampler
from optuna.trial import BaseTrial

from ..data import Dataset, Images, ImageStyle, Preprocessing, random_split, read
from ..samplers import SwarmSampler
from .options import DataOptions, NetOptions
from .protocols import FinalImages, Protocol, read_with_test, sample
from .validation import FixedPairs, OwnerOnlySplits, Validation


class Paper(Protocol):
    """What the papers share: a swarm as published, for a number of whole generations."""

    name = "paper"
    fixed_schedule = True
    members: ClassVar[int]
    generations: ClassVar[int]

    def swarm(
        self, kind: type[SwarmSampler], seed: int, members: int | None, trials: int
    ) -> BaseSampler:
        return kind.from_paper(seed=seed, population_size=members, n_trials=trials)

    def population_size(self, asked: int | None) -> int:
        return asked or self.members

    def total_trials(self, population_size: int | None) -> int:
        return self.population_size(population_size) * self.generations

    def final_images(
        self, data: Dataset, validation: Validation, winner: BaseTrial, seed: int
    ) -> FinalImages:
        assert data.test is not None
        return FinalImages(data.train_and_validation, data.test)


class SignPaper(Paper):
    """Fregoso, Gonzalez and Melin (2021)."""

    members, generations = 10, 10
    note = (
        "Paper protocol: all images were pooled and split at random, and the search chose its "
        "winner on the test images. Expect less on new images."
    )

    def read(self, options: DataOptions, style: ImageStyle | Preprocessing) -> Dataset:
        data = _read_pooled(options, style)
        train, test = random_split(data.train, options.test_share or 0.3, seed=options.seed)
        return replace(data, train=train, test=test)

    def validation(self, data: Dataset, limit: int, seed: int, options: NetOptions) -> Validation:
        assert data.test is not None
        return FixedPairs([(sample(data.train, limit, seed), sample(data.test, limit, seed))])


class IndicPaper(Paper):
    """Sharma et al. (2022)."""

    members, generations = 30, 30
    note = (
        "Paper protocol: nets were ranked on a random 15% of the training images, where copies "
        "flatter them, and trained without augmentation. The test images chose nothing."
    )

    def read(self, options: DataOptions, style: ImageStyle | Preprocessing) -> Dataset:
        return read_with_test(options, style, siblings=False)

    def validation(self, data: Dataset, limit: int, seed: int, options: NetOptions) -> Validation:
        train, scored = random_split(data.train_and_validation, 0.15, seed=seed)
        return FixedPairs([(sample(train, limit, seed), sample(scored, limit, seed))])


class ModularPaper(Paper):
    """Sánchez, Melin and Castillo (2017)."""

    members, generations = 10, 30
    target = 1.0
    note = (
        "Paper protocol: the search chose its winner and its split on the test images. The "
        "owner-only score shows each image only to its own person's module, which gives away "
        "part of the answer. Expect less on new images."
    )

    def read(self, options: DataOptions, style: ImageStyle | Preprocessing) -> Dataset:
        if options.test_share:
            raise ValueError(
                "The modular paper's trials draw their own split. In place of test_share, "
                "give a range such as training_share=0.5:0.5."
            )
        return _read_pooled(options, style)

    def validation(self, data: Dataset, limit: int, seed: int, options: NetOptions) -> Validation:
        return OwnerOnlySplits(data.train, seed, options.ranges, options.device)

    def final_images(
        self, data: Dataset, validation: Validation, winner: BaseTrial, seed: int
    ) -> FinalImages:
        [pair] = validation.pairs(winner)
        return FinalImages(*pair)


def _read_pooled(options: DataOptions, style: ImageStyle | Preprocessing) -> Dataset:
    """Read all the images as training images."""
    if options.groups is not None:
        raise ValueError("This paper splits at random. Leave out groups, or the protocol.")
    data = read(options.data, style, test=options.test, class_level=options.class_level)
    if data.test is None:
        return data
    parts = {"train/": data.train_and_validation, "test/": data.test}
    named = [replace(v, names=np.char.add(k, v.names), groups=None) for k, v in parts.items()]
    return Dataset(Images.concatenate(named), None, data.preprocessing)
