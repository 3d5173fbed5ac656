"""Turn pictures of any size into the pixels that a network takes.

The training images fix a ``Preprocessing`` once. From then on a picture's pixels depend on
that record and the picture alone, so training, testing and prediction agree exactly.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from .errors import DataError, check_size
from .pixels import Pixels

Pictures = Pixels | Sequence[Pixels]
"""A stack (N, H, W, C), or N images (H, W, C) of any sizes, perhaps decoded on demand."""

_SAMPLE = 128  # training images that decide size, colour and ink
_CHUNK = 512  # images of a stack prepared at a time
_TINT = 8  # channels that differ by less are grey with compression noise
_PAPER_EDGE = 0.6  # a tone that covers this much of the edge, and most of the image, is paper


@dataclass(frozen=True)
class ImageStyle:
    """What a recipe wants of its images.

    Attributes:
        max_side: Larger images shrink until their longer side is this many pixels.
        colour: Keep RGB if the training images have colour; False makes them grey.
        keep_aspect: Centre each image in a square frame instead of stretching it.
        ink: Make ink 255 and paper 0, whichever was the darker. Implies grey.
        binarize: Also leave no tones between the two. Implies ``ink``.
    """

    max_side: int = 32
    colour: bool = True
    keep_aspect: bool = False
    ink: bool = False
    binarize: bool = False
    crop: bool = False

    def __post_init__(self) -> None:
        if self.max_side < 1:
            raise DataError(f"max_side={self.max_side} leaves no pixels. Pass 1 or more.")


@dataclass(frozen=True)
class Preprocessing:
    """An ``ImageStyle`` resolved against training images; plain JSON through ``asdict``.

    Attributes:
        height, width, channels: The shape of every prepared image.
        keep_aspect, ink, binarize: As in ``ImageStyle``, with ``ink`` set wherever it is implied.
        dark_ink: Most training images had dark ink. It decides for an image that is so full
            of ink that it does not show which tone is the paper.
    """

    height: int
    width: int
    channels: int
    keep_aspect: bool = False
    ink: bool = False
    binarize: bool = False
    dark_ink: bool = False

    def __post_init__(self) -> None:
        if self.binarize and not self.ink:
            raise DataError("binarize=True works on ink. Pass ink=True with it.")

    @classmethod
    def fit(cls, pictures: Pictures, style: ImageStyle, kept: NDArray | None = None) -> Self:
        """Choose the median size, bounded by the style, from an even sample of ``pictures``.

        With the mask ``kept``, the other pictures have no say.
        """
        among = np.arange(len(pictures)) if kept is None else np.flatnonzero(kept)
        sample = among[np.linspace(0, len(among) - 1, min(len(among), _SAMPLE)).astype(int)]
        heights, widths, tinted, light_edge = np.array([_look(pictures[at]) for at in sample]).T
        size = np.median([heights, widths], axis=1)
        if style.keep_aspect:
            size[:] = np.median(np.maximum(heights, widths))
        height, width = np.rint(size * min(1, style.max_side / size.max())).clip(1)
        ink = style.ink or style.binarize
        channels = 3 if style.colour and not ink and tinted.any() else 1
        dark = bool(ink and light_edge.mean() > 0.5)
        return cls(int(height), int(width), channels, style.keep_aspect, ink, style.binarize, dark)

    def apply(self, pictures: Pictures) -> Pixels:
        """Return the pictures as uint8 (N, height, width, channels)."""
        shape = (self.height, self.width, self.channels)
        check_size(len(pictures) * int(np.prod(shape)), f"{len(pictures):,} images of {shape}")
        if isinstance(pictures, np.ndarray) and pictures.shape[1:] == shape and not self.ink:
            return pictures.copy()
        prepared = np.empty((len(pictures), *shape), np.uint8)
        if isinstance(pictures, np.ndarray):
            for start in range(0, len(pictures), _CHUNK):
                prepared[start : start + _CHUNK] = self._prepare(pictures[start : start + _CHUNK])
        else:
            for at in range(len(pictures)):
                prepared[at] = self._prepare(pictures[at][None])[0]
        return prepared

    def _prepare(self, stack: Pixels) -> Pixels:
        if self.channels == 1:
            stack = _grey(stack)
        height, width = self._inner_size(*stack.shape[1:3])
        stack = _resize(stack, height, width)
        if self.ink:
            inked = _inked(stack, self.dark_ink)
            stack = inked * np.uint8(255) if self.binarize else _ink_levels(stack, inked)
        if (height, width) == (self.height, self.width):
            return stack
        frame = np.zeros((len(stack), self.height, self.width, stack.shape[3]), np.uint8)
        if not self.ink:
            frame[:] = np.median(_edge(stack), axis=1)[:, None, None]
        top, left = (self.height - height) // 2, (self.width - width) // 2
        frame[:, top : top + height, left : left + width] = stack
        return frame

    def _inner_size(self, height: int, width: int) -> tuple[int, int]:
        if not self.keep_aspect:
            return self.height, self.width
        scale = min(self.height / height, self.width / width)
        return max(1, round(height * scale)), max(1, round(width * scale))


def _look(picture: Pixels) -> tuple[int, int, bool, bool]:
    """Return a picture's height and width, whether it has colour, and whether its edge is light."""
    height, width, channels = picture.shape
    small = _resize(picture[None], min(height, 64), min(width, 64))
    tinted = channels == 3 and np.ptp(small, axis=3).max() >= _TINT
    return height, width, bool(tinted), bool(_edge(_light(_grey(small))).mean() > 0.5)


