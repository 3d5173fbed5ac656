import json

import pytest

from optuna_swarm.data import DataError, Preprocessing, read, read_unlabelled

LABELS = {"001": "cat", "002": "dog", "003": "dog", "004": "cat"}
FILES = [f"{stem}.png" for stem in LABELS]


def lines(pattern, header=""):
    rows = (
        pattern.format(
            at=at, stem=stem, label=label, cat=int(label == "cat"), dog=int(label == "dog")
        )
        for at, (stem, label) in enumerate(LABELS.items())
    )
    return "\n".join([header, *rows]) + "\n"


def labels(images):
    names = (name.rpartition("/")[2].removesuffix(".png") for name in images.names.tolist())
    return dict(zip(names, (images.classes[at] for at in images.labels), strict=True))


def inside(prefix):
    return [prefix + name for name in FILES]


TABLES = {
    "plain": lines("{stem}.png,{label}", "filename,label"),
    "no suffix": lines("{stem},{label}", "id,breed"),
    "no header": lines("{stem}.png,{label}"),
    "label first": lines("{label};{stem}.PNG", "Pets\n\nClass;Image"),
    "a title with a comma": lines("{stem}.png,{label}", "Pets, May\nbild,tier"),
    "zeros dropped": lines("{stem},{label}", "id,label").replace("00", ""),
    "another machine's paths": lines("C:\\pets\\images\\{stem}.jpg,{label}", "path,label"),
    "pandas index": lines("{at},{stem},{label}", ",image_id,label"),
    "names before numbers": lines("{stem}.png,{dog},{label},640", "file,class_id,class_name,width"),
    "one-hot": lines("{stem}.png, {cat}, {dog}", "filename, cat, dog"),
    "one-hot floats": lines("{stem},{cat}.0,{dog}.0", "image,cat,dog"),
    "one-hot, totals": lines("{stem},{cat},{dog}", "image,cat,dog\n-,n,n") + "Total,2,2",
    "boxes": lines("{stem}.png\t{label}\t0\t3\t8\t8"),
}


@pytest.mark.parametrize("form", TABLES)
@pytest.mark.parametrize("place", ["labels.csv", "images/labels.csv"])
def test_a_table_labels_the_images_beside_or_around_it(photos, zipped, form, place):
    folder = photos(*inside("images/"))
    (folder / place).write_text(TABLES[form])
    for source in (folder, folder / place, folder / "images", zipped(folder)):
        assert labels(read(source).train) == LABELS


def test_a_list_may_part_path_and_label_by_a_space(photos):
    folder = photos(*inside("my pets/"))
    (folder / "list.txt").write_text(lines("my pets/{stem}.png {label}"))
    assert labels(read(folder).train) == LABELS


@pytest.mark.parametrize("name", ["_classes.csv", "metadata.csv", "metadata.jsonl"])
def test_flat_parts_with_their_own_tables_are_never_classes(photos, name):
    folder = photos(*inside("train/"), *inside("valid/"), *inside("test/"))
    swapped = dict(zip(LABELS, ["dog", "cat", "cat", "dog"], strict=True))
    for part, its in (("train", LABELS), ("valid", LABELS), ("test", swapped)):
        rows = ["file_name,label", *(f"{stem}.png,{label}" for stem, label in its.items())]
        if name.endswith("jsonl"):
            rows = [json.dumps({"file_name": f"{s}.png", "label": its[s]}) for s in its]
        (folder / part / name).write_text("\n".join(rows))
    data = read(folder)
    assert [labels(part) for part in (data.train, data.validation, data.test)] == [
        LABELS,
        LABELS,
        swapped,
    ]


def test_tiny_imagenets_layout_gives_its_classes_and_validation_labels(photos):
    train = [f"train/{name}/images/{name}_{at}.png" for name in ("cat", "dog") for at in range(2)]
    folder = photos(*train, *inside("val/images/"), "test/images/t.png")
    (folder / "val/val_annotations.txt").write_text(TABLES["boxes"])
    (folder / "train/cat/cat_boxes.txt").write_text("cat_0.png\t0\t1\t7\t8\ncat_1.png\t2\t0\t5\t6")
    (folder / "wnids.txt").write_text("cat\ndog\n")
    data = read(folder)
    assert (data.train.classes, len(data.train), labels(data.test)) == (("cat", "dog"), 4, LABELS)


def test_a_competitions_sample_submission_does_not_label_its_test_images(photos):
    folder = photos(*inside("train_images/"), *inside("test_images/"))
    (folder / "train.csv").write_text(TABLES["no suffix"])
    (folder / "test.csv").write_text(lines("{stem}", "id"))
    (folder / "sample_submission.csv").write_text(lines("{stem},cat", "id,breed"))
    data = read(folder)
    assert (labels(data.train), data.test) == (LABELS, None)
    assert data.train.names.tolist() == inside("train_images/")


@pytest.mark.parametrize("by_column", [True, False])
def test_a_column_or_the_tables_names_divide_one_folder(photos, by_column):
    folder = photos(*inside("images/"), "images/005.png")
    if by_column:
        rows = lines("{stem},{label},train", "id,kind,split") + "005,dog,Test"
        (folder / "labels.csv").write_text(rows)
    else:
        (folder / "train.csv").write_text(TABLES["plain"])
        (folder / "test.csv").write_text("filename,label\n005.png,dog")
    data = read(folder)
    assert (labels(data.train), labels(data.test)) == (LABELS, {"005": "dog"})


