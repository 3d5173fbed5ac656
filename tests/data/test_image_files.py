import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from optuna_swarm.data import DataError, Preprocessing, read, read_unlabelled


@pytest.fixture
def round_trip(tmp_path):
    def save_and_read(image, name, shape, **options):
        image.save(tmp_path / name, **options)
        return read_unlabelled(tmp_path / name, Preprocessing(*shape, 1))[1][0, ..., 0].tolist()

    return save_and_read


def test_exif_rotation_is_applied(round_trip):
    exif = Image.Exif()
    exif[0x0112] = 6  # turn clockwise to view
    image = Image.fromarray(np.uint8([[1, 2, 3], [4, 5, 6]]))
    assert round_trip(image, "a.png", (3, 2), exif=exif) == [[4, 1], [5, 2], [6, 3]]


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.pgm"])
def test_sixteen_bits_are_scaled_and_not_clipped(round_trip, name):
    image = Image.fromarray(np.uint16([[0, 257 * 100, 65535]]))
    assert round_trip(image, name, (1, 3)) == [[0, 100, 255]]


@pytest.mark.parametrize(("ink", "paper"), [(0, 255), (255, 0)])
@pytest.mark.parametrize("mode", ["RGBA", "LA"])
def test_ink_on_a_transparent_ground_stays_visible(round_trip, mode, ink, paper):
    image = Image.fromarray(np.uint8([[[ink] * 3 + [0], [ink] * 3 + [255]]])).convert(mode)
    assert round_trip(image, "a.png", (1, 2)) == [[paper, ink]]


def test_palettes_and_one_bit_images_give_their_shades(round_trip):
    palette = Image.fromarray(np.uint8([[0, 1]]))
    palette.putpalette([200] * 3 + [50] * 3)
    assert round_trip(palette, "a.gif", (1, 2)) == [[200, 50]]
    assert round_trip(Image.fromarray(np.array([[False, True]])), "a.bmp", (1, 2)) == [[0, 255]]


@pytest.mark.parametrize("name", ["bad.png", "bad.jpg", "bad.pgm", "bad.bmp", "bad.gif", "bad.tif"])
@pytest.mark.parametrize("kept", [0, 0.2, 0.8])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_cut_file_is_named(photos, zipped, name, kept):
    folder = photos("a/1.png", f"a/{name}", "b/1.png", "b/2.png")
    content = (folder / "a" / name).read_bytes()
    (folder / "a" / name).write_bytes(content[: min(int(len(content) * kept), len(content) - 40)])
    for source in (folder, zipped(folder)):
        with pytest.raises(DataError, match=f"a/{name}"):
            read(source)


@pytest.mark.parametrize("side", [13_000, 100_000])
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_a_huge_image_is_refused_from_its_header(photos, side):
    path = photos("a/1.png", "a/2.png", "b/1.png", "b/huge.png") / "b" / "huge.png"
    content = bytearray(path.read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    path.write_bytes(content)
    with pytest.raises(DataError, match=r"b/huge\.png has more than 150,000,000 pixels"):
        read(path.parents[1])


def test_every_unreadable_image_of_every_part_is_listed_at_once(photos):
    names = [
        f"{part}/{label}/{at}.png" for part in ("train", "test") for label in "ab" for at in "12"
    ]
    folder = photos(*names)
    for name in names[::3]:
        (folder / name).write_text("Not found")
    with pytest.raises(DataError, match="3 images cannot be read") as refusal:
        read(folder)
    assert [name for name in names if name in str(refusal.value)] == names[::3]
