"""Work out what a path or a Python object holds, and hand it to the right reader."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from . import arrays, photos, tables
from .dataset import Dataset
from .errors import DataError
from .files import File, in_folder, in_zip, on_disk, role_of
from .folders import ClassLevel, read_class_folders, read_photos
from .images import Images, row_names
from .labels import as_labels, listed
from .named import NAMED_SETS, fetch
from .part import Part
from .pixels import Pixels, as_pixels
from .preprocessing import Pictures

Source = str | os.PathLike[str] | Images | Dataset | tuple[Any, Any]
"""A path, the name of a public set, ``Images``, or ``(pixels, labels)``."""

_FORMATS = "images in class folders, a zip of them, a pixel CSV, IDX, npy or npz files"


def as_path(source: object) -> Path | None:
    """Return ``source`` as a path if it is one."""
    return Path(source).expanduser() if isinstance(source, str | os.PathLike) else None


def open_source(
    source: Any,
    *,
    classes: bool = True,
    class_level: ClassLevel | None = None,
    skip: Path | None = None,
) -> list[Part]:
    """Return the parts of a source, leaving out the path ``skip``.

    With ``classes=False``, image files are taken as they come, whatever their folders.
    """
    if isinstance(source, Images):
        labels = np.array(source.classes)[source.labels]
        return [Part("the images", source.pixels, source.names, labels, source.groups)]
    if (path := as_path(source)) is None:
        return [_from_python(source, classes)]
    if not path.exists() and str(source).lower() in NAMED_SETS:
        path = fetch(str(source).lower())
    if not path.exists():
        raise DataError(
            f"{source} does not exist. Give a path, or one of the names {', '.join(NAMED_SETS)}."
        )
    return _read_files(_list(path, skip), str(source), classes)


def _from_python(source: Any, labelled: bool) -> Part:
    """Read ``(pixels, labels)``, a stack of images, or a list of arrays, Pillow images or paths."""
    paired = isinstance(source, tuple | list) and len(source) == 2
    paired = paired and (labelled or (isinstance(source, tuple) and np.ndim(source[1]) == 1))
    values = source[0] if paired else source
    pictures: Pictures
    if isinstance(values, list | tuple) and values:
        pictures = [_picture(value, f"picture {at}") for at, value in enumerate(values, 1)]
        names = np.array([str(as_path(value) or at) for at, value in enumerate(values, 1)])
    else:
        pictures = as_pixels(values)
        names = row_names(len(pictures))
    labels = as_labels(source[1], len(pictures)) if paired else None
    return Part("the pixel array", pictures, names, labels)


def _picture(value: Any, origin: str) -> Pixels:
    if isinstance(value, Image.Image):
        return photos.from_pillow(value)
    if path := as_path(value):
        return photos.decode(on_disk(path, (str(value),)))
    return as_pixels(np.asarray(value)[None], origin)[0]


def _list(path: Path, skip: Path | None) -> list[File]:
    if not path.is_dir():
        return in_zip(path) if path.suffix.lower() == ".zip" else _with_labels(path)
    files = in_folder(path, skip)
    zips = [file for file in files if file.name.endswith(".zip")]
    # Zips count when the folder holds little else; beside their unpacked copy they do not.
    if _weight(_content(files)) * 10 >= _weight(zips):
        return files
    # Several zips stand for folders of their names, be they train and test or one for each class.
    members = []
    for file in zips:
        folder = (*file.parts[:-1], Path(file.parts[-1]).stem) if len(zips) > 1 else ()
        members += in_zip(file.path, folder)
    return members


def _with_labels(path: Path) -> list[File]:
    """Return a file, and for an array of images the file of labels that goes with it."""
    name = re.sub("images|imgs", "labels", path.name).replace("idx3", "idx1")
    labels = path.with_name(name)
    paired = labels != path and labels.exists() and arrays.NAME.search(on_disk(path).name)
    return [on_disk(path), on_disk(labels)] if paired else [on_disk(path)]


def _content(files: Sequence[File]) -> list[File]:
    """Return the image files, arrays or tables, whichever weigh most; the rest are strays."""
    sheets = [file for file in files if file.name.endswith(tables.SUFFIXES)]
    images = [file for file in files if file.name.endswith(photos.SUFFIXES)]
    stored = [file for file in files if arrays.NAME.search(file.name)]
    heaviest = max(images, stored, key=_weight)
    if _weight(sheets) > _weight(heaviest):
        heaviest = max(heaviest, list(filter(tables.is_pixel_table, sheets)), key=_weight)
    return heaviest


def _weight(files: Sequence[File]) -> int:
    return sum(file.size + 1 for file in files)


def _read_files(files: list[File], origin: str, classes: bool) -> list[Part]:
    # With nothing better in sight, let the table reader say what is wrong with a table.
    suffixes = tables.SUFFIXES if len(files) == 1 else ".csv"
    content = _content(files) or [file for file in files if file.name.endswith(suffixes)]
    if not content:
        found = f"only {listed(files)}" if files else "no files"
        raise DataError(f"{origin} holds {found}. Give {_FORMATS}.")
    if content[0].name.endswith(photos.SUFFIXES):
        return read_class_folders(content, origin) if classes else [read_photos(content, origin)]
    content = _without_copies(content)
    if arrays.NAME.search(content[0].name):
        return arrays.read_arrays(content)
    return [tables.read_table(file) for file in _one_table_a_role(content, origin)]


def _without_copies(files: Sequence[File]) -> list[File]:
    """Downloads often hold a file twice: gzipped and not, or again in a folder of its name."""
    kept: dict[tuple[str, ...], File] = {}
    for file in sorted(files, key=lambda file: (len(file.parts), len(file.parts[-1]))):
        *folders, name = (re.sub(r"\W", "", part.lower()) for part in (*file.parts[:-1], file.name))
        kept.setdefault(
            (*(folder for folder in folders if not name.startswith(folder)), name), file
        )
    return list(kept.values())


def _one_table_a_role(files: list[File], origin: str) -> list[File]:
    roles = [role_of(*file.parts) for file in files]
    if "train" in roles:
        files, roles = [file for file in files if role_of(*file.parts)], [r for r in roles if r]
    if len(set(roles)) < len(roles):
        raise DataError(
            f"{origin} holds several tables ({listed(files)}). Give one of them, or keep one "
            "with 'train' and one with 'test' in its name."
        )
    return files