@pytest.mark.parametrize(
    ("one", "other", "column"), [("may", "june", "label"), ("batch1", "batch2", "species")]
)
def test_folders_that_only_hold_batches_give_way_to_the_table(photos, one, other, column):
    folder = photos(f"{one}/001.png", f"{one}/002.png", f"{other}/003.png", f"{other}/004.png")
    (folder / "list.csv").write_text(lines("{stem},{label}", f"file,{column}"))
    assert labels(read(folder).train) == LABELS


@pytest.mark.parametrize("column", ["confidence", "groups"])
def test_a_table_that_may_hold_predictions_is_used_once_its_name_says_labels(photos, column):
    folder = photos(*FILES)
    (folder / "a.csv").write_text(lines("{stem},{label},0.{at}", f"image,label,{column}"))
    for source in (folder, folder / "a.csv"):
        with pytest.raises(DataError, match=rf"a\.csv is not taken for labels.*'{column}'"):
            read(source)
    (folder / "a.csv").rename(folder / "labels.csv")
    assert labels(read(folder).train) == LABELS


@pytest.mark.parametrize(
    "table",
    [
        lines("{stem}.png,{dog}", "file,label"),
        lines("{stem}.png,{at}", "file,photographer"),
        lines("{stem}.png,cat,0.9", "image,label,confidence"),
    ],
)
def test_class_folders_outrank_a_table_that_agrees_or_holds_something_else(photos, table):
    folder = photos(*(f"{label}/{stem}.png" for stem, label in LABELS.items()))
    (folder / "notes.csv").write_text(table)
    assert labels(read(folder).train) == LABELS


def test_a_table_that_contradicts_the_class_folders_is_used_only_when_asked_for(photos):
    folder = photos("cat/001.png", "cat/002.png", "dog/003.png", "dog/004.png")
    (folder / "labels.csv").write_text(TABLES["plain"])
    with pytest.raises(DataError, match=r"labels cat/002\.png 'dog', against its folder"):
        read(folder)
    assert labels(read(folder / "labels.csv").train) == LABELS


def test_rows_without_an_image_and_images_without_a_label_are_named(photos, caplog):
    folder = photos(*FILES, "005.png", "006.png")
    (folder / "labels.csv").write_text(TABLES["plain"] + "005.png,\n007.png,cat")
    assert labels(read(folder).train) == LABELS
    assert "not there: 007.png" in caplog.text
    assert "Leaving out 005.png, 006.png" in caplog.text


def test_a_list_of_files_can_be_predicted(photos):
    folder = photos(*FILES)
    (folder / "some.csv").write_text("id\n004\n002")
    names, _ = read_unlabelled(folder / "some.csv", Preprocessing(8, 8, 1))
    assert names.tolist() == ["004.png", "002.png"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "a.csv",
            TABLES["one-hot"].replace("0, 1", "1, 1", 1),
            "Line 3 of a.csv marks .* cat, dog",
        ),
        ("a.csv", TABLES["one-hot"].replace("0, 1", "0, ?", 1), r"Line 3 of a.csv holds '\?'"),
        ("a.csv", TABLES["plain"] + "001.png,dog", "001.png is labelled both 'cat' and 'dog'"),
        ("a.csv", lines("{stem},{label},x{at}", "id,kind,pose"), "'label'"),
        ("a.csv", TABLES["plain"].replace("00", "other"), "a.csv names image files"),
        ("a.csv", TABLES["plain"].encode("utf-16"), "a.csv is not UTF-8"),
        ("a.jsonl", '{"file": "001.png"}\n{"file"', "Line 2 of a.jsonl is no JSON object"),
    ],
    ids=lambda value: "",
)
def test_a_faulty_table_is_refused_with_its_cause(photos, name, content, message):
    folder = photos(*FILES)
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    for source in (folder, folder / name):
        with pytest.raises(DataError, match=message):
            read(source)


def test_a_name_that_fits_two_files_is_refused(photos):
    folder = photos(*inside("a/"), "b/001.png")
    (folder / "labels.csv").write_text(TABLES["plain"])
    with pytest.raises(DataError, match=r"Line 2 .* any of a/001\.png, b/001\.png"):
        read(folder / "labels.csv")


@pytest.mark.parametrize("place", ["train.csv", "train/labels.csv"])
def test_a_row_whose_image_is_missing_does_not_label_a_namesake_in_another_part(photos, place):
    folder = photos(*inside("train/"), "test/005.png")
    (folder / place).write_text(TABLES["plain"] + "005.png,cat")
    assert read(folder).test is None


@pytest.mark.parametrize("other", ["new", "test"])
def test_a_table_does_not_label_another_folder_beside_it(photos, other):
    folder = photos(*inside("images/"), *inside(f"{other}/"))
    (folder / "labels.csv").write_text(TABLES["plain"])
    with pytest.raises(DataError, match=f"{other} has images but no labels"):
        read(folder / "images", test=folder / other)
