"""The paper's way to split and score, which only the ``paper`` protocol uses."""

from typing import NamedTuple

import numpy as np
from optuna.trial import BaseTrial

from ...data import Images
from ...data.splits import check_classes
from ..inference import predict
from ..ranges import Ranges
from .net import ModularNet


class Accuracies(NamedTuple):
    """The paper's score and the true one, as fractions.

    ``owner_only`` shows each image only to the module that owns its person, which gives away part
    of the label. ``all_modules`` is what a user of the net gets.
    """

    owner_only: float
    all_modules: float


def accuracies(net: ModularNet, images: Images, device: str = "auto") -> Accuracies:
    """Score ``images`` both ways."""
    probabilities = predict(net, images.pixels, device)
    all_modules = float(np.mean(probabilities.argmax(1) == images.labels))
    return Accuracies(net.owner_only_accuracy(probabilities, images.labels), all_modules)


def suggest_split(
    trial: BaseTrial, images: Images, *, ranges: Ranges | None = None, seed: int = 0
) -> tuple[Images, Images]:
    """Return (train, test) for the ``training_share`` that ``trial`` suggests.

    The share is 20% to 80%; ``ranges={"training_share": (0.2, 0.5)}`` gives the paper's other
    cap. As in the paper each trial draws its own images, here from ``seed`` and its number.
    """
    bounds = ModularNet.check_ranges(ranges)["training_share"]
    share = trial.suggest_float("training_share", *bounds)
    return same_numbers_split(images, share, seed=[seed, trial.number])


def same_numbers_split(
    images: Images, share: float, *, seed: int | list[int] = 0
) -> tuple[Images, Images]:
    """Return (train, test), training on the same random image numbers of every person.

    A person gives ``share`` of their images, rounded half up, yet at least one to each side.
    """
    if not 0 < share < 1:
        raise ValueError(f"share={share} is no fraction. Pass a number between 0 and 1.")
    check_classes(images)
    numbers = np.random.default_rng(seed).permutation(np.bincount(images.labels).max())
    train = np.zeros(len(images), dtype=bool)
    for person in np.unique(images.labels):
        own = np.flatnonzero(images.labels == person)
        count = np.clip(int(share * len(own) + 0.5), 1, len(own) - 1)
        train[own[numbers[numbers < len(own)][:count]]] = True
    return images.take(train), images.take(~train)
