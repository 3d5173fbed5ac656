"""Decode image files."""

import struct
from collections.abc import Iterable, Sequence
from typing import IO

import numpy as np
from PIL import Image, ImageFile, ImageOps, UnidentifiedImageError

from ..errors import MAX_PIXELS, DataError
from ..pixels import Raw, as_stack, opaque
from .files import File
from .part import Part
from .roles import Role

SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".pgm", ".ppm", ".pbm", ".pnm", ".bmp"),
    *(".gif", ".tif", ".tiff", ".webp", ".avif"),
    *(".heic", ".heif"),  # Pillow cannot decode these, but passing over them would lose photos
)

# Naming the decoders keeps a mislabelled file from reaching Pillow's Ghostscript bridge.
_FORMATS = ("PNG", "JPEG", "PPM", "BMP", "GIF", "TIFF", "WEBP", "AVIF")
_DAMAGE = (ValueError, SyntaxError, TypeError, LookupError, struct.error)  # as Pillow reports it
_DRAFT = (512, 512)  # a JPEG decodes faster at 1/2, 1/4 or 1/8 scale, if that still covers this
_OTHER_BYTE = {"16B": "16L", "16L": "16B", "16N": "16B" if np.little_endian else "16L"}


class UnreadableImage(DataError):
    """One image file cannot be decoded. Others may be as bad: see `unreadable`."""


class ImageFiles(Sequence[Raw]):
    """Image files that are decoded one at a time, so that only their prepared pixels pile up."""

    def __init__(self, files: Sequence[File]) -> None:
        self.files = files

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> Raw:  # type: ignore[override]
        try:
            return decode(self.files[index])
        except DataError as error:
            raise UnreadableImage(error) from error


def file_part(
    files: Sequence[File], origin: str, labels: list[str] | None = None, role: Role | None = None
) -> Part:
    """Return image files as a part, each known by its path."""
    names = np.array([str(file) for file in files])
    return Part(origin, ImageFiles(files), names, np.array(labels) if labels else None, role=role)


def unreadable(parts: Iterable[Part]) -> list[str]:
    """Say what is wrong with each image file of ``parts`` that cannot be decoded."""
    faults = []
    for part in parts:
        for file in part.raw.files if isinstance(part.raw, ImageFiles) else ():
            try:
                decode(file)
            except DataError as error:
                faults.append(str(error))
    return faults


def decode(file: File) -> Raw:
    """Return an image file's first frame as (H, W, C), upright."""
    with file.open() as stream:
        try:
            return _decode(stream)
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


def from_pillow(image: Image.Image) -> Raw:
    """Return a Pillow image as (H, W, C), upright and opaque. The image is turned in place."""
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode[0] in "FI":  # floats or 16-bit grey, which Pillow's own conversion would clip
        return as_stack(np.asarray(image)[None], "its frames")[0]
    if image.has_transparency_data:
        image = opaque(image)
    elif image.mode not in ("L", "RGB"):
        image = image.convert("L" if image.mode == "1" else "RGB")
    return np.atleast_3d(np.asarray(image))


def _decode(stream: IO[bytes]) -> Raw:
    image = Image.open(stream, formats=_FORMATS)
    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    image.draft(None, _DRAFT)
    if image.mode != "RGB" or not (tiles := _low_byte_tiles(image)):
        return from_pillow(image)
    high = from_pillow(image)
    image = Image.open(stream, formats=_FORMATS)
    image.tile = tiles
    return high.astype(np.uint16) << 8 | from_pillow(image)


def _low_byte_tiles(image: ImageFile.ImageFile) -> list:
    """Pillow keeps only the high bytes of 16-bit colour. The other byte order gives the low."""
    tiles = []
    for tile in image.tile:
        raw_mode, *rest = tile.args if isinstance(tile.args, tuple) else (tile.args,)
        bands, _, depth = str(raw_mode).partition(";")
        if depth in _OTHER_BYTE:
            swapped = f"{bands};{_OTHER_BYTE[depth]}"
            tiles.append(tile._replace(args=(swapped, *rest) if rest else swapped))
    return tiles
