"""Find the part of an image that matters, and resize it."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from .pixels import Pixels

_SPECKS = 0.01  # the share of the ink, on each side, that has no say in the glyph's box
_FILL = 0.8  # of the frame that the box takes, which leaves room for that ink and for augmentation
_PLAIN = 0.1  # of an image's standard deviation, by which the lines of a margin differ at most
_NARROWEST_MARGINS = 0.1  # of the side, together; a portrait's own backdrop is often that plain


def resize(stack: Pixels, height: int, width: int) -> Pixels:
    """Resize a stack (N, H, W, C)."""
    if stack.shape[1:3] == (height, width):
        return stack
    resized = np.empty((len(stack), height, width, stack.shape[3]), np.uint8)
    for target, pixels in zip(resized, stack, strict=True):
        image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
        # Pillow's bilinear filter averages over all the pixels it shrinks, so thin strokes stay.
        image = image.resize((width, height), Image.Resampling.BILINEAR)
        target[:] = np.asarray(image).reshape(target.shape)
    return resized


def shrink(stack: Pixels, max_side: int) -> Pixels:
    """Bring the longer side down to ``max_side``, keeping the aspect."""
    size = np.array(stack.shape[1:3])
    height, width = np.rint(size * min(1, max_side / size.max())).clip(1).astype(int)
    return resize(stack, height, width)


def crop_to_ink(ink: Pixels, height: int, width: int, keep_aspect: bool) -> Pixels:
    """Centre each glyph, light on black, in a frame of the given size that it nearly fills."""
    strokes = ink[..., 0] > 127
    spans = np.stack([_span(strokes.sum(1)), _span(strokes.sum(2))], axis=2)  # (N, ends, xy)
    sizes = (spans[:, 1] - spans[:, 0]) / _FILL
    if keep_aspect:
        sizes = (sizes / (width, height)).max(1, keepdims=True) * (width, height)
    framed = np.empty((len(ink), height, width, 1), np.uint8)
    for target, pixels, centre, size in zip(framed, ink, spans.mean(1), sizes, strict=True):
        box = np.concatenate([centre - size / 2, centre + size / 2])
        left, top = np.floor(box[:2]).astype(int).tolist()
        # Cropping pads with black; resizing then takes the box to a fraction of a pixel.
        image = Image.fromarray(pixels[..., 0]).crop((left, top, int(box[2]) + 1, int(box[3]) + 1))
        inside = tuple(box - (left, top, left, top))
        target[..., 0] = np.asarray(
            image.resize((width, height), Image.Resampling.BILINEAR, inside)
        )
    return framed


def trim_margins(image: Pixels, aspect: float) -> Pixels:
    """Cut plain margins off an image (H, W, C), no further from ``aspect`` (H / W) than it was."""
    for _ in range(2):  # a border may lie around a plain backdrop
        grey = image.mean(2, dtype=np.float32)
        tolerance = float(_PLAIN * grey.std())
        (top, bottom), (left, right) = _content(grey, tolerance), _content(grey.T, tolerance)
        if (bottom - top, right - left) == grey.shape:
            break
        rows = _widen(top, bottom, (right - left) * aspect, grey.shape[0])
        columns = _widen(left, right, (bottom - top) / aspect, grey.shape[1])
        image = image[rows, columns]
    return image


def _span(profile: NDArray) -> NDArray:
    """Return where the ink of each (N, length) profile starts and ends, specks aside: (N, 2)."""
    total = profile.cumsum(1)
    start = (total > _SPECKS * total[:, -1:]).argmax(1)
    end = (total >= (1 - _SPECKS) * total[:, -1:]).argmax(1) + 1
    return np.column_stack([start, end])


def _content(grey: NDArray, tolerance: float) -> tuple[int, int]:
    """Return the range of rows inside those that only repeat the first or the last."""
    smooth = ndimage.uniform_filter1d(grey, 1 + grey.shape[1] // 16, axis=1)  # noise is no content
    top, below = (
        int((np.abs(rows - rows[0]).mean(1) > tolerance).argmax())
        for rows in (smooth, smooth[::-1])
    )
    top, below = (0 if margin == 1 else margin for margin in (top, below))
    wide = _NARROWEST_MARGINS * len(grey) < top + below < len(grey)
    return (top, len(grey) - below) if wide else (0, len(grey))


def _widen(start: int, end: int, wanted: float, limit: int) -> slice:
    """Grow a range about its middle to the ``wanted`` length, staying within 0 to ``limit``."""
    length = min(max(end - start, round(wanted)), limit)
    start = min(max((start + end - length) // 2, 0), limit - length)
    return slice(start, start + length)
