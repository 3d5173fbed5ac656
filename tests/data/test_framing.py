import numpy as np
import pytest

from optuna_swarm.data import ImageStyle, Preprocessing, read

GLYPHS = Preprocessing(20, 20, 1, keep_aspect=True, ink=True, white=255, crop=True)
FACES = Preprocessing(24, 20, 1, white=255, crop=True)


def letter(margins=((4, 4), (4, 4))):
    """An L of ink, 16 high and 8 wide, as 0 to 1."""
    ink = np.zeros((16, 8))
    ink[:, :2] = ink[-2:] = 1
    return np.pad(ink, margins)


def prepare(image, preprocessing=GLYPHS):
    return preprocessing.apply([np.rint(image).astype(np.uint8)[..., None]])[0, ..., 0]


EXPECTED = 255 * letter(((2, 2), (6, 6)))  # centred, and four fifths of the frame high


@pytest.mark.parametrize("margins", [((4, 4), (4, 4)), ((30, 30), (30, 30)), ((1, 50), (44, 2))])
@pytest.mark.parametrize(("ink", "paper"), [(0, 255), (255, 0), (150, 200)])
def test_a_glyph_is_framed_alike_wherever_it_lies_on_the_page(margins, ink, paper):
    np.testing.assert_array_equal(prepare(paper + (ink - paper) * letter(margins)), EXPECTED)


@pytest.mark.parametrize("ink", [20, 170])
@pytest.mark.parametrize("edge", [3, 25, 45, None])
def test_a_hard_or_soft_shadow_is_no_ink(ink, edge):
    page = 240 + (ink - 240) * letter(((10, 20), (20, 22)))
    light = np.linspace(0.6, 1, 50) if edge is None else np.where(np.arange(50) < edge, 0.6, 1)
    np.testing.assert_allclose(prepare(page * light), EXPECTED, atol=8)


def test_a_glyph_that_touches_every_edge_keeps_its_strokes_and_its_tone():
    dark = Preprocessing(20, 20, 1, True, True, dark_ink=True, crop=True)
    np.testing.assert_array_equal(prepare(255 - 255 * letter(0), dark), EXPECTED)


def test_a_speck_far_from_the_glyph_does_not_widen_the_frame():
    page = np.kron(letter(((10, 10), (10, 30))), np.ones((2, 2))) * 255
    clean = prepare(page)
    page[1, -2] = 255
    np.testing.assert_array_equal(prepare(page), clean)


@pytest.mark.parametrize("tone", [0, 128, 255])
@pytest.mark.parametrize("shape", [(30, 30), (1, 1), (1, 400)])
def test_a_blank_page_stays_blank(tone, shape):
    assert not prepare(np.full(shape, tone)).any()
    assert (prepare(np.full(shape, tone), FACES) == tone).all()


@pytest.mark.parametrize("margins", [6, ((0, 12), (9, 0))])
@pytest.mark.parametrize("tone", [0, 128, 255])
def test_plain_margins_are_cut_off_a_portrait(noise, margins, tone):
    face = noise(24, 20)
    np.testing.assert_array_equal(prepare(face, FACES), face)
    np.testing.assert_array_equal(prepare(np.pad(face, margins, constant_values=tone), FACES), face)


def test_cutting_margins_does_not_stretch_a_narrow_subject(noise):
    subject = np.pad(noise(24, 4), ((0, 0), (8, 8)))
    np.testing.assert_array_equal(prepare(np.pad(subject, 10), FACES), subject)


def test_only_a_style_that_asks_for_it_crops():
    pages = (np.stack([255 * letter(((0, 4), (0, 12)))] * 4), list("aabb"))
    kept, cropped = (
        read(pages, ImageStyle(20, keep_aspect=True, ink=True, crop=crop)) for crop in (False, True)
    )
    np.testing.assert_array_equal(kept.train.pixels[..., 0], pages[0])
    np.testing.assert_array_equal(cropped.train.pixels[0, ..., 0], EXPECTED)
