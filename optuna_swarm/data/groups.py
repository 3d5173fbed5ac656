"""Say which signer or writer each training image comes from."""

import os
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .errors import DataError
from .files import on_disk
from .labels import Text, as_labels, listed, spell
from .sheets import open_sheet

Groups = str | os.PathLike[str] | Mapping[Any, Any] | ArrayLike


def read_groups(groups: Groups, names: Text) -> Text:
    """Return the group of each named image.

    ``groups`` is one value an image, a mapping from image to group, or a CSV of either.
    """
    if isinstance(groups, Mapping):
        return _look_up(list(groups.items()), names, "the groups")
    if not isinstance(groups, str | os.PathLike):
        return as_labels(groups, len(names), "the groups")
    with open_sheet(on_disk(Path(groups), (str(groups),))) as sheet:
        rows = [[cell for cell in sheet.cells(line) if cell] for _, line in sheet.lines]
    widths = {len(row) for row in rows}
    if widths == {1}:
        return _in_order([row[0] for row in rows], names, str(groups))
    if max(widths) > 2:
        raise DataError(f"{groups} has {max(widths)} columns. Keep two: image, then group.")
    return _look_up([(row[0], row[1]) for row in rows if len(row) == 2], names, str(groups))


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
        whole[steps].add(spell(group))
        for start in range(len(steps)):
            endings[steps[start:]].add(spell(group))
    found = []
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
    path = spell(image).replace("\\", "/")
    return PurePosixPath(path).parts
