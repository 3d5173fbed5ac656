"""Tell ink from paper in stacks of grey glyphs, shaped (N, H, W, 1)."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from .labels import Mask
from .pixels import Pixels

_PAPER_EDGE = 0.6  # a tone that covers this much of the edge, and most of the image, is paper
_DEEPEST_SHADOW = 0.45  # of the brightest paper; anything darker is ink, however wide
_FAINTEST_INK = 0.05  # by which ink darkens the paper at least


def edge(stack: NDArray) -> NDArray:
    """Return the outermost pixels of each image: (N, perimeter, C)."""
    return np.concatenate([stack[:, 0], stack[:, -1], stack[:, :, 0], stack[:, :, -1]], axis=1)


def above_otsu(grey: Pixels) -> Mask:
    """Mark the pixels above each image's own threshold (Otsu, 1979)."""
    count = len(grey)
    bins = grey.reshape(count, -1) + 256 * np.arange(count)[:, None]
    histogram = np.bincount(bins.ravel(), minlength=256 * count).reshape(count, 256)
    below, mass = histogram.cumsum(1), (histogram * np.arange(256)).cumsum(1)
    total = below[:, -1:]
    gap = (mass[:, -1:] * below - mass * total).astype(float)
    between = gap**2 / np.maximum(below * (total - below), 1)
    # A blank image has no threshold of its own.
    threshold = np.where(between.any(1), between.argmax(1), 127).astype(np.uint8)
    return grey > threshold[:, None, None, None]


def ink_mask(grey: Pixels, dark_ink: bool) -> Mask:
    """Mark the ink. An image that seems to be mostly ink is the other way round."""
    ink = above_otsu(grey) != dark_ink
    reverse = (edge(ink).mean((1, 2)) > _PAPER_EDGE) & (ink.mean((1, 2, 3)) > 0.5)
    return ink != reverse[:, None, None, None]


def stretch_contrast(grey: Pixels, ink: Mask) -> Pixels:
    """Stretch each image so that its paper's mean tone is 0, and its ink's 255."""

    def mean_tone(where: Mask) -> NDArray:
        total = (grey * where).sum((1, 2), keepdims=True)
        return (total / np.maximum(where.sum((1, 2), keepdims=True), 1)).astype(np.float32)

    paper = mean_tone(~ink)
    contrast = np.where(ink.any((1, 2), keepdims=True), mean_tone(ink) - paper, np.inf)
    return np.rint(255 * ((grey - paper) / contrast).clip(0, 1)).astype(np.uint8)


def flatten_light(grey: Pixels, dark_ink: bool) -> Pixels:
    """Return how much ink each pixel has, from 0 to 255, whatever light falls on the paper.

    This is flat-field correction. A morphological closing wider than any stroke gives the bare
    paper, with the edges of its shadows in place, and the image is divided by that.
    """
    page = np.where(_has_dark_ink(grey, dark_ink)[:, None, None, None], grey, 255 - grey)
    reach = max(page.shape[1:3]) // 4 + 1
    # Padding continues a shadow past the edge, where it would otherwise pass for a stroke.
    padded = np.pad(page, [(0, 0), (reach, reach), (reach, reach), (0, 0)], "edge")
    closed = ndimage.grey_closing(padded, (1, 2 * reach + 1, 2 * reach + 1, 1))
    floor = page.max((1, 2), keepdims=True).clip(1) * np.float32(_DEEPEST_SHADOW)
    ink = 1 - page / np.maximum(closed[:, reach:-reach, reach:-reach], floor)
    peak = ink.max((1, 2), keepdims=True)
    return np.rint(ink * 255 / np.where(peak > _FAINTEST_INK, peak, np.inf)).astype(np.uint8)


def _has_dark_ink(grey: Pixels, usually: bool) -> Mask:
    """The edge shows the paper, lit and shaded. Ink is the tone that lies further outside those."""
    border = np.sort(edge(grey)[..., 0], axis=1).astype(int)
    quartile = border.shape[1] // 4
    darkest, lightest = grey.min((1, 2, 3)).astype(int), grey.max((1, 2, 3)).astype(int)
    lead = (border[:, quartile] - darkest) - (lightest - border[:, -1 - quartile])
    dark = lead > 0
    if (unclear := np.abs(lead) <= (lightest - darkest) / 20).any():  # ink fills the edge too
        bold = grey[unclear]
        dark[unclear] = (ink_mask(bold, usually) != above_otsu(bold)).any((1, 2, 3))
    return dark
