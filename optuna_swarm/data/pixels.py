"""Bring arrays of any usual layout and range to uint8 pixels shaped (N, H, W, C)."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from .errors import DataError

Pixels = NDArray[np.uint8]

_CHUNK = 1024  # images converted at a time, so that no float copy of a whole set is made


def as_pixels(values: ArrayLike, origin: str = "the pixel array") -> Pixels:
    """Return a stack of images as uint8 (N, H, W, C), with C 1 or 3.

    ``values`` is (N, H, W), (N, H, W, C), (N, C, H, W) or N flattened square images. It holds
    0-255, 0-1, or 0-65535 as uint16. ``origin`` names it in errors.
    """
    array = np.asarray(values)
    if array.dtype.kind not in "buif" or array.size == 0:
        raise DataError(
            f"{origin} holds no pixels (shape {array.shape}, type {array.dtype}). "
            "Pass numbers shaped (images, height, width) or (images, height, width, 3)."
        )
    pixels = _to_bytes(_channels_last(array, origin), origin)
    if pixels.shape[-1] == 4:
        return np.stack([np.asarray(opaque(Image.fromarray(image))) for image in pixels])
    return pixels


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


def _channels_last(array: NDArray[Any], origin: str) -> NDArray[Any]:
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


def _to_bytes(array: NDArray[Any], origin: str) -> Pixels:
    if array.dtype == np.uint8:
        return np.ascontiguousarray(array)
    scale = np.float32(255 / _white(array, origin))
    pixels = np.empty(array.shape, np.uint8)
    for start in range(0, len(array), _CHUNK):
        chunk = slice(start, start + _CHUNK)
        pixels[chunk] = np.rint(array[chunk] * scale).clip(0, 255)
    return pixels


def _white(array: NDArray[Any], origin: str) -> int:
    """Return the value that stands for white: 1, 255 or 65535."""
    axes = (1, 2, 3)
    lows, highs = array.min(axes), array.max(axes)
    if array.dtype.kind == "u" and array.itemsize == 2 and highs.max() > 255:
        return 65535
    # Resampling leaves values a little outside 0-1, and they are still meant as fractions.
    white, slack = (1, 0.25) if highs.max() < 2 else (255, 0.5)
    outside = ~((lows >= -slack) & (highs <= white + slack))
    if outside.any():
        row = int(outside.argmax())
        raise DataError(
            f"Image {row + 1} of {origin} holds values from {lows[row]:g} to {highs[row]:g}. "
            "Pixels run from 0 to 255 or from 0 to 1: undo any standardisation."
        )
    return white
