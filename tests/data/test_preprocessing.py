import json
from dataclasses import asdict

import numpy as np
import pytest
from PIL import Image

from optuna_swarm.data import DataError, ImageStyle, Preprocessing, read, read_unlabelled, split

GLYPHS = ImageStyle(max_side=8, keep_aspect=True, binarize=True)
INK = ImageStyle(max_side=8, keep_aspect=True, ink=True)
STYLES = [ImageStyle(), GLYPHS, INK, ImageStyle(20, colour=False), ImageStyle(9, keep_aspect=True)]
STYLES += [ImageStyle(8, keep_aspect=True, ink=True, crop=True), ImageStyle(20, crop=True)]


def prepared(pictures, style):
    return read((pictures, np.arange(len(pictures)) % 2), style)


def stroke(ink, paper):
    picture = np.full((8, 8), paper, np.uint8)
    picture[2:6, 3] = ink
    return picture


@pytest.mark.parametrize(
    ("shape", "style", "expected"),
    [
        ((28, 28), ImageStyle(), (28, 28, 1)),
        ((100, 50, 3), ImageStyle(), (32, 16, 3)),
        ((112, 92, 3), ImageStyle(112, colour=False), (112, 92, 1)),
        ((100, 50, 3), GLYPHS, (8, 8, 1)),
    ],
)
def test_images_keep_their_size_up_to_the_bound(noise, shape, style, expected):
    assert prepared(noise(4, *shape), style).train.shape == expected


def test_mixed_sizes_take_the_median(noise):
    pictures = [noise(side, side + 2) for side in (6, 10, 10, 10, 300)]
    assert prepared(pictures, ImageStyle()).train.shape == (10, 12, 1)


def test_a_wide_glyph_is_centred_and_not_stretched():
    wide = np.zeros((8, 16), np.uint8)
    wide[2:6, 6:10] = 255
    expected = np.zeros((8, 8))
    expected[3:5, 3:5] = 255
    np.testing.assert_array_equal(prepared([wide] * 4, GLYPHS).train.pixels[0, ..., 0], expected)


@pytest.mark.parametrize("trained_on", [(0, 255), (255, 0)])
@pytest.mark.parametrize("shown", [(0, 255), (255, 0), (150, 190), (40, 10)])
@pytest.mark.parametrize("style", [GLYPHS, INK])
def test_ink_of_any_tone_becomes_white_on_black(trained_on, shown, style):
    preprocessing = prepared([stroke(*trained_on)] * 4, style).preprocessing
    pixels = read_unlabelled(stroke(*shown), preprocessing)[1]
    np.testing.assert_array_equal(pixels[0, ..., 0], stroke(255, 0))


@pytest.mark.parametrize(("style", "edge"), [(INK, 170), (GLYPHS, 255)])
@pytest.mark.parametrize("dark", [False, True])
def test_a_strokes_soft_edge_is_kept_unless_binarised(style, edge, dark):
    picture = stroke(210, 50)
    picture[2:6, 4] = 130  # the ink's mean is 170, and this lies two thirds of the way there
    expected = stroke(255, 0)
    expected[2:6, 4] = edge
    train = prepared([255 - picture if dark else picture] * 4, style).train
    np.testing.assert_array_equal(train.pixels[0, ..., 0], expected)


@pytest.mark.parametrize("style", [GLYPHS, INK])
@pytest.mark.parametrize("tone", [0, 100, 255])
def test_a_blank_image_has_no_ink(style, tone):
    train = prepared([stroke(0, 255)] * 3 + [stroke(tone, tone)], style).train
    assert not train.pixels[3].any()


def test_binarising_without_ink_is_refused():
    with pytest.raises(DataError, match="ink=True"):
        Preprocessing(8, 8, 1, binarize=True)


def test_a_bold_glyph_is_not_mistaken_for_paper():
    bold = np.pad(np.zeros((7, 7), np.uint8), (0, 1), constant_values=255)
    train = prepared([stroke(0, 255)] * 3 + [bold], GLYPHS).train
    np.testing.assert_array_equal(train.pixels[3, ..., 0], 255 - bold)


