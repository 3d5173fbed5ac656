import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from optuna_swarm.data import DataError, Images, Preprocessing, read, read_unlabelled

SHADES = np.random.default_rng(0).integers(0, 256, (4, 5, 5))
SHADES[0, 0, 0] = 255
LABELS = list("aabb")


def save_png(path, values):
    """Write 16 bits a channel, which Pillow cannot do for colour."""
    height, width = values.shape[:2]
    header = struct.pack(">IIBBBBB", width, height, 16, 2 * (values.ndim == 3), 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    chunks = (b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND")
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))


def stored(values, container, folder):
    if container == "list":
        return list(values), LABELS
    if container == "csv":
        header = ",".join(["label", *(f"p{at}" for at in range(25))])
        rows = np.column_stack([[0, 0, 1, 1], values.reshape(4, -1)])
        np.savetxt(folder / "set.csv", rows, "%d", ",", header=header, comments="")
    elif container.endswith("png"):
        for at, (image, label) in enumerate(zip(values, LABELS, strict=True)):
            (folder / label).mkdir(exist_ok=True)
            image = np.dstack([image] * 3) if container == "colour png" else image
            save_png(folder / label / f"{at}.png", image)
    else:
        return values.astype(container), LABELS
    return folder


CONTAINERS = ["uint16", "int64", "float32", "list", "csv", "png", "colour png"]


@pytest.mark.parametrize("container", [*CONTAINERS, "uint8", "bool"])
def test_zeros_and_ones_are_black_and_white_however_they_are_kept(tmp_path, container):
    data = read(stored(SHADES % 2, container, tmp_path))
    assert data.preprocessing.white == 1
    np.testing.assert_array_equal(data.train.pixels[..., 0], SHADES % 2 * 255)


@pytest.mark.parametrize("white", [255, 1023, 4095, 65535])
@pytest.mark.parametrize("container", CONTAINERS)
def test_any_depth_gives_the_same_pixels_however_it_is_kept(tmp_path, container, white):
    data = read(stored(np.rint(SHADES * white / 255).astype(int), container, tmp_path))
    assert data.preprocessing.white == white
    np.testing.assert_array_equal(data.train.pixels[..., 0], SHADES)


@pytest.mark.parametrize(
    ("white", "value", "expected"),
    [
        (4095, np.uint16(160), 10),  # a dark image stays dark
        (255, np.int64(1), 1),
        (1, np.uint8(1), 255),
        (4095, np.uint8(160), 160),  # these are plainly on another scale
        (255, np.float32(0.2), 51),
        (1, np.uint8(160), 160),
        (255, np.uint16(257 * 160), 160),
        (None, np.uint16(257 * 10), 10),  # as in a model that recorded no scale
        (None, np.uint8(1), 1),
        (None, np.int64(1), 255),
    ],
)
def test_a_new_image_is_read_on_the_scale_of_the_training_images(white, value, expected):
    _, pixels = read_unlabelled(np.full((5, 5), value), Preprocessing(5, 5, 1, white=white))
    assert (pixels == expected).all()


def test_eight_and_sixteen_bit_files_may_be_mixed(tmp_path):
    folder = stored(SHADES * 257, "png", tmp_path)
    Image.fromarray(SHADES[3].astype(np.uint8)).save(folder / "b" / "3.png")
    np.testing.assert_array_equal(read(folder).train.pixels[..., 0], SHADES)


def test_one_wild_value_is_named_and_does_not_darken_the_set():
    values = np.tile(SHADES, (5, 1, 1))
    values[6, 0, 0] = 999
    for load in (lambda *pair: read(pair), Images.from_arrays):
        with pytest.raises(DataError, match="Image 7 holds values up to 999"):
            load(values, LABELS * 5)
