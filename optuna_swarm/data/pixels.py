"""Bring arrays of any usual layout and scale to uint8 pixels shaped (N, H, W, C)."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from .errors import DataError

type Pixels = NDArray[np.uint8]
type Raw = NDArray[Any]
"""An image (H, W, C), or a stack of them, in the type and on the scale that it came in."""
type RawImages = Raw | Sequence[Raw]
"""A stack (N, H, W, C), or N images of any sizes, perhaps decoded on demand."""

MAX_VALUE = 65535

_WHITES = (1, 255, 1023, 4095, 16383, MAX_VALUE)  # fractions, and 8 to 16 bits
_OVERSHOOT = 1.25  # resampling leaves values a little past white, on the same scale
_DEEP_SHARE = 0.1  # with fewer images than this past 8 bits, those are strays or mistakes
_CHUNK = 1024  # images converted at a time, so that no float copy of a whole set is made


def as_stack(values: ArrayLike, origin: str = "the pixel array") -> Raw:
    """Return images as (N, H, W, C), with C 1, 3 or 4. ``origin`` names them in errors.

    ``values`` is (N, H, W), (N, H, W, C), (N, C, H, W) or N flattened square images.
    """
    array = np.asarray(values)
    if array.dtype.kind not in "buif" or array.size == 0:
        raise DataError(
            f"{origin} holds no pixels (shape {array.shape}, type {array.dtype}). "
            "Pass numbers shaped (images, height, width) or (images, height, width, 3)."
        )
    stack = _channels_last(array, origin)
    if stack.dtype != np.uint8:
        _check_range(stack, origin)
    return stack


def white_level(peaks: ArrayLike) -> int:
    """Return the value that stands for white in a set whose images have these largest values."""
    peaks = np.asarray(peaks, float)
    if peaks.max() < 2:
        return 1
    if np.mean(peaks > 255 * _OVERSHOOT) < _DEEP_SHARE:
        return 255
    return next(white for white in _WHITES[2:] if peaks.max() <= white)


def to_pixels(stack: Raw, white: int | None) -> Pixels:
    """Return a stack as opaque uint8, where the training images had ``white`` for white."""
    scale = np.float32(255 / _white_of(stack, white))
    if stack.dtype == np.uint8 and scale == 1:
        pixels = np.ascontiguousarray(stack)
    else:
        pixels = np.empty(stack.shape, np.uint8)
        for start in range(0, len(stack), _CHUNK):
            chunk = slice(start, start + _CHUNK)
            pixels[chunk] = np.rint(stack[chunk] * scale).clip(0, 255)
    if pixels.shape[-1] == 4:
        return np.stack([np.asarray(opaque(Image.fromarray(image))) for image in pixels])
    return pixels


def compact(values: Raw) -> Raw:
    """Return parsed numbers as bytes, if they all fit."""
    as_bytes = np.nan_to_num(values).clip(0, 255).astype(np.uint8)
    return as_bytes if (as_bytes == values).all() else values


def square_shape(length: int) -> tuple[int, int, int] | None:
    """Return the (side, side, channels) of a flattened square image, if ``length`` fits one."""
    for channels in (1, 3):
        side = math.isqrt(length // channels)
        if side > 1 and side * side * channels == length:
            return side, side, channels
    return None


def opaque(image: Image.Image) -> Image.Image:
    """Lay a transparent image on white, or on black where white would hide its ink."""
    image = image.convert("RGBA")
    alpha = image.getchannel("A")
    shades = image.convert("L").histogram(mask=alpha)
    white_ink = sum(shades[224:]) > sum(shades[:224]) * 20
    paper = Image.new("RGB", image.size, "black" if white_ink else "white")
    paper.paste(image, mask=alpha)
    return paper


def _white_of(stack: Raw, white: int | None) -> int:
    """Return the training images' ``white``, unless ``stack`` is plainly on another scale."""
    peak, is_bytes = float(stack.max()), stack.dtype == np.uint8
    if white is None:  # a model that recorded no scale
        return 1 if peak < 2 and not is_bytes else 255 if peak < 256 else MAX_VALUE
    # One image of whole numbers may just be very dark; fractions, or a whole stack, are not.
    if peak < 2 and (stack.dtype.kind in "bf" or len(stack) > 1):
        return 1
    if peak < 2 * white:
        return min(white, 255) if is_bytes else white
    peaks = stack.max((1, 2, 3))
    if peak >= 2 * (own := white_level(peaks)):
        raise DataError(
            f"Image {peaks.argmax() + 1} holds values up to {peak:g}, where most images end at "
            f"{own}. Mend or remove it."
        )
    return own


def _channels_last(array: Raw, origin: str) -> Raw:
    if array.ndim == 2 and (shape := square_shape(array.shape[1])):
        return array.reshape(-1, *shape)
    if array.ndim == 3:
        return array[..., None]
    if array.ndim == 4 and array.shape[3] in (1, 3, 4):
        return array
    if array.ndim == 4 and array.shape[1] in (1, 3, 4):
        return array.transpose(0, 2, 3, 1)
    raise DataError(
        f"{origin} has shape {array.shape}, which is no stack of images. "
        "Reshape it to (images, height, width) or (images, height, width, 3)."
    )


def _check_range(stack: Raw, origin: str) -> None:
    lows, highs = stack.min((1, 2, 3)).astype(float), stack.max((1, 2, 3)).astype(float)
    lowest = -0.25 if highs.max() < 2 else -0.5  # resampling also leaves values below black
    outside = ~((lows >= lowest) & (highs <= MAX_VALUE))
    if outside.any():
        row = int(outside.argmax())
        raise DataError(
            f"Image {row + 1} of {origin} holds values from {lows[row]:g} to {highs[row]:g}. "
            f"Pixels run from 0 to 1, to 255 or at most to {MAX_VALUE}: undo any standardisation."
        )
