"""Which images train, which choose and which test, under each protocol."""

from dataclasses import dataclass

import numpy as np

from ..data import Dataset, Images, Preprocessing, folds, random_split, read, split
from .options import Options
from .recipes import RECIPES

Pair = tuple[Images, Images]  # (training, scored)

TEST_SHARE = 0.2
VALIDATION_SHARE = 0.2
MODULAR_FOLDS = 3  # a person has few images, so each of them must take a turn at validating


@dataclass(frozen=True)
class Division:
    """The images that the winner trains on, and those that test it.

    ``test`` is None under the modular paper's protocol, where each trial divides ``train`` anew.
    """

    train: Images
    test: Images | None
    preprocessing: Preprocessing


def divide(options: Options) -> Division:
    """Read the images, and set the test images aside before anything is chosen."""
    recipe, share, seed = RECIPES[options.recipe], options.test_share, options.seed
    style = (options.paper and recipe.paper.style) or recipe.style
    given = {"test": options.test, "groups": options.groups}
    if _chooses_on_test_images(options):
        return _divide_as_published(read(options.data, style, **given), options)
    data = read(options.data, style, **given, test_share=share or TEST_SHARE, seed=seed)
    if share and data.test and not data.held_out:
        raise ValueError(f"There are {len(data.test):,} test images already. Leave out test_share.")
    return Division(data.train, data.test, data.preprocessing)


def _divide_as_published(data: Dataset, options: Options) -> Division:
    if options.groups is not None:
        raise ValueError("This paper splits at random. Leave out groups, or the protocol.")
    if not RECIPES[options.recipe].modular:
        pair = random_split(_pool(data), options.test_share or 0.3, seed=options.seed)
        return Division(*pair, data.preprocessing)
    if options.test_share:
        raise ValueError(
            "The modular paper searches its split. In place of test_share, "
            "give a range such as training_share=0.2:0.5."
        )
    return Division(_pool(data), None, data.preprocessing)


def validation_pairs(options: Options, images: Division, limit: int) -> list[Pair]:
    """The pairs that every trial trains and is scored on, each of at most ``limit`` to train."""
    modular, seed = RECIPES[options.recipe].modular, options.seed
    if _chooses_on_test_images(options):
        pairs = [] if images.test is None else [(images.train, images.test)]
    elif options.paper:
        pairs = [random_split(images.train, 0.15, seed=seed)]
    elif modular:
        pairs = folds(images.train, MODULAR_FOLDS, seed=seed)
    else:
        pairs = [split(images.train, VALIDATION_SHARE, seed=seed)]
    # Scoring comes after every epoch, and must stay a small part of the work.
    scored_limit = limit if options.paper else max(1000, limit // 2)
    return [(sample(a, limit, seed), sample(b, scored_limit, seed)) for a, b in pairs]


def sample(images: Images, limit: int, seed: int) -> Images:
    """At most ``limit`` images, with the classes in proportion and the rarest ones first served."""
    if len(images) <= limit:
        return images
    shuffled = np.random.default_rng(seed).permutation(len(images))
    by_class = shuffled[np.argsort(images.labels[shuffled], kind="stable")]
    labels = images.labels[by_class]
    rank = np.arange(len(labels)) - np.searchsorted(labels, labels)
    chosen = np.argsort(rank / np.bincount(labels)[labels], kind="stable")[:limit]
    return images.take(np.sort(by_class[chosen]))


def _chooses_on_test_images(options: Options) -> bool:
    return options.paper and options.recipe != "indic-cnn"


def _pool(data: Dataset) -> Images:
    if data.test is None:
        return data.train
    parts = {"train/": data.train, "test/": data.test}
    return Images(
        np.concatenate([part.pixels for part in parts.values()]),
        np.concatenate([part.labels for part in parts.values()]),
        data.train.classes,
        np.concatenate([np.char.add(prefix, part.names) for prefix, part in parts.items()]),
    )
