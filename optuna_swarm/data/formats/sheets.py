"""Find the table in a CSV as people save it: any separator, titles above, empty rows."""

import csv
import io
import itertools
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from ..errors import DataError, check_size
from .files import File

type Line = tuple[int, str]
"""A line's number in its file, counted from 1, and its text."""
type Row = tuple[int, list[str]]
"""A line's number, and its cells."""

_SEPARATORS = ",;\t|"
HEAD = 30  # lines that decide the separator and where the table starts
_SAMPLE = 2**24  # characters after which the size of the whole, unpacked, can be foreseen
_LONGEST_LINE = 2**24  # characters: a 1000x1000 colour image


@dataclass(frozen=True)
class Sheet:
    """A table's lines from its first row on. ``head`` repeats the first few."""

    separator: str | None  # None for runs of spaces
    head: list[Line]
    lines: Iterator[Line]

    def cells(self, line: str) -> list[str]:
        """Split a line, dropping quotes and spaces around each cell."""
        return _cells(line, self.separator)

    def rows(self, width: int) -> Iterator[Row]:
        """Yield the cells of every line, cut or padded to ``width``."""
        for number, line in self.lines:
            yield number, (self.cells(line) + [""] * width)[:width]


@contextmanager
def open_text(file: File) -> Iterator[Iterator[Line]]:
    """Yield the filled lines of a UTF-8 file, plain or gzipped."""
    with file.open() as stream, io.TextIOWrapper(stream, encoding="utf-8-sig") as text:
        try:
            yield _filled_lines(text, file)
        except (UnicodeDecodeError, csv.Error) as error:
            raise DataError(f"{file} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error


@contextmanager
def open_sheet(file: File) -> Iterator[Sheet]:
    """Yield the table in a text file."""
    with open_text(file) as lines:
        head = list(itertools.islice(lines, HEAD))
        if not head:
            raise DataError(f"{file} is empty.")
        separator = _separator(head)
        head = _below_titles(head, separator)
        yield Sheet(separator, head, itertools.chain(head, lines))


def _filled_lines(text: io.TextIOWrapper, file: File) -> Iterator[Line]:
    """Number the lines, and skip those whose cells are all empty."""
    stored: Any = getattr(text.buffer, "fileobj", text.buffer)  # beneath gzip, if there is one
    size = 0
    for number, line in enumerate(iter(lambda: text.readline(_LONGEST_LINE), ""), 1):
        if len(line) == _LONGEST_LINE:
            raise DataError(
                f"Line {number} of {file} is past the limit of {_LONGEST_LINE:,} characters. "
                "Give images this large as files."
            )
        size += len(line)
        if size > _SAMPLE:
            check_size(size * file.size // stored.tell(), file)
        if line.strip(_SEPARATORS + ' "\n'):
            yield number, line.rstrip("\n")


def _separator(head: list[Line]) -> str | None:
    """Return the mark that cuts the last lines into the most cells."""
    last = [re.sub(r'"[^"]*"', "", line) for _, line in head[-3:]]
    counts = {mark: float(max(line.count(mark) for line in last)) for mark in _SEPARATORS}
    counts[","] /= 2.5  # it also serves as a decimal point, once for every true separator
    best = max(counts, key=counts.__getitem__)
    if not counts[best] and len(last[-1].split()) > 4:  # np.savetxt's default
        return None
    return best


def _below_titles(head: list[Line], separator: str | None) -> list[Line]:
    filled = [sum(map(bool, _cells(line, separator))) for _, line in head]
    usual = max(filled[-3:])
    return head[next(at for at, count in enumerate(filled) if count > usual / 2) :]


def _cells(line: str, separator: str | None) -> list[str]:
    if separator is None or '"' not in line:
        return [cell.strip() for cell in line.split(separator)]
    return [
        cell.strip()
        for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    ]