def test_faces_are_never_inverted():
    train = prepared([stroke(0, 255), stroke(255, 0)] * 2, ImageStyle(112, colour=False)).train
    np.testing.assert_array_equal(train.pixels[:2, ..., 0], [stroke(0, 255), stroke(255, 0)])


@pytest.mark.parametrize("style", STYLES)
def test_prediction_gives_each_image_the_pixels_that_training_gave_it(tmp_path, noise, style):
    pictures = [noise(40, 50, 3), noise(33, 20), noise(7, 7, 3), noise(64, 64, 4)]
    for at, picture in enumerate(pictures):
        (tmp_path / str(at // 2)).mkdir(exist_ok=True)
        Image.fromarray(picture).save(tmp_path / str(at // 2) / f"{at}.png")
    data = read(tmp_path, style)
    saved = Preprocessing(**json.loads(json.dumps(asdict(data.preprocessing))))

    names, pixels = read_unlabelled(tmp_path, saved)
    np.testing.assert_array_equal(names, data.train.names)
    np.testing.assert_array_equal(pixels, data.train.pixels)
    for name, picture, expected in zip(names, pictures, data.train.pixels, strict=True):
        for one in (tmp_path / name, [tmp_path / name], picture, Image.fromarray(picture)):
            np.testing.assert_array_equal(read_unlabelled(one, saved)[1], expected[None])


@pytest.mark.parametrize("style", STYLES)
def test_an_image_gets_the_same_pixels_alone_as_in_a_stack(noise, style):
    stack = noise(4, 40, 30, 3)
    data = prepared(stack, style)
    np.testing.assert_array_equal(data.preprocessing.apply(list(stack)), data.train.pixels)


def test_flattened_rows_are_told_from_one_image(noise):
    preprocessing = Preprocessing(6, 6, 1)
    assert len(read_unlabelled(noise(5, 36), preprocessing)[1]) == 5
    assert len(read_unlabelled(noise(16, 16), preprocessing)[1]) == 1
    with pytest.raises(DataError, match="one image or 36 flattened"):
        read_unlabelled(noise(36, 36), preprocessing)


@pytest.mark.parametrize("style", STYLES)
def test_test_images_change_nothing_about_training(noise, style):
    train = ([stroke(255, 0), stroke(200, 10)] * 2, list("abab"))
    alone, tested = read(train, style), read(train, style, test=(noise(9, 50, 70, 3), ["B"] * 9))
    assert tested.preprocessing == alone.preprocessing
    assert tested.train.fingerprint() == alone.train.fingerprint()
    assert tested.test.shape == alone.train.shape
    assert tested.test.labels.tolist() == [1] * 9


def test_images_that_are_set_aside_have_no_say_in_the_preprocessing(noise):
    pictures, labels = list(noise(10, 8, 8)), list("ab" * 5)
    rest, held = split(read((pictures, labels)).train, 0.2, seed=3)
    pictures[int(held.names[0]) - 1] = noise(8, 8, 3)

    data = read((pictures, labels), test_share=0.2, seed=3)
    assert read((pictures, labels)).preprocessing.channels == 3
    assert data.preprocessing.channels == 1
    assert data.train.fingerprint() == rest.fingerprint()
    assert data.test.names.tolist() == held.names.tolist()


def test_a_set_past_the_size_limit_is_refused_before_it_is_decoded(noise):
    with pytest.raises(DataError, match=r"5,000 images .* limit of 4 GiB"):
        Preprocessing(1000, 1000, 1).apply([noise(2, 2, 1)] * 5000)


@pytest.mark.parametrize(
    ("style", "fingerprint"),
    [
        (ImageStyle(32, keep_aspect=True, ink=True), "18a9052112bf2164cdfce4d9ab9cfae5"),
        (ImageStyle(56, colour=False), "19223511ad82aa28c27075932fa84336"),
    ],
)
def test_the_first_releases_styles_and_splits_give_the_images_that_it_stored(style, fingerprint):
    values = np.arange(40 * 30 * 3).reshape(40, 30, 3)
    images = [(values**2 % (131 + 6 * at)).astype(np.uint8)[: 30 + at] for at in range(20)]
    data = read((images, np.arange(20) % 2), style, test_share=0.2, siblings=False)
    assert data.test.fingerprint() == fingerprint
