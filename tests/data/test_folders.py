import io
import itertools
import os
import shutil
import sys
import unicodedata
import zipfile

import numpy as np
import pytest
from PIL import Image

from optuna_swarm.data import DataError, read


def classes(prefix="", names="ab", count=2):
    return [f"{prefix}{name}/{at}.png" for name in names for at in range(count)]


def test_classes_and_files_come_in_natural_order(photos):
    train = read(photos("s10/1.pgm", "s10/2.pgm", "s2/10.pgm", "s2/9.pgm")).train
    assert train.classes == ("s2", "s10")
    assert train.names.tolist() == ["s2/9.pgm", "s2/10.pgm", "s10/1.pgm", "s10/2.pgm"]
    assert train.labels.tolist() == [0, 0, 1, 1]


def test_every_format_is_read_in_any_letter_case_and_script(photos):
    folder = photos("ক/a.PNG", "ক/b.Jpeg", "ক/c.pgm", "Ж é/d.BMP", "Ж é/e.gif", "Ж é/f.TIFF")
    train = read(folder).train
    assert (len(train), train.classes) == (6, ("Ж é", "ক"))


def test_a_zip_gives_what_its_folder_gives_whatever_strays_it_holds(photos, zipped):
    folder = photos(*classes("download/v2/"))
    clean = read(folder).train
    photos("__MACOSX/download/v2/a/0.png", "download/v2/a/._0.png", "download/v2/preview.png")
    for stray in (".DS_Store", "download/v2/a/Thumbs.db", "README.txt", "download/labels.csv"):
        (folder / stray).write_text("file,label\n" * 500)
    assert read(folder).train.fingerprint() == clean.fingerprint()
    assert read(zipped(folder)).train.fingerprint() == clean.fingerprint()


def test_a_folder_is_read_through_the_zip_it_holds_unless_that_is_unpacked(
    photos, zipped, tmp_path
):
    folder = photos(*classes(), folder="set/photos")
    zipped(folder)
    photos("a/added.png", folder="set/photos")
    assert len(read(tmp_path / "set").train) == 5
    shutil.rmtree(folder)
    assert len(read(tmp_path / "set").train) == 4


def test_train_and_test_zips_make_a_pair(photos, zipped, tmp_path):
    for name, count in (("train", 3), ("test", 1)):
        folder = photos(*classes(count=count), folder=name)
        zipped(folder)
        shutil.rmtree(folder)
    data = read(tmp_path)
    assert (len(data.train), len(data.test)) == (6, 2)


def test_zip_names_from_macos_and_windows_are_understood(tmp_path, noise):
    decomposed = unicodedata.normalize("NFD", "é").encode()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in ("XXX/1.png", "XXX/2.png", "b\\1.png", "b\\2.png"):
            with archive.open(name, "w") as member:
                Image.fromarray(noise(8, 8)).save(member, "PNG")
    (tmp_path / "set.zip").write_bytes(buffer.getvalue().replace(b"XXX", decomposed))
    assert read(tmp_path / "set.zip").train.classes == ("b", "é")


@pytest.mark.parametrize(
    ("train", "test"),
    [("Train/", "Test/"), ("x/training_set/", "x/TESTING/"), ("a_train/a_train/", "val/")],
)
def test_train_and_test_folders_make_a_pair(photos, train, test):
    data = read(photos(*classes(train, "abc"), *classes(test, "bc", 1)))
    assert len(data.train) == 6
    assert data.test.classes == ("a", "b", "c")
    assert data.test.labels.tolist() == [1, 2]


def test_a_validation_folder_is_kept_apart_when_there_is_a_test_folder(photos):
    folder = photos(*classes("train/"), *classes("valid/"), *classes("test/", count=1))
    for data in (read(folder), read(folder, test=folder / "test")):
        assert (len(data.train), len(data.validation), len(data.test)) == (4, 4, 2)


@pytest.mark.parametrize("loose", ["test/x.png", "test/test/x.png"])
def test_a_test_folder_without_classes_is_neither_a_test_set_nor_a_class(photos, loose):
    data = read(photos(*classes("train/"), loose))
    assert (data.train.classes, data.test) == (("a", "b"), None)


@pytest.mark.parametrize("rest", ["", "images/"])
def test_what_lies_beside_a_lone_test_folder_is_for_training(photos, rest):
    data = read(photos(*classes(rest, count=3), *classes("test/")))
    assert (data.train.classes, len(data.train), len(data.test)) == (("a", "b"), 6, 4)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such names")
