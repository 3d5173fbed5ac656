"""Read the classes, and the train and test parts, from the way image files are filed."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from .errors import DataError
from .files import File, Role, role_of
from .labels import listed, spell
from .part import Part
from .photos import Photos

_logger = logging.getLogger(__name__)

ClassLevel = Literal["outer", "inner", "both"]
"""Which of two levels of folders is the class."""

_BULK = 0.9  # a folder with this share of the images is the data set; the rest are samples


def read_photos(files: Sequence[File], origin: str) -> Part:
    """Return image files without labels."""
    return Part(origin, Photos(files), np.array([str(file) for file in files]))


def read_class_folders(files: Sequence[File], origin: str) -> list[Part]:
    """Return one labelled part, or one for each of the Train, Validation and Test folders."""
    files, depth = _unwrap(files, 0)
    folders = _by_folder(files, depth)
    roles = {name: role_of(name) for name in folders}
    # Images right inside a folder called "train" make it a class, as among vehicles.
    if not any(roles[name] and _branches(folders[name], depth) for name in folders):
        return [_classes(files, depth, origin, None)]
    parts = [
        _classes(*_unwrap(folders[name], depth + 1), f"{origin}/{name}", role)
        for name, role in roles.items()
        if role
    ]
    unplaced = [name for name, role in roles.items() if role is None]
    others = [file for name in unplaced for file in folders[name]]
    # Whoever moves some images into a test folder may leave the rest where they were.
    if "train" not in roles.values() and len(others) >= len(files) / 2:
        return [_classes(*_unwrap(others, depth), origin, "train"), *parts]
    if unplaced:
        _logger.warning("Leaving out %s, beside the train and test folders.", listed(unplaced))
    return parts


def _by_folder(files: Sequence[File], depth: int) -> dict[str, list[File]]:
    """Sort files by their folder at ``depth``, dropping those that lie above it."""
    folders = defaultdict(list)
    for file in files:
        if len(file.parts) > depth + 1:
            folders[file.parts[depth]].append(file)
    return folders


def _branches(files: Sequence[File], depth: int) -> bool:
    """Tell whether the folder at ``depth`` is a set of subfolders rather than of images."""
    files, depth = _unwrap(files, depth + 1)
    folders = _by_folder(files, depth)
    return len(folders) > 1 and sum(map(len, folders.values())) > len(files) / 2


def _unwrap(files: Sequence[File], depth: int) -> tuple[Sequence[File], int]:
    """Step into wrapper folders. Return the files inside and the depth of what follows."""
    folders = _by_folder(files, depth)
    for name, inside in folders.items():
        alone = len(folders) == 1 and bool(_by_folder(inside, depth + 1))
        bulk = len(inside) >= _BULK * len(files) and not role_of(name) and _branches(inside, depth)
        if alone or bulk:
            _warn_of_strays(files, inside)
            return _unwrap(inside, depth + 1)
    return files, depth


def _classes(files: Sequence[File], depth: int, origin: str, role: Role | None) -> Part:
    folders = _by_folder(files, depth)
    filed = [file for inside in folders.values() for file in inside]
    doubled = len(folders) == 1 and role and role_of(*folders)  # test/test/1.png has no class
    if doubled or len(filed) <= len(files) / 2:
        return replace(read_photos(files, origin), role=role)
    if len(folders) > 1 and all(_branches(inside, depth) for inside in folders.values()):
        raise DataError(
            f"{origin} has two levels of folders, as in {filed[0]}, and either could be the "
            "class. Keep one folder for each class, and give signers or writers as groups."
        )
    _warn_of_strays(files, filed)
    labels = np.repeat([spell(name) for name in folders], [len(f) for f in folders.values()])
    return replace(read_photos(filed, origin), labels=labels, role=role)


def _warn_of_strays(files: Sequence[File], kept: Sequence[File]) -> None:
    if len(kept) < len(files):
        inside = {file.parts for file in kept}
        strays = [file for file in files if file.parts not in inside]
        _logger.warning("Leaving out %s, outside the class folders.", listed(strays))
