import numpy as np
import pytest
from optuna.trial import FixedTrial

from optuna_swarm.data import Images
from optuna_swarm.nets import Pretrained


@pytest.fixture(scope="session")
def strokes():
    """(train, validation): noisy 12 x 12 images of a level bar, an upright bar or a cross."""
    random = np.random.default_rng(0)
    labels = np.arange(240) % 3
    pixels = random.integers(0, 90, (240, 12, 12), dtype=np.uint8)
    for image, label, at in zip(pixels, labels, random.integers(3, 8, 240), strict=True):
        if label != 1:
            image[at : at + 2] = 255
        if label != 0:
            image[:, at : at + 2] = 255
    images = Images.from_arrays(pixels, labels)
    return images.take(slice(180)), images.take(slice(180, None))


@pytest.fixture
def pretrained(backbone, strokes):
    """Make a `Pretrained` net on the tiny backbone, at 28 pixels."""

    def make(backbone=backbone, images=strokes[0], build=Pretrained.from_trial, **params):
        trial = FixedTrial(Pretrained.FIRST_TRIAL | {"image_size": 28} | params)
        ranges = {"image_size": (28, 56), "frozen_share": (0, 1), "learning_rate": (1e-5, 1)}
        return build(trial, images, backbone=backbone, ranges=ranges)

    return make
