import string
from pathlib import PurePosixPath

import numpy as np
import pytest

from optuna_swarm.data import Images, ImageStyle, digits, folds, random_split, read, split

GLYPHS = ImageStyle(keep_aspect=True, binarize=True)
slow = pytest.mark.slow


def nearest_neighbour_accuracy(known, asked):
    asked = asked.take(slice(None, None, max(1, len(asked) // 500)))
    a, b = (images.pixels.reshape(len(images), -1).astype(np.float32) for images in (known, asked))
    nearest = ((a * a).sum(1) - 2 * b @ a.T).argmin(1)
    return np.mean(known.labels[nearest] == asked.labels)


@pytest.mark.parametrize(
    ("folder", "train", "test", "classes", "shape"),
    [
        ("cmaterdb_bangla_numerals", 5000, 1000, 10, (32, 32, 1)),
        ("cmaterdb_devanagari_numerals", 2500, 500, 10, (32, 32, 1)),
        ("dhcd/dhcd_layout_sample.zip", 920, 230, 46, (32, 32, 1)),
        ("mnist", 60000, 10000, 10, (28, 28, 1)),
        ("orl_faces", 400, 0, 40, (32, 26, 1)),
        pytest.param("banglalekha_subset", 9600, 0, 48, (32, 32, 1), marks=slow),
        pytest.param("dhcd", 78200, 13800, 46, (32, 32, 1), marks=slow),
        pytest.param("sign_language_digits", 2062, 0, 10, (32, 32, 3), marks=slow),
        pytest.param("sign_mnist", 27455, 7172, 24, (28, 28, 1), marks=slow),
    ],
)
def test_each_set_opens_as_it_lies(shared, folder, train, test, classes, shape):
    data = read(shared / "data" / folder)
    assert (len(data.train), len(data.test or ())) == (train, test)
    assert (len(data.train.classes), data.train.shape) == (classes, shape)


def test_sign_mnist_validation_is_not_answered_by_nearest_neighbour(shared):
    train = read(shared / "data" / "sign_mnist" / "sign_mnist_train.csv.gz").train
    assert nearest_neighbour_accuracy(*split(train, 0.15, seed=0)) < 0.9
    assert nearest_neighbour_accuracy(*random_split(train, 0.15, seed=0)) > 0.99


@slow
def test_a_roboflow_export_gives_its_letters_and_its_siblings_are_found_by_content(shared):
    data = read(shared / "data" / "asl_letters")
    assert data.train.classes == tuple(string.ascii_uppercase)
    assert [len(part) for part in (data.train, data.validation, data.test)] == [1512, 144, 72]
    originals = np.array([name.partition(".rf.")[0] for name in data.train.names])
    unnamed = Images.from_arrays(data.train.pixels, data.train.labels)
    rest, held = (originals[part.names.astype(int) - 1] for part in split(unnamed, 0.2))
    assert np.isin(held, rest).mean() < 0.06


def test_five_faces_a_person_split_evenly(shared):
    faces = read(shared / "data" / "orl_faces", ImageStyle(112, colour=False)).train
    five = faces.take(np.arange(400) % 10 < 5)
    assert np.bincount(split(five, 0.2, seed=0)[1].labels).tolist() == [1] * 40
    for rest, held in folds(five, 5, seed=0):
        assert len(set(rest.labels)) == 40
        assert abs(len(held) - 40) <= 2


def test_dark_ink_is_turned_light_in_every_image(shared):
    path = shared / "data" / "cmaterdb_bangla_numerals" / "training-images.npz"
    with np.load(path) as raw:
        np.testing.assert_array_equal(read(path, GLYPHS).train.pixels, 255 - raw["images"][..., :1])


@slow
def test_banglalekha_splits_by_form(shared):
    train = read(shared / "data" / "banglalekha_subset", GLYPHS).train
    forms = [PurePosixPath(name).name.rpartition("_")[0] for name in train.names]
    rest, held = split(read(train, groups=forms).train, 0.15, seed=0)
    assert not set(rest.groups) & set(held.groups)
    assert len(held) / len(train) == pytest.approx(0.15, abs=0.02)


def test_the_sample_digits_are_ten_even_classes_that_split_soundly():
    images = digits()
    rest, held = split(images, 0.2, seed=0)
    assert (images.shape, images.classes) == ((28, 28, 1), tuple("0123456789"))
    assert np.bincount(held.labels).tolist() == [100] * 10
    assert nearest_neighbour_accuracy(rest, held) > 0.9
