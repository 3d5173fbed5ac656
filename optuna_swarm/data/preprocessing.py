"""Turn images of any size into the pixels that a network takes.

The training images fix a ``Preprocessing`` once. From then on an image's pixels depend on
that record and the image alone, so training, testing and prediction agree exactly.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from PIL import Image

from .errors import DataError, check_size
from .framing import crop_to_ink, resize, shrink, trim_margins
from .ink import above_otsu, edge, flatten_light, ink_mask, stretch_contrast
from .labels import Mask
from .pixels import Pixels, RawImages, to_pixels, white_level

_SAMPLE = 128  # training images that decide size, colour and ink
_CHUNK = 512  # images of a stack prepared at a time
_TINT = 8  # channels that differ by less are grey with compression noise
_ZOOM = 5  # a glyph that spans a fifth of its page is still cropped at full detail


@dataclass(frozen=True)
class ImageStyle:
    """What a recipe wants of its images.

    Attributes:
        max_side: Larger images shrink until their longer side is this many pixels.
        colour: Keep RGB if the training images have colour; False makes them grey.
        keep_aspect: Centre each image in a square frame instead of stretching it.
        ink: Make ink 255 and paper 0, whichever was the darker. Implies grey.
        binarize: Also leave no tones between the two. Implies ``ink``.
        crop: With ``ink``, even out the light on the paper and crop to the glyph.
            Without it, cut off plain margins.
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
        keep_aspect, ink, binarize, crop: As in ``ImageStyle``, with ``ink`` set where implied.
        dark_ink: Most training images had dark ink. It decides for an image that is so full
            of ink that it does not show which tone is the paper.
        white: The value that stood for white in the training images, such as 1, 255 or 4095.
    """

    height: int
    width: int
    channels: int
    keep_aspect: bool = False
    ink: bool = False
    binarize: bool = False
    dark_ink: bool = False
    white: int | None = None
    crop: bool = False

    def __post_init__(self) -> None:
        if self.binarize and not self.ink:
            raise DataError("binarize=True works on ink. Pass ink=True with it.")

    @classmethod
    def fit(cls, images: RawImages, style: ImageStyle, kept: Mask | None = None) -> Self:
        """Choose the median size, bounded by the style, from an even sample of ``images``.

        With the mask ``kept``, the other images have no say.
        """
        among = np.arange(len(images)) if kept is None else np.flatnonzero(kept)
        sample = among[np.linspace(0, len(among) - 1, min(len(among), _SAMPLE)).astype(int)]
        white = white_level([images[at].max() for at in sample])
        if white != 255:  # rare enough to be worth a look at every image
            white = white_level([images[at].max() for at in among.tolist()])
        looks = [_describe(to_pixels(images[at][None], white)[0]) for at in sample]
        heights, widths, tinted, light_edge = np.array(looks).T
        size = np.array([np.median(heights), np.median(widths)])
        if style.keep_aspect:
            size[:] = np.median(np.maximum(heights, widths))
        height, width = np.rint(size * min(1, style.max_side / size.max())).clip(1)
        ink = style.ink or style.binarize
        return cls(
            int(height),
            int(width),
            channels=3 if style.colour and not ink and tinted.any() else 1,
            keep_aspect=style.keep_aspect,
            ink=ink,
            binarize=style.binarize,
            dark_ink=bool(ink and light_edge.mean() > 0.5),
            white=white,
            crop=style.crop,
        )

    def apply(self, images: RawImages) -> Pixels:
        """Return the images as uint8 (N, height, width, channels)."""
        shape = (self.height, self.width, self.channels)
        check_size(len(images) * int(np.prod(shape)), f"{len(images):,} images of {shape}")
        prepared = np.empty((len(images), *shape), np.uint8)
        if isinstance(images, np.ndarray):
            images = to_pixels(images, self.white)
            for start in range(0, len(images), _CHUNK):
                prepared[start : start + _CHUNK] = self._prepare(images[start : start + _CHUNK])
        else:
            for at in range(len(images)):
                prepared[at] = self._prepare(to_pixels(images[at][None], self.white))[0]
        return prepared

    def _prepare(self, stack: Pixels) -> Pixels:
        if self.channels == 1:
            stack = _grey(stack)
        if not self.crop:
            return self._frame(stack)
        if not self.ink:
            trimmed = (trim_margins(image, self.height / self.width) for image in stack)
            return np.concatenate([self._frame(image[None]) for image in trimmed])
        page = shrink(stack, _ZOOM * max(self.height, self.width))
        ink = flatten_light(page, self.dark_ink)
        glyphs = crop_to_ink(ink, self.height, self.width, self.keep_aspect)
        return self._white_on_black(glyphs, above_otsu(glyphs))

    def _white_on_black(self, grey: Pixels, ink: Mask) -> Pixels:
        return ink * np.uint8(255) if self.binarize else stretch_contrast(grey, ink)

    def _frame(self, stack: Pixels) -> Pixels:
        """Resize whole images, and pad those that keep their aspect."""
        height, width = self._inner_size(*stack.shape[1:3])
        stack = resize(stack, height, width)
        if self.ink:
            stack = self._white_on_black(stack, ink_mask(stack, self.dark_ink))
        if (height, width) == (self.height, self.width):
            return stack
        frame = np.zeros((len(stack), self.height, self.width, stack.shape[3]), np.uint8)
        if not self.ink:
            frame[:] = np.median(edge(stack), axis=1)[:, None, None]
        top, left = (self.height - height) // 2, (self.width - width) // 2
        frame[:, top : top + height, left : left + width] = stack
        return frame

    def _inner_size(self, height: int, width: int) -> tuple[int, int]:
        if not self.keep_aspect:
            return self.height, self.width
        scale = min(self.height / height, self.width / width)
        return max(1, round(height * scale)), max(1, round(width * scale))


def _describe(image: Pixels) -> tuple[int, int, bool, bool]:
    """Return an image's height and width, whether it has colour, and whether its edge is light."""
    height, width, channels = image.shape
    small = resize(image[None], min(height, 64), min(width, 64))
    tinted = channels == 3 and np.ptp(small, axis=3).max() >= _TINT
    return height, width, bool(tinted), bool(edge(above_otsu(_grey(small))).mean() > 0.5)


def _grey(stack: Pixels) -> Pixels:
    count, height, width, channels = stack.shape
    if channels == 1:
        return stack
    strip = Image.fromarray(stack.reshape(count * height, width, 3)).convert("L")
    return np.asarray(strip).reshape(count, height, width, 1)
