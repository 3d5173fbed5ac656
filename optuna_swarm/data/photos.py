"""Decode image files."""

import struct
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from .errors import MAX_PIXELS, DataError
from .files import File
from .pixels import Pixels, as_pixels, opaque

SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".pgm", ".ppm", ".pbm", ".pnm", ".bmp"),
    *(".gif", ".tif", ".tiff", ".webp", ".avif"),
    *(".heic", ".heif"),  # Pillow cannot decode these, but passing over them would lose photos
)

# Naming the decoders keeps a mislabelled file from reaching Pillow's Ghostscript bridge.
_FORMATS = ("PNG", "JPEG", "PPM", "BMP", "GIF", "TIFF", "WEBP", "AVIF")
_DAMAGE = (ValueError, SyntaxError, TypeError, LookupError, struct.error)  # as Pillow reports it
_DRAFT = (512, 512)  # a JPEG decodes faster at 1/2, 1/4 or 1/8 scale, if that still covers this


class Photos(Sequence[Pixels]):
    """Image files that are decoded one at a time, so that only their prepared pixels pile up."""

    def __init__(self, files: Sequence[File]) -> None:
        self._files = files

    def __len__(self) -> int:
        return len(self._files)

    def __getitem__(self, index: int) -> Pixels:  # type: ignore[override]
        return decode(self._files[index])


def decode(file: File) -> Pixels:
    """Return an image file's first frame as uint8 (H, W, C), upright and opaque."""
    with file.open() as stream:
        try:
            image = Image.open(stream, formats=_FORMATS)
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            image.draft(None, _DRAFT)
            return _upright_pixels(image)
        except Image.DecompressionBombError:
            raise DataError(
                f"{file} has more than {MAX_PIXELS:,} pixels, the limit for one image. Shrink it."
            ) from None
        except UnidentifiedImageError:
            raise DataError(
                f"{file} is damaged, or is none of {', '.join(_FORMATS)}. Convert or remove it."
            ) from None
        except _DAMAGE as error:
            raise DataError(f"Cannot read {file}: {error}. Replace or remove it.") from error


def from_pillow(image: Image.Image) -> Pixels:
    """Return a Pillow image as uint8 (H, W, C), upright and opaque."""
    return _upright_pixels(image.copy())


def _upright_pixels(image: Image.Image) -> Pixels:
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode == "F":
        return as_pixels(np.asarray(image)[None], "its frames")[0]
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow's own conversion would clip
        return np.rint(np.asarray(image).clip(0, 65535) / 257).astype(np.uint8)[..., None]
    if image.has_transparency_data:
        image = opaque(image)
    elif image.mode not in ("L", "RGB"):
        image = image.convert("L" if image.mode == "1" else "RGB")
    return np.atleast_3d(np.asarray(image))
