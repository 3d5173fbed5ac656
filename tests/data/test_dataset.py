import pickle
import shutil
from dataclasses import replace

import numpy as np
import pytest

from optuna_swarm.data import DataError, ImageStyle, Preprocessing, read, read_test
from optuna_swarm.data.formats import arrays


def part(name, count=3):
    return [f"{name}/{label}/{name}{at}.png" for label in "ab" for at in range(count)]


def sizes(data):
    return [len(images or ()) for images in (data.train, data.validation, data.test)]


@pytest.mark.parametrize("way", ["plain", "link", "zip", "copy"])
def test_test_images_never_train_however_they_are_reached(photos, zipped, tmp_path, way):
    folder = photos(*part("train"), *part("val", 2))
    test = folder / "val"
    if way == "link":
        test.rename(tmp_path / "elsewhere")
        test.symlink_to(tmp_path / "elsewhere")
    elif way == "copy":
        test = shutil.copytree(test, tmp_path / "copy")
    data = read(zipped(folder) if way == "zip" else folder, test=test).without_test_copies()
    assert sizes(data) == [6, 0, 4]
    assert data.n_test_copies == (4 if way in ("zip", "copy") else 0)


def test_copies_are_dropped_whatever_their_label_and_validation_repeats_nothing(photos):
    folder = photos(*part("train"), *part("val"), *part("test"))
    shutil.copy(folder / "test/a/test0.png", folder / "train/b/copy.png")
    shutil.copy(folder / "test/a/test1.png", folder / "val/a/copy.png")
    shutil.copy(folder / "train/a/train0.png", folder / "val/a/repeat.png")
    data = read(folder).without_test_copies()
    assert (sizes(data), data.n_test_copies) == ([7, 6, 6], 2)
    assert data.validation.names.tolist() == part("val")


def test_testing_on_the_training_images_is_refused(photos):
    folder = photos(*part("x"))
    with pytest.raises(DataError, match="3 of the 3 training images of class 'a' are test images"):
        read(folder, test=read(folder).train).without_test_copies()


@pytest.mark.parametrize(("writer", "expected"), [("cleo", [6, 6, 6]), ("anna", [12, 0, 6])])
def test_a_validation_part_that_shares_a_group_with_training_joins_it(photos, writer, expected):
    folder = photos(*part("train"), *part("val"), *part("test"))
    assert sizes(read(folder, groups=["anna", "ben"] * 3 + [writer] * 6)) == expected


def test_a_class_of_two_images_is_said_to_have_two(photos):
    with pytest.raises(DataError, match="Class 'c' has 2 images, too few"):
        read(photos(*part("x", 5), "x/c/1.png", "x/c/2.png"), test_share=0.2)


def test_a_dataset_read_without_a_style_takes_the_next_one_asked_for(photos):
    folder, style = photos(*part("x", 5)), ImageStyle(4, ink=True)
    again = read(pickle.loads(pickle.dumps(read(folder))), style, test_share=0.2)
    direct = read(folder, style, test_share=0.2)
    assert again.preprocessing == direct.preprocessing
    assert again.test.fingerprint() == direct.test.fingerprint()


def test_a_dataset_that_its_user_styled_or_changed_stays_as_it_is(photos):
    folder = photos(*part("x"))
    plain = read(folder)
    for data in (read(folder, ImageStyle(6)), replace(plain, train=plain.train.take([0, 1, 3, 4]))):
        assert read(data, ImageStyle(4)).train.fingerprint() == data.train.fingerprint()


def test_a_models_preprocessing_is_used_as_it_is(photos):
    saved = Preprocessing(5, 3, 3)
    data = read(photos(*part("x")), saved)
    assert (data.preprocessing, data.train.shape) == (saved, (5, 3, 3))


def test_images_to_score_are_numbered_by_the_models_classes(photos):
    folder, saved = photos(*part("train"), "test/b/1.png"), Preprocessing(5, 3, 1)
    for source in (folder, folder / "test", read(folder), read(folder, ImageStyle(6))):
        images = read_test(source, saved, ["z", "a", "b"])
        assert (images.labels.tolist(), images.shape) == ([2], (5, 3, 1))


def test_running_out_of_memory_is_a_data_error(tmp_path, monkeypatch, noise):
    np.savez(tmp_path / "set.npz", images=noise(4, 5, 5), labels=[0, 0, 1, 1])
    monkeypatch.setattr(arrays, "_read_values", lambda *_: bytearray(2**62))
    with pytest.raises(DataError, match="do not fit in this machine's memory"):
        read(tmp_path)
