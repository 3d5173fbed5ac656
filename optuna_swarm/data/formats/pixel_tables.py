"""Read a CSV with one flattened square image a row, and its label first or last."""

import itertools
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import DataError
from ..images import row_names
from ..labels import Text
from ..pixels import MAX_VALUE, as_stack, compact, square_shape
from .columns import LABEL_WORDS, NAME_WORDS
from .files import File
from .packed_tables import packed_column, read_packed_table
from .part import Part
from .roles import role_of, words
from .sheets import Line, Sheet, open_sheet

SUFFIXES = (".csv", ".tsv", ".txt")

_CHUNK_CELLS = 2**20  # parsed at a time
_CLEAR_LEAD = 0.2  # by which one end must be less like its neighbours to count as the label


@dataclass(frozen=True)
class _Layout:
    """Which columns hold what. Where no header tells the label, ``labels`` holds both ends."""

    width: int
    pixels: list[int]
    labels: list[int]
    names: list[int]
    highest: int  # past this, a value is a slip of the keyboard


def is_pixel_table(file: File) -> bool:
    """Tell a table of pixels from a list of labels or a README that lies beside it."""
    try:
        with open_sheet(file) as sheet:
            rows = [list(filter(_is_number, sheet.cells(line))) for _, line in sheet.head]
            # A one-hot row is wide too, but holds only its mark and perhaps a number or two.
            shaded = sum(sum(map(bool, map(_value, row))) > 3 for row in rows) > len(rows) / 10
            return (shaded and max(map(len, rows)) >= 16) or packed_column(sheet) is not None
    except DataError:
        # A damaged set must be reported, not passed over; a stray note in Latin-1 is small.
        return file.size > 2**16 or bool(role_of(file.parts[-1]))


def read_pixel_table(file: File) -> list[Part]:
    """Return the images of a CSV, with their labels if it has a column for them."""
    with open_sheet(file) as sheet:
        packed = packed_column(sheet)
    if packed is not None:
        return read_packed_table(file, packed)
    layout, values, text = _read_columns(file)
    labels = text[:, 0] if layout.labels else None
    if len(layout.labels) == 2:
        values, labels = _choose_label(values, text[:, 0], text[:, 1], layout.highest, file)
    if values.dtype == np.uint8 and values.max() == 1:
        values = values.view(bool)  # black and white as 0 and 1
    names = text[:, -1] if layout.names else row_names(len(values))
    return [Part(str(file), as_stack(values, str(file)), names, labels, role=role_of(*file.parts))]