def test_a_name_that_is_not_utf8_becomes_text_that_can_be_saved(photos):
    train = read(photos(*classes(names=["b", os.fsdecode(b"caf\xe9")]))).train
    assert train.classes == ("b", r"caf\xe9")


def test_a_zip_with_a_decomposed_name_is_found_in_its_folder(photos, zipped, tmp_path):
    folder = photos(*classes(), folder=unicodedata.normalize("NFD", "é"))
    zipped(folder)
    shutil.rmtree(folder)
    assert len(read(tmp_path).train) == 4


@pytest.mark.parametrize("names", [("bus", "train"), ("apple", "bear", "extra", "sofa", "train")])
def test_a_class_may_be_called_train(photos, names):
    assert read(photos(*classes(names=names))).train.classes == names


@pytest.mark.parametrize(
    "names", ["extra train", "Monday Train", "backup extra misc train", "seg_pred seg_train"]
)
def test_train_beside_leftovers_is_a_class_only_by_the_option_that_the_refusal_names(photos, names):
    folder = photos(*classes(names=names.split()))
    with pytest.raises(DataError, match=r"no labels.*--class-level outer"):
        read(folder)
    assert read(folder, class_level="outer").train.classes == tuple(names.split())


def test_a_table_labels_a_flat_train_folder_beside_leftovers(photos):
    folder = photos(*classes(names=["train"], count=4), "extra/x.png", "extra/y.png")
    (folder / "train.csv").write_text("file,label\n0.png,a\n1.png,b\n2.png,a\n3.png,b\n")
    train = read(folder).train
    assert (train.classes, train.labels.tolist()) == (("a", "b"), [0, 1, 0, 1])


def test_a_folder_of_examples_beside_the_set_is_no_class(photos):
    folder = photos(*classes("Dataset/", count=10), "Examples/a.png", "Examples/b.png")
    assert read(folder).train.classes == ("a", "b")


def test_subfolders_of_a_class_belong_to_it(photos):
    train = read(photos(*classes(), "a/more/0.png")).train
    assert train.labels.tolist() == [0, 0, 0, 1, 1]


@pytest.mark.parametrize(
    ("level", "expected"),
    [("outer", "anna ben"), ("inner", "a b"), ("both", "anna/a anna/b ben/a ben/b")],
)
def test_two_levels_of_folders_need_the_option_that_the_refusal_names(photos, level, expected):
    folder = photos(*classes("anna/"), *classes("ben/"))
    with pytest.raises(DataError, match=rf"two levels.*anna/a/0\.png.*--class-level.*{level}"):
        read(folder)
    assert read(folder, class_level=level).train.classes == tuple(expected.split())


def test_parts_inside_the_class_folders_are_parts(photos):
    data = read(photos(*classes("a/", ["train", "test"]), *classes("b/", ["train", "test"])))
    assert data.train.names.tolist() == classes(names=["a/train", "b/train"])
    assert data.test.labels.tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize(
    "other", ["val", "Test", "test_images", "images", "unlabeled", "val/images"]
)
@pytest.mark.parametrize("train", ["", "train/"])
def test_an_unlabelled_part_or_container_is_left_out_with_a_warning(photos, caplog, train, other):
    data = read(photos(*classes(train), *classes(names=[other])))
    assert (data.train.classes, len(data.train), data.test) == (("a", "b"), 4, None)
    assert "Leaving out" in caplog.text


@pytest.mark.parametrize(
    "names", [["train", "test"], ["pets_train", "pets_val"], ["train", "images"]]
)
def test_parts_without_labels_are_refused_and_never_taken_for_classes(photos, names):
    with pytest.raises(DataError, match="no labels"):
        read(photos(*classes(names=names)))


@pytest.mark.parametrize("names", [("beaker", "test_tube"), ("invalid", "valid")])
def test_a_class_may_sound_like_a_part(photos, names):
    assert read(photos(*classes(names=names))).train.classes == names


def test_links_between_class_folders_add_no_images_and_change_no_labels(photos):
    folder = photos(*classes(names="abcdefghijkl"))
    clean = read(folder).train.fingerprint()
    for one, other in itertools.permutations("abcdefghijkl", 2):
        (folder / one / other).symlink_to(folder / other)
    (folder / "a" / "linked.png").symlink_to(folder / "b" / "0.png")
    (folder / "0").symlink_to(folder / "c")
    assert read(folder).train.fingerprint() == clean


