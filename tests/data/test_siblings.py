from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageOps

from optuna_swarm.data import Images, folds, split


def scene(rng):
    return Image.fromarray(rng.integers(0, 200, (9, 9, 3), np.uint8)).resize((96, 96))


def altered(image, rng):
    image = ImageOps.mirror(image) if rng.random() < 0.5 else image
    side = 96 * rng.uniform(0.85, 1)
    left, top = rng.uniform(0, 96 - side, 2)
    image = image.rotate(rng.uniform(-3, 3), Image.Resampling.BILINEAR)
    return np.asarray(image.resize((32, 32), box=(left, top, left + side, top + side)))


def leaked(pair, originals):
    rest, held = (originals[images.names.astype(int) - 1] for images in pair)
    return np.isin(held, rest).mean()


def test_flipped_cropped_and_turned_copies_stay_on_one_side():
    rng, originals = np.random.default_rng(0), np.repeat(np.arange(30), 3)
    scenes = [scene(rng) for _ in range(30)]
    pixels = [altered(scenes[at], rng) * rng.uniform(0.8, 1.2) for at in originals]
    images = Images.from_arrays(pixels, originals % 2)
    assert [leaked(pair, originals) for pair in folds(images, 3)] == [0, 0, 0]
    assert len(split(images, 0.2)[1]) == 18
    assert leaked(split(images, 0.2, siblings=False), originals) > 0.8


def test_a_few_mirrored_copies_are_found_among_many_originals():
    rng = np.random.default_rng(0)
    pixels = np.stack([np.asarray(scene(rng).resize((32, 32))) for _ in range(60)])
    originals = np.r_[:60, :8]
    images = Images.from_arrays(np.concatenate([pixels, pixels[:8, :, ::-1]]), originals % 2)
    assert [leaked(pair, originals) for pair in folds(images, 3)] == [0, 0, 0]


@pytest.mark.parametrize(
    "patterns",
    [
        ["{}_jpg.rf.02ad8558.jpg", "{}_jpg.rf.ed5ba6d4.jpg"],
        ["{}.jpg", "{}_flipped.png"],
        ["{}_aug_1.jpg", "{}_rot90_crop.jpg"],
    ],
)
def test_copies_that_an_export_named_alike_stay_on_one_side(noise, patterns):
    names = [pattern.format(f"IMG_{at}") for at in range(20) for pattern in patterns]
    images = replace(
        Images.from_arrays(noise(40, 6, 6), np.arange(40) // 20), names=np.array(names)
    )
    _, held = split(images, 0.3)
    rows = [names.index(name) // 2 for name in held.names]
    assert (len(rows), len(set(rows))) == (12, 6)