def _read_columns(file: File) -> tuple[_Layout, NDArray[Any], Text]:
    """Return a table's layout, its pixel values and its label and name columns."""
    with open_sheet(file) as sheet:
        header = _header(sheet)
        layout = _layout(sheet, header, file)
        # Files joined end to end repeat their header.
        rows = (row for row in sheet.lines if not header or row[1] != sheet.head[0][1])
        values, text = [], []
        while chunk := list(itertools.islice(rows, max(1, _CHUNK_CELLS // layout.width))):
            _check_widths(chunk, sheet, layout, file)
            values.append(_numbers(chunk, sheet, layout, file))
            text.append(_columns([line for _, line in chunk], sheet, layout.labels + layout.names))
    return layout, np.concatenate(values), np.char.strip(np.concatenate(text).astype(str))


def _value(cell: str) -> float:
    return float(cell.replace(",", "."))


def _is_number(cell: str) -> bool:
    try:
        _value(cell)
    except ValueError:
        return False
    return True


def _header(sheet: Sheet) -> list[str] | None:
    """Return the first row if it names the columns, in words or as 0, 1, 2, ... as pandas does."""
    cells = sheet.cells(sheet.head[0][1])
    filled = [cell for cell in cells if cell]
    inner = filled[1:-1]
    counts = any(inner == [str(start + at) for at in range(len(inner))] for start in range(3))
    if counts and (len(inner) > 8 or LABEL_WORDS & set(words(" ".join(filled)))):
        return cells
    return cells if sum(map(_is_number, inner)) < len(inner) / 2 else None


def _layout(sheet: Sheet, header: list[str] | None, file: File) -> _Layout:
    rows = [sheet.cells(line) for _, line in sheet.head[bool(header) :]]
    if not rows:
        raise DataError(f"{file} has a header and no images.")
    widths = [len(row) for row in rows]
    width = len(header) if header else max(widths, key=widths.count)
    columns = sorted({at for row in rows for at, cell in enumerate(row[:width]) if cell})
    pixels, labels, names = _by_header(header, columns) if header else (columns, [], [])
    inner = [[row[at] for at in pixels[1:-1] if at < len(row)] for row in rows]
    deep = [any(_is_number(cell) and _value(cell) > 255 for cell in row) for row in inner]
    highest = MAX_VALUE if sum(deep) > len(deep) / 2 else 255
    if square_shape(len(pixels)):
        return _Layout(width, pixels, labels, names, highest)
    if not labels and square_shape(len(pixels) - 1):
        return _Layout(width, pixels[1:-1], [pixels[0], pixels[-1]], names, highest)
    raise DataError(
        f"{file} has {len(pixels)} filled columns of pixels, which make no square image "
        "(28x28 takes 784). Remove other columns, or give other shapes as an npz."
    )


def _by_header(header: list[str], columns: list[int]) -> tuple[list[int], list[int], list[int]]:
    """Return the pixel columns in the order of their numbers, the label column and the name's."""
    said = {at: set(words(header[at])) for at in columns}
    numbers = {at: re.findall(r"\d+", header[at]) for at in columns}
    labels = [at for at in columns if said[at] & LABEL_WORDS and not numbers[at]][:1]
    pixels = [at for at in columns if numbers[at] and said[at] != {"unnamed"}]
    if len(pixels) < len(columns) / 2:
        return [at for at in columns if at not in labels], labels, []
    if all(len(numbers[at]) == 1 for at in pixels):
        pixels.sort(key=lambda at: int(numbers[at][0]))
    others = sorted(set(columns) - {*pixels, *labels})
    names = [at for at in others if said[at] & NAME_WORDS or not header[at]]
    others = [at for at in others if at not in names]
    # In any language, the label is the one column left over.
    if not labels and len(others) == 1 and square_shape(len(pixels)):
        labels = others
    return pixels, labels, names[-1:]


def _check_widths(chunk: list[Line], sheet: Sheet, layout: _Layout, file: File) -> None:
    needed = 1 + max(layout.pixels + layout.labels + layout.names)
    for number, line in chunk:
        if sheet.separator and line.count(sheet.separator) == layout.width - 1:
            continue
        cells = sheet.cells(line)
        # Spreadsheets and scripts differ in the empty cells they leave at the end of a row.
        if len(cells) != layout.width and (len(cells) < needed or any(cells[needed:])):
            raise DataError(
                f"Line {number} of {file} has {len(cells)} values where the others have "
                f"{layout.width}. Mend or remove that row."
            )


def _columns(
    lines: list[str], sheet: Sheet, columns: list[int], dtype: type = object
) -> NDArray[Any]:
    if not columns:
        return np.empty((len(lines), 0), dtype)
    return np.loadtxt(
        lines,
        dtype,
        comments=None,
        delimiter=sheet.separator,
        quotechar='"',
        usecols=columns,
        ndmin=2,
    )


def _numbers(chunk: list[Line], sheet: Sheet, layout: _Layout, file: File) -> NDArray[Any]:
    """Parse pixel columns, as bytes wherever they fit."""
    lines = [line if sheet.separator == "," else line.replace(",", ".") for _, line in chunk]
    dtype = np.float32 if any("." in line for line in lines) else np.int32  # twice as fast
    try:
        values = _columns(lines, sheet, layout.pixels, dtype)
        if values.min() > -0.25 and values.max() <= layout.highest:
            return compact(values)
    except ValueError:
        pass
    # Cell by cell, to say which one is at fault.
    rows = []
    for number, line in chunk:
        cells = sheet.cells(line)
        places = {at: f"Line {number}, column {at + 1} of {file}" for at in layout.pixels}
        rows.append([_pixel(cells[at], layout.highest, place) for at, place in places.items()])
    return compact(np.array(rows, np.float32))


def _pixel(cell: str, highest: int, place: str) -> float:
    if _is_number(cell) and -0.25 < _value(cell) <= highest:
        return _value(cell)
    raise DataError(
        f"{place} holds {cell!r}, not a pixel from 0 to {highest}. Mend or remove that row."
    )


def _choose_label(
    inner: NDArray[Any], first: Text, last: Text, highest: int, file: File
) -> tuple[NDArray[Any], Text]:
    """Return (pixels, labels): the label is the end that looks less like the pixels beside it."""
    lead = _ks_distance(first, inner[:, :3]) - _ks_distance(last, inner[:, -3:])
    if abs(lead) < _CLEAR_LEAD:
        raise DataError(
            f"Cannot tell whether the first or the last column of {file} is the label. "
            "Add a header row that calls it 'label'."
        )
    labels, end = (first, last) if lead > 0 else (last, first)
    pixels = [
        _pixel(cell, highest, f"Image {at} of {file}") for at, cell in enumerate(end.tolist(), 1)
    ]
    column = compact(np.array(pixels, np.float32))
    return np.column_stack([inner, column] if lead > 0 else [column, inner]), labels


def _ks_distance(end: Text, neighbours: NDArray[Any]) -> float:
    """Return the Kolmogorov-Smirnov distance of a column from its neighbours; 2 for text."""
    numbers = [_value(cell) for cell in end.tolist() if _is_number(cell)]
    if len(numbers) < 0.9 * len(end):
        return 2.0
    one, other = np.sort(np.array(numbers, np.float32)), np.sort(neighbours, axis=None)
    points = np.union1d(one, other)
    below = [np.searchsorted(sample, points, "right") / len(sample) for sample in (one, other)]
    return float(np.abs(below[0] - below[1]).max())
