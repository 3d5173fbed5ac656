import gzip

import numpy as np
import pytest

from optuna_swarm.data import DataError, Preprocessing, read, read_unlabelled

PIXELS = np.random.default_rng(0).integers(0, 256, (12, 16))
LABELS = ["0", "2", "10"] * 4
NAMES = [f"pixel{at + 1}" for at in range(16)]
BARE = [[label, *map(str, row)] for label, row in zip(LABELS, PIXELS, strict=True)]
ROWS = [["label", *NAMES], *BARE]


def text(rows, separator=",", end="\n"):
    return "".join(separator.join(row) + end for row in rows)


def label_last(rows):
    return [[*row[1:], row[0]] for row in rows]


def fractions(point):
    return [[row[0], *(f"{int(v) / 255:.5f}".replace(".", point) for v in row[1:])] for row in BARE]


def changed(line, column, value):
    rows = [list(row) for row in ROWS]
    rows[line - 1][column : column + 1] = value
    return text(rows)


FORMS = {
    "clean": text(ROWS),
    "label last": text(label_last(ROWS)),
    "no header": text(BARE),
    "no header, label last": text(label_last(BARE)),
    "label in another language": text(label_last([["अक्षर", *NAMES], *BARE])),
    "numbered header": text([list(map(str, range(17))), *label_last(BARE)]),
    "pandas index": text([[str(at - 1) if at else "", *row] for at, row in enumerate(ROWS)]),
    "columns reversed": text([row[::-1] for row in ROWS]),
    "extra column": text([[*row, "" if at % 2 else "notes"] for at, row in enumerate(ROWS)]),
    "Excel": "\ufeffsep=;\r\n" + text(ROWS, ";", "\r\n"),
    "tabs": text(ROWS, "\t"),
    "spaces after commas": text(ROWS, ", "),
    "quoted": text([[f'"{cell}"' for cell in row] for row in ROWS]),
    "title and empty rows": "Signs, May,,\n\n" + text(ROWS, end="\n,,,\n"),
    "trailing commas": text(ROWS[:1]) + text(BARE, end=",\n"),
    "two files joined": text(ROWS[:5] + ROWS[:1] + ROWS[5:]),
    "fractions": text(fractions(".")),
    "decimal commas": text(fractions(","), ";"),
    "savetxt": text([[f"{int(cell):.18e}" for cell in row] for row in BARE], " "),
}


