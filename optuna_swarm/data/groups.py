"""Say which signer or writer each training image comes from."""

import itertools
import os
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .errors import DataError
from .formats.files import on_disk
from .formats.sheets import open_sheet
from .labels import Text, as_labels, label_text, listed

type Groups = str | os.PathLike[str] | Mapping[Any, Any] | ArrayLike

_GROUP_HEADERS = {"group", "signer", "writer", "person", "subject"}


def read_groups(groups: Groups, names: Text) -> Text:
    """Return the group of each named image.

    ``groups`` is one value an image, a mapping from image to group, or a CSV of either.
    """
    if isinstance(groups, Mapping):
        return _look_up(list(groups.items()), names, "the groups")
    if isinstance(groups, str | os.PathLike):
        return _from_file(groups, names)
    return as_labels(groups, len(names), "the groups")


def _from_file(groups: str | os.PathLike[str], names: Text) -> Text:
    with open_sheet(on_disk(Path(groups).expanduser(), (str(groups),))) as sheet:
        rows = [sheet.cells(line) for _, line in sheet.lines]
    columns = [column for column in itertools.zip_longest(*rows, fillvalue="") if any(column)]
    if len(columns) == 1:
        return _in_order(list(columns[0]), names, str(groups))
    if columns[0][0].lower() in _GROUP_HEADERS:
        columns = [columns[1], columns[0]]
    elif len(columns) > 2:
        headed = [column for column in columns[1:] if column[0].lower() in _GROUP_HEADERS]
        if len(headed) != 1:
            raise DataError(f"{groups} has {len(columns)} columns. Keep two: image, then group.")
        columns = [columns[0], headed[0]]
    pairs = [(image, group) for image, group in zip(*columns, strict=True) if group]
    return _look_up(pairs, names, str(groups))


def _in_order(lines: list[str], names: Text, origin: str) -> Text:
    if not np.char.isdigit(names).all():
        raise DataError(f"{origin} does not name the images. Write lines like '{names[0]},anna'.")
    has_header = len(lines) == len(names) + 1 and lines[0] not in lines[1:]
    return as_labels(lines[has_header:], len(names), origin)


def _look_up(pairs: list[tuple[Any, Any]], names: Text, origin: str) -> Text:
    """Match by the longest common ending of paths, so ``a/1.png`` finds ``Train/a/1.png``."""
    whole, endings = defaultdict(set), defaultdict(set)
    for image, group in pairs:
        steps = _steps(image)
        whole[steps].add(label_text(group))
        for start in range(len(steps)):
            endings[steps[start:]].add(label_text(group))
    found: list[str] = []
    for name in names.tolist():
        steps = _steps(name)
        shorter = (whole[steps[at:]] for at in range(len(steps)) if steps[at:] in whole)
        group = whole.get(steps) or endings.get(steps) or next(shorter, set())
        if len(group) != 1:
            problem = f"the groups {listed(sorted(group))}" if group else "no group"
            raise DataError(
                f"Image {name} has {problem} in {origin}. Give every training image one group, "
                "by its path or by its row number counted from 1."
            )
        found.extend(group)
    return as_labels(found, len(names), origin)


def _steps(image: object) -> tuple[str, ...]:
    path = label_text(image).replace("\\", "/")
    return PurePosixPath(path).parts
