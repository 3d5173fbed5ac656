import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from optuna_swarm.data import DataError, Images, folds, random_split, split


def distinct(labels, groups=None):
    pixels = np.random.default_rng(0).integers(0, 256, (len(labels), 6, 6))
    return Images.from_arrays(pixels, labels, groups)


def altered(originals, copies, side=8):
    """Return images in two classes, and the original that each is a lit and noisy copy of."""
    rng = np.random.default_rng(0)
    source = rng.permutation(np.repeat(np.arange(originals), copies))
    pixels = rng.uniform(0, 200, (originals, side, side))[source]
    pixels = pixels * rng.uniform(0.7, 1, (len(source), 1, 1)) + rng.uniform(0, 10, pixels.shape)
    return Images.from_arrays(pixels, source % 2), source


def rows(images):
    return images.names.astype(int) - 1


@pytest.mark.parametrize("divide", [split, random_split])
def test_each_class_gives_its_share_and_no_image_is_lost(divide):
    rest, held = divide(distinct([0] * 100 + [1] * 30 + [2] * 2), 0.2, seed=0)
    assert np.bincount(held.labels).tolist() == [20, 6, 1]
    assert sorted([*rows(rest), *rows(held)]) == list(range(132))


def test_the_seed_alone_decides():
    images = distinct([0, 1] * 20)
    first, again, other = (rows(split(images, 0.3, seed=seed)[1]).tolist() for seed in (0, 0, 1))
    assert first == again != other


@pytest.mark.parametrize(("originals", "copies"), [(4, 20), (40, 5), (1500, 2)])
def test_altered_copies_stay_on_one_side(originals, copies):
    images, source = altered(originals, copies)
    for rest, held in [split(images, 0.25, seed=0), *folds(images, 2, seed=0)]:
        assert not set(source[rows(rest)]) & set(source[rows(held)])
        assert set(rest.labels) == set(held.labels) == {0, 1}


def test_the_papers_split_is_blind_to_copies():
    images, source = altered(10, 20)
    rest, held = random_split(images, 0.3, seed=0)
    assert set(source[rows(rest)]) == set(source[rows(held)])


def test_a_class_that_all_looks_alike_still_splits_and_keeps_repeats_together():
    images, _ = altered(2, 20)
    doubled = Images.from_arrays(np.repeat(images.pixels, 2, 0), np.repeat(images.labels, 2))
    rest, held = split(doubled, 0.2, seed=0)
    assert np.bincount(held.labels).tolist() == [8, 8]
    assert not set(rows(rest) // 2) & set(rows(held) // 2)


@pytest.mark.parametrize("k", [2, 3, 5, 10])
def test_folds_of_five_images_a_person_are_even_and_hold_each_image_out_once(k):
    pairs = folds(distinct(np.repeat(np.arange(40), 5)), k, seed=0)
    assert sorted(row for _, held in pairs for row in rows(held)) == list(range(200))
    for rest, held in pairs:
        assert abs(len(held) - 200 / k) <= 2
        assert np.bincount(held.labels).max() == -(-5 // k)
        assert len(set(rest.labels)) == 40


def test_whole_writers_are_held_out():
    images = distinct(np.tile(np.arange(4), 10), groups=np.repeat(np.arange(10), 4))
    rest, held = split(images, 0.2, seed=0)
    assert (len(set(rest.groups)), len(set(held.groups))) == (8, 2)


def test_groups_that_share_a_copied_image_stay_together():
    images = distinct([0, 1] * 8, groups=np.repeat(np.arange(8), 2))
    images.pixels[2] = images.pixels[0]
    for _, held in folds(images, 7, seed=0):
        assert ("0" in held.groups) == ("1" in held.groups)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 4)), min_size=8), st.floats(0.05, 0.95))
def test_any_grouping_leaves_every_class_to_train_on_and_something_to_validate(pairs, share):
    labels, groups = np.transpose(pairs)
    assume(len(set(labels)) > 1 and all(len(set(groups[labels == c])) > 1 for c in labels))
    rest, held = split(distinct(labels, groups), share, seed=0)
    assert len(set(rest.labels)) == len(set(labels))
    assert len(held) > 0
    assert not set(rest.groups) & set(held.groups)


@pytest.mark.parametrize(
    ("divide", "message"),
    [
        (lambda: split(distinct(list("aab")), 0.2), "Class 'b' has one image"),
        (lambda: split(distinct(list("aabb"), list("xyzz")), 0.2), "class 'b' is in the group 'z'"),
        (lambda: split(distinct(list("aabb")), 1), "share=1"),
        (lambda: folds(distinct(list("aabb")), 5), "5 folds of 4"),
        (lambda: folds(distinct(list("aabbcc"), list("xyyzzx")), 2), "in two of 2 folds"),
    ],
)
def test_an_impossible_split_names_the_cause(divide, message):
    with pytest.raises(DataError, match=message):
        divide()