@pytest.mark.parametrize(
    ("link", "target"),
    [("train/a/x.png", "val/b/0.png"), ("val/a/x.png", "train/b/0.png"), ("train/a/x", "val/b")],
)
def test_a_link_across_both_part_and_class_is_left_out(photos, caplog, link, target):
    folder = photos(*classes("train/"), *classes("val/"))
    (folder / link).symlink_to(folder / target)
    data = read(folder)
    assert data.train.names.tolist() == classes("train/")
    assert data.test.names.tolist() == classes("val/")
    assert link in caplog.text


@pytest.mark.parametrize("others", [["test/A/0.png", "test/B/0.png"], ["test/unknown/0.png"]])
def test_a_link_into_another_part_stays_unless_its_class_is_contradicted(photos, others):
    folder = photos(*classes("train/"), *others)
    (folder / "train/a/x.png").symlink_to(folder / others[0])
    assert read(folder).train.labels.tolist() == [0, 0, 0, 1, 1]


def test_parts_may_be_made_of_links_into_one_store(photos):
    folder = photos(*(f"store/{at}.png" for at in range(8)))
    for at, name in enumerate([*classes("train/"), *classes("test/")]):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(folder / "store" / f"{at}.png")
    data = read(folder)
    assert (data.train.names.tolist(), len(data.test)) == (classes("train/"), 4)


def test_a_test_folder_inside_the_training_folder_is_not_trained_on(photos):
    folder = photos(*classes(), *classes("later/"))
    data = read(folder, test=folder / "later")
    assert data.train.classes == ("a", "b")
    assert len(data.train) == len(data.test) == 4


def test_linked_classes_are_followed_and_loops_are_not(photos):
    folder, elsewhere = photos(*classes(names="a")), photos("0.png", "1.png", folder="elsewhere")
    (folder / "b").symlink_to(elsewhere)
    (folder / "a" / "loop").symlink_to(folder)
    np.testing.assert_array_equal(read(folder).train.labels, [0, 0, 1, 1])


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (classes(names="a"), "only the class 'a'"),
        ([*classes(), "c/only.png"], r"Class 'c' has one image \(c/only.png\)"),
        (["1.png", "2.png"], "no labels"),
        ([*classes("train/"), *classes("test/", "az")], "class 'z' that the training images lack"),
    ],
)
def test_unusable_classes_are_named(photos, names, message):
    with pytest.raises(DataError, match=message):
        read(photos(*names))


def test_a_missing_path_a_foreign_file_and_a_broken_zip_are_named(tmp_path):
    with pytest.raises(DataError, match=r"nowhere does not exist.*mnist"):
        read(tmp_path / "nowhere")
    for name, message in (("notes.docx", r"only notes\.docx"), ("cut.zip", r"read .*cut\.zip")):
        (tmp_path / name).write_bytes(b"PK")
        with pytest.raises(DataError, match=message):
            read(tmp_path / name)


def test_validation_images_take_the_training_classes_and_add_none(photos):
    folder = photos(*classes("train/"), *classes("val/", "AB"), *classes("test/"))
    data = read(folder)
    assert (data.train.classes, data.validation.labels.tolist()) == (("a", "b"), [0, 0, 1, 1])
    with pytest.raises(DataError, match="val has a class 'c' that the training images lack"):
        read(photos(*classes("val/", "c")))


@pytest.mark.parametrize("other", ["val/photos", "test/unknown"])
def test_a_part_with_one_placeholder_folder_is_unlabelled(photos, caplog, other):
    data = read(photos(*classes("train/"), *classes(names=[other])))
    assert (data.train.classes, data.validation, data.test) == (("a", "b"), None, None)
    assert "no labels" in caplog.text


def test_dev_is_the_validation_part_only_beside_train(photos):
    data = read(photos(*classes("train/"), *classes("dev/"), *classes("test/")))
    assert data.validation.names.tolist() == classes("dev/")
    people = photos(*classes(names=["Anna", "Dev"]), folder="people")
    assert read(people).train.classes == ("Anna", "Dev")


@pytest.mark.parametrize("names", [("images_001", "images_002"), ("skin_part1", "skin_part2")])
def test_numbered_batches_are_classes_only_if_the_user_says_so(photos, caplog, names):
    folder = photos(*classes(names=names))
    with pytest.raises(DataError, match="no labels"):
        read(folder)
    assert "--class-level outer" in caplog.text
    assert read(folder, class_level="outer").train.classes == names