@pytest.fixture
def table(tmp_path):
    def write(content, name="set.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize("form", FORMS)
def test_a_table_reads_the_same_however_it_was_saved(table, form):
    train = read(table(FORMS[form])).train
    assert train.classes == ("0", "2", "10")
    assert train.labels.tolist() == [0, 1, 2] * 4
    np.testing.assert_array_equal(train.pixels, PIXELS.reshape(12, 4, 4, 1))


@pytest.mark.parametrize("arrange", [list, label_last])
def test_text_labels_need_no_header_and_may_hold_commas(table, arrange):
    rows = [[label, *row[1:]] for label, row in zip(['"ka, long"', "NA"] * 6, BARE, strict=True)]
    assert read(table(text(arrange(rows)))).train.classes == ("ka, long", "NA")


def test_zeros_and_ones_are_black_and_white(table):
    rows = [[row[0], *(str(int(cell) % 2) for cell in row[1:])] for row in BARE]
    pixels = read(table(text(ROWS[:1] + rows))).train.pixels
    np.testing.assert_array_equal(pixels.reshape(12, 16), PIXELS % 2 * 255)


def test_a_downloaded_folder_gives_its_pair_despite_copies_and_strays(table, photos, tmp_path):
    photos("alphabet.png", folder=".")
    table(gzip.compress(text(ROWS).encode()), "sign_train.CSV.gz")
    table(text(ROWS), "sign_train/sign_train.csv")
    table(text([ROWS[0], *BARE[1:3]]), "sign_test.csv")
    table("ImageId,Label\n1,0\n", "sample_submission.csv")
    data = read(tmp_path)
    assert len(data.train) == 12
    assert data.test.labels.tolist() == [1, 2]


def test_a_table_without_labels_can_be_predicted_but_is_no_test_set(table, tmp_path):
    table(text(ROWS), "train.csv")
    path = table(text([row[1:] for row in ROWS]), "test.csv")
    data = read(tmp_path)
    names, pixels = read_unlabelled(path, data.preprocessing)
    assert data.test is None
    assert names.tolist() == [str(row) for row in range(1, 13)]
    np.testing.assert_array_equal(pixels, data.train.pixels)


def test_prediction_uses_the_name_column_and_ignores_labels_yet_to_be_filled(table):
    rows = [["id", *NAMES, "label"], ["x7", *BARE[0][1:], ""], ["x9", *BARE[1][1:], "2"]]
    assert read_unlabelled(table(text(rows)), Preprocessing(4, 4, 1))[0].tolist() == ["x7", "x9"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (changed(5, 3, []), "Line 5 of set.csv has 16 values where the others have 17"),
        (changed(2, 3, ["1", "2"]), "Line 2 of set.csv has 18 values"),
        (changed(4, 2, ["x"]), "Line 4, column 3 of set.csv holds 'x'"),
        (changed(4, 2, ["256"]), "Line 4, column 3 of set.csv holds '256'"),
        (changed(4, 2, ["-1"]), "Line 4, column 3 of set.csv holds '-1'"),
        (changed(4, 2, [""]), "Line 4, column 3 of set.csv holds ''"),
        (changed(4, 0, [""]), "Image 3 has no value in the labels of set.csv"),
        (changed(4, 0, ["NaN"]), "Image 3 has no value"),
        (text([row[:-2] for row in ROWS]), "14 filled columns of pixels"),
        (text([["7"] * 17] * 4), "first or the last column"),
        (text(ROWS[:1]), "a header and no images"),
        ("", "set.csv is empty"),
        (text(ROWS).encode("utf-16"), "set.csv is not UTF-8"),
        (gzip.compress(text(ROWS).encode())[:-20], "Cannot read set.csv"),
    ],
    ids=lambda value: "",
)
def test_a_faulty_table_is_refused_with_the_place(table, content, message):
    with pytest.raises(DataError, match=message):
        read(table(content))


def test_two_tables_of_unknown_purpose_are_refused(table, tmp_path):
    table(text(ROWS), "a.csv"), table(text(ROWS), "b.csv")
    with pytest.raises(DataError, match=r"several tables \(a.csv, b.csv\)"):
        read(tmp_path)


def test_an_endless_line_is_refused_without_reading_on(table):
    with pytest.raises(DataError, match=r"Line 1 of set.csv.gz is past the limit"):
        read(table(gzip.compress(b"0," * 2**23 + b"0", 1), "set.csv.gz"))


def test_a_table_that_unpacks_past_the_limit_is_refused_near_its_start(table):
    piece = gzip.compress(("0," * 10_000 + "0\n").encode() * 1000)
    with pytest.raises(DataError, match=r"set.csv.gz would take \d+\.\d GiB"):
        read(table(piece * 300, "set.csv.gz"))


def packed(pattern, header):
    usage = ["Training"] * 6 + ["PublicTest"] * 4 + ["PrivateTest"] * 2
    rows = zip(BARE, usage, strict=True)
    return header + "".join(pattern.format(row[0], " ".join(row[1:]), use) for row, use in rows)


def test_fer2013s_usage_column_gives_its_three_parts(table):
    data = read(table(packed("{},{},{}\n", "emotion,pixels,Usage\n")).parent)
    np.testing.assert_array_equal(data.train.pixels, PIXELS[:6].reshape(6, 4, 4, 1))
    assert data.validation.names.tolist() == ["7", "8", "9", "10"]
    assert data.test.labels.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("pattern", "header"), [("{},{}\n", ""), ('"[{1}]";{0}\n', "Faces\npixels;emotion\n")]
)
def test_pixels_in_one_cell_read_as_pixels_in_columns_do(table, pattern, header):
    expected = read(table(FORMS["clean"])).train.fingerprint()
    assert read(table(packed(pattern, header))).train.fingerprint() == expected


def test_a_short_cell_of_pixels_is_named(table):
    with pytest.raises(
        DataError, match=r"Line 2 of set\.csv has 3 pixels where the others have 16"
    ):
        read(table(packed("{},{}\n", "").replace("\n", "\n0,1 2 3\n", 1)))
