"""Read a table that packs each image's pixels into one cell, as FER2013 does."""

import re
from collections import defaultdict

import numpy as np

from ..errors import DataError
from ..pixels import Raw, as_stack, compact, square_shape
from .columns import LabelColumns
from .files import File
from .part import Part
from .roles import Role, role_of
from .sheets import Sheet, open_sheet

_PACKED = re.compile(r"\[?\s*(?:[\d.]+[\s,]+){15}")  # the start of an image of 4x4 or more


def packed_column(sheet: Sheet) -> int | None:
    """Return the column whose cells each hold a whole image, if there is one."""
    rows = (sheet.cells(line) for _, line in sheet.head)
    return next((at for row in rows for at, cell in enumerate(row) if _PACKED.match(cell)), None)


def read_packed_table(file: File, column: int) -> list[Part]:
    """Return a part for each of the train, validation and test sets that the table holds."""
    images: list[Raw] = []
    lines, rows = [], []
    with open_sheet(file) as sheet:
        header = sheet.cells(sheet.head[0][1])
        if len(header) > column and _PACKED.match(header[column]):
            header = [""] * len(header)
        for line, row in sheet.rows(len(header)):
            if row != header:
                images.append(_unpack(row[column], images, f"Line {line} of {file}"))
                lines.append(line)
                rows.append([*row[:column], "", *row[column + 1 :]])
    columns, stack = LabelColumns.find(header, rows, column), as_stack(images, str(file))
    by_role: dict[Role | None, list[int]] = defaultdict(list)
    for at, row in enumerate(rows):
        by_role[columns.role(row) or role_of(*file.parts)].append(at)
    parts = []
    for role, members in by_role.items():
        labels = [columns.label(rows[at], f"Line {lines[at]} of {file}") for at in members]
        names, text = (np.array(members) + 1).astype(str), np.array(labels) if any(labels) else None
        parts.append(Part(str(file), stack[members], names, text, role=role))
    return parts


def _unpack(cell: str, earlier: list[Raw], place: str) -> Raw:
    try:
        values = np.array(cell.strip("[]").replace(",", " ").split(), np.float32)
    except ValueError as error:
        raise DataError(f"{place} has a pixel that is no number ({error}).") from error
    if not square_shape(len(values)) or (earlier and len(values) != len(earlier[0])):
        wanted = f"the others have {len(earlier[0])}" if earlier else "a square image is needed"
        raise DataError(f"{place} has {len(values)} pixels where {wanted}. Mend or remove it.")
    return compact(values)