def _grey(stack: Pixels) -> Pixels:
    count, height, width, channels = stack.shape
    if channels == 1:
        return stack
    strip = Image.fromarray(stack.reshape(count * height, width, 3)).convert("L")
    return np.asarray(strip).reshape(count, height, width, 1)


def _resize(stack: Pixels, height: int, width: int) -> Pixels:
    if stack.shape[1:3] == (height, width):
        return stack
    resized = np.empty((len(stack), height, width, stack.shape[3]), np.uint8)
    for target, picture in zip(resized, stack, strict=True):
        image = Image.fromarray(picture[..., 0] if picture.shape[2] == 1 else picture)
        # Pillow's bilinear filter averages over all the pixels it shrinks, so thin strokes stay.
        image = image.resize((width, height), Image.Resampling.BILINEAR)
        target[:] = np.asarray(image).reshape(target.shape)
    return resized


def _edge(stack: NDArray) -> NDArray:
    """Return the outermost pixels of each image: (N, perimeter, C)."""
    return np.concatenate([stack[:, 0], stack[:, -1], stack[:, :, 0], stack[:, :, -1]], axis=1)


def _light(grey: Pixels) -> NDArray[np.bool_]:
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


def _inked(grey: Pixels, dark_ink: bool) -> NDArray[np.bool_]:
    """Mark the ink. An image that seems to be mostly ink is the other way round."""
    ink = _light(grey) != dark_ink
    reverse = (_edge(ink).mean((1, 2)) > _PAPER_EDGE) & (ink.mean((1, 2, 3)) > 0.5)
    return ink != reverse[:, None, None, None]


def _ink_levels(grey: Pixels, inked: NDArray[np.bool_]) -> Pixels:
    """Stretch each image so that its paper's mean tone is 0, and its ink's 255."""

    def mean_tone(where: NDArray[np.bool_]) -> NDArray:
        total = (grey * where).sum((1, 2), keepdims=True)
        return (total / np.maximum(where.sum((1, 2), keepdims=True), 1)).astype(np.float32)

    paper, ink = mean_tone(~inked), mean_tone(inked)
    contrast = np.where(inked.any((1, 2), keepdims=True), ink - paper, np.inf)
    return np.rint(255 * ((grey - paper) / contrast).clip(0, 1)).astype(np.uint8)
