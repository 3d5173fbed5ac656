"""Read images that Python already holds: arrays, Pillow images, lists of paths and ``Images``."""

import os
from typing import Any

import numpy as np
from PIL import Image

from ..images import Images, row_names
from ..labels import as_labels
from ..pixels import Raw, RawImages, as_stack
from .files import File, as_path, as_text, on_disk
from .image_files import ImageFiles, decode, from_pillow
from .part import Part


def read_memory(source: Any, labelled: bool) -> Part:
    """Read ``Images``, ``(pixels, labels)``, or pixels alone: a stack or a list of images."""
    if isinstance(source, Images):
        text = np.array(source.classes)[source.labels]
        return Part("the set of images", source.pixels, source.names, text, source.groups)
    paired = isinstance(source, tuple | list) and len(source) == 2
    paired = paired and (labelled or (isinstance(source, tuple) and np.ndim(source[1]) == 1))
    values = source[0] if paired else source
    raw: RawImages
    if isinstance(values, list | tuple) and values:
        files = [_file(value) for value in values]
        names = np.array([str(file or at) for at, file in enumerate(files, 1)])
        if all(files):
            raw = ImageFiles([file for file in files if file])
        else:
            raw = [_image(value, f"image {at}") for at, value in enumerate(values, 1)]
    else:
        raw = as_stack(values)
        names = row_names(len(raw))
    return Part("the pixel array", raw, names, as_labels(source[1], len(raw)) if paired else None)


def _file(value: object) -> File | None:
    path = as_path(value)
    return on_disk(path, (as_text(os.fspath(path)),)) if path else None


def _image(value: Any, origin: str) -> Raw:
    if isinstance(value, Image.Image):
        return from_pillow(value.copy())
    file = _file(value)
    return decode(file) if file else as_stack(np.asarray(value)[None], origin)[0]
