import gzip
import struct

import numpy as np
import pytest

from optuna_swarm.data import DataError, Images, read

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 5, 5), dtype=np.uint8)
LABELS = np.uint8([0, 1, 2] * 2)


def idx(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.tobytes()


def assert_is_the_sample(images):
    np.testing.assert_array_equal(images.pixels, PIXELS[..., None])
    np.testing.assert_array_equal(images.labels, LABELS)


@pytest.mark.parametrize(
    "pixels",
    [
        PIXELS,
        PIXELS[..., None],
        PIXELS[:, None],
        PIXELS.reshape(6, 25),
        PIXELS / 255,
        PIXELS.astype(float),
        PIXELS.astype(np.uint16) * 257,
        np.stack([PIXELS] * 3, axis=-1),
        np.stack([PIXELS] * 3 + [np.full_like(PIXELS, 255)], axis=-1),
        PIXELS.tolist(),
    ],
)
def test_arrays_of_any_usual_layout_and_range_give_the_same_pixels(pixels):
    assert_is_the_sample(read((pixels, LABELS)).train)


@pytest.mark.parametrize(
    "labels",
    [LABELS[:, None], np.eye(3)[LABELS], LABELS * 1.0, LABELS.astype("S1"), list("012012")],
)
def test_labels_of_any_usual_form_give_the_same_classes(labels):
    images = Images.from_arrays(PIXELS, labels)
    assert (images.classes, images.labels.tolist()) == (("0", "1", "2"), [0, 1, 2] * 2)


@pytest.mark.parametrize(
    ("pixels", "labels", "message"),
    [
        (PIXELS / 128 - 1, LABELS, "Image 1 .* undo any standardisation"),
        (np.where(np.arange(6)[:, None, None] == 3, np.nan, PIXELS), LABELS, "Image 4 .* nan"),
        (np.zeros((6, 7)), LABELS, r"shape \(6, 7\)"),
        (PIXELS[:0], LABELS[:0], "no pixels"),
        (PIXELS, LABELS[:5], r"6 images .* shape \(5,\)"),
        (PIXELS, [0, 1, np.nan, 0, 1, 1], "Image 3 has no value"),
    ],
)
def test_unusable_arrays_are_refused(pixels, labels, message):
    with pytest.raises(DataError, match=message):
        read((pixels, labels))


@pytest.mark.parametrize("keys", [("images", "labels"), ("X", "y"), ("arr_0", "arr_1")])
def test_an_npz_is_read_under_any_usual_keys(tmp_path, keys):
    np.savez(tmp_path / "set.npz", **dict(zip(keys, (PIXELS, LABELS), strict=True)))
    assert_is_the_sample(read(tmp_path / "set.npz").train)


def test_one_npz_may_hold_both_parts_and_the_class_names(tmp_path):
    parts = {"x_train": PIXELS, "y_train": LABELS, "x_test": PIXELS[:1], "y_test": [2]}
    np.savez_compressed(tmp_path / "set.npz", class_names=["ka", "kha", "ga"], **parts)
    data = read(tmp_path / "set.npz")
    assert data.train.classes == ("ga", "ka", "kha")
    assert data.train.labels.tolist() == [1, 2, 0] * 2
    assert data.test.labels.tolist() == [0]


def test_two_npy_files_make_a_set(tmp_path):
    np.save(tmp_path / "X.npy", np.asfortranarray(PIXELS / 255))
    np.save(tmp_path / "Y.npy", np.eye(3)[LABELS])
    assert_is_the_sample(read(tmp_path).train)


def test_idx_files_are_paired_whether_gzipped_or_not(tmp_path):
    (tmp_path / "train-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(PIXELS)))
    (tmp_path / "train-labels-idx1-ubyte.gz").write_bytes(idx(LABELS))
    (tmp_path / "t10k-images.idx3-ubyte").write_bytes(idx(PIXELS[1:3]))
    (tmp_path / "t10k-labels.idx1-ubyte").write_bytes(idx(LABELS[1:3]))
    data = read(tmp_path)
    assert_is_the_sample(data.train)
    assert data.test.labels.tolist() == [1, 2]
    assert_is_the_sample(read(tmp_path / "train-images-idx3-ubyte.gz").train)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (idx(PIXELS)[:-1], "cut short"),
        (b"<html>Not found</html>" * 30, "does not start as an IDX file"),
        (struct.pack(">HBB3I", 0, 8, 3, 10**8, 28, 28), "73.0 GiB .* limit of 4 GiB"),
        (idx(LABELS), "Found no images"),
    ],
    ids=["cut", "html", "huge", "labels"],
)
def test_a_faulty_idx_file_is_named(tmp_path, content, message):
    (tmp_path / "x-ubyte").write_bytes(content)
    with pytest.raises(DataError, match=message) as refusal:
        read(tmp_path / "x-ubyte")
    assert "x-ubyte" in str(refusal.value)


def test_pickled_objects_are_never_loaded(tmp_path):
    np.savez(tmp_path / "set.npz", images=PIXELS, labels=LABELS.astype(object))
    with pytest.raises(DataError, match=r"set\.npz:labels holds pickled objects"):
        read(tmp_path / "set.npz")
