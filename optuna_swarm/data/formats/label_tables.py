"""Read tables that give the label of each image file: CSV, TSV, text or JSON Lines."""

import itertools
import json
import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ..errors import DataError
from ..labels import label_text, listed
from . import image_files
from .columns import LABEL_WORDS, NAME_WORDS, LabelColumns
from .files import File
from .roles import Role, role_of, words
from .sheets import HEAD, Row, open_sheet, open_text

_logger = logging.getLogger(__name__)

SUFFIXES = (".csv", ".tsv", ".txt", ".jsonl")

TITLES = LABEL_WORDS | {"classes", "metadata", "annotations"}  # of a file of labels
_NOT_LABELS = {"submission", "predictions", "answers", "confidence", "groups", "readme"}


class Annotation(NamedTuple):
    """What a table says of one image."""

    label: str
    role: Role | None


class ImageIndex:
    """Finds image files by any ending of their paths, in any letter case, suffix or not."""

    def __init__(self, files: Sequence[File]) -> None:
        self._files = files

    @cached_property
    def _by_stem(self) -> dict[str, list[File]]:
        by_stem = defaultdict(list)
        for file in self._files:
            by_stem[_stem(file.parts[-1])].append(file)
        return by_stem

    def find(self, cell: str, table: File, role: Role | None = None) -> list[File]:
        """Return the files that fit a cell of ``table`` best: one, unless it is ambiguous."""
        steps = [step for step in re.split(r"[/\\]", label_text(cell)) if step not in ("", ".")]
        files = self._by_stem.get(_stem(steps[-1]), []) if steps else []
        home, role = table.parts[:-1], role or role_of(*table.parts)
        # Parts often number their images alike, so a missing image has a namesake in another.
        if part := role_of(*home, *steps[-2:-1]) or (role if role == "train" else None):
            files = [file for file in files if role_of(*file.parts[:-1]) in (part, None)]
        if len(files) < 2:
            return files

        def fit(file: File) -> tuple[int, ...]:
            folders = zip(reversed(steps[:-1]), reversed(file.parts[:-1]), strict=False)
            shared = itertools.takewhile(lambda pair: pair[0].lower() == pair[1].lower(), folders)
            return (
                len(list(shared)),
                file.parts[: len(home)] == home,
                role_of(*file.parts[:-1]) == role,
                not role and role_of(*file.parts[:-1]) == "train",
                steps[-1] in (file.parts[-1], file.parts[-1].rpartition(".")[0]),
            )

        fits = [fit(file) for file in files]
        best = max(fits)
        return [file for file, its in zip(files, fits, strict=True) if its == best]


@dataclass(frozen=True)
class LabelTable:
    """A table in which the column ``images`` names image files."""

    file: File
    rows: list[Row]
    images: int
    columns: LabelColumns
    index: ImageIndex

    @property
    def certain(self) -> bool:
        """Whether the table says that it holds labels, rather than writers or notes."""
        titled = TITLES & set(words(self.file.name)) or role_of(self.file.name)
        return bool(self.columns.certain or (titled and self.columns.labels))

    @cached_property
    def matches(self) -> list[list[File]]:
        """The files that each row may mean."""
        find, role = self.index.find, self.columns.role
        return [find(row[self.images], self.file, role(row)) for _, row in self.rows]

    @cached_property
    def annotations(self) -> list[tuple[File, Annotation]]:
        """Each image that is there and has a label."""
        if not self.columns.labels:
            return []
        found, missing, role = [], [], role_of(self.file.name)
        for (line, row), files in zip(self.rows, self.matches, strict=True):
            place = f"Line {line} of {self.file}"
            if len(files) > 1:
                raise DataError(f"{place} could mean any of {listed(files)}. Add its folder.")
            if not files:
                missing.append(row[self.images] or f"line {line}")
            elif label := self.columns.label(row, place):
                found.append((files[0], Annotation(label, self.columns.role(row) or role)))
        if missing:
            _logger.warning("%s names images that are not there: %s.", self.file, listed(missing))
        return found


def is_other_table(file: File) -> bool:
    """Tell whether a file's name says that it holds predictions or notes, and no labels."""
    return bool(_NOT_LABELS & set(words(file.name)))


def read_label_table(file: File, index: ImageIndex) -> LabelTable | None:
    """Return the table in ``file``, or None if it names none of the images."""
    rows = _json_rows(file) if file.name.endswith(".jsonl") else _sheet_rows(file)
    head = list(itertools.islice(rows, HEAD))
    cells = [row for _, row in head]
    named = names_files(cells) or any(index.find(row[0], file) for row in cells)
    if len(cells[0]) > 16 and not named:
        return None  # a table of pixels, which is not worth holding in memory
    table = [*head, *rows]
    images = _image_column(table, file, index)
    if images is None:
        if names_files(cells):
            example = next(cell for row in cells for cell in row if names_files([[cell]]))
            raise DataError(
                f"{file} names image files, such as {example}, but none of them is here. "
                "Give the folder that holds both the table and the images."
            )
        return None
    first = next(at for at, (_, row) in enumerate(table) if index.find(row[images], file))
    header, start = [""] * len(table[0][1]), 0
    for at, (_, row) in enumerate(table[: min(first, HEAD)]):
        if not re.search(r"[\d./]", row[images]) and not _is_header(header):
            header, start = row, at + 1
    hints = _NOT_LABELS & set(words(" ".join([file.name, *header])))
    if is_other_table(file) or (hints and len(header) < 6 and not TITLES & set(words(file.name))):
        raise DataError(
            f"{file} is not taken for labels, because of the word {min(hints)!r} in its name or "
            "header. If it does hold the true labels, rename it labels.csv."
        )
    table = [(line, row) for line, row in table[start:] if row != header]
    # Rows of totals or units name no image, and say nothing about the columns.
    found = [row for _, row in table if index.find(row[images], file)]
    columns = LabelColumns.find(header, found, images)
    return LabelTable(file, table, images, columns, index)


def names_files(rows: Sequence[Sequence[str]]) -> bool:
    """Tell whether any cell ends as the name of an image file does."""
    return any(cell.lower().endswith(image_files.SUFFIXES) for row in rows for cell in row)


def _is_header(row: Sequence[str]) -> bool:
    return any(
        set(words(cell)) <= LABEL_WORDS | NAME_WORDS | {"name"} for cell in row if words(cell)
    )


def _image_column(table: list[Row], file: File, index: ImageIndex) -> int | None:
    """Return the column that names images. Row numbers and labels can look like bare names."""
    scores = {}
    for at, column in enumerate(zip(*(row for _, row in table), strict=True)):
        found = [cell for cell in set(column) if index.find(cell, file)]
        if found:
            heading = set(words(column[0]))
            named = bool(heading & NAME_WORDS - {"index", "unnamed"}) and not heading & LABEL_WORDS
            scores[at] = (names_files([found]), named, bool(column[0]), len(found))
    return max(scores, key=scores.__getitem__, default=None)


def _stem(name: str) -> str:
    """Drop the suffix, the letter case, and the leading zeros that a spreadsheet would drop."""
    name = name.lower()
    stem = name.rpartition(".")[0] if name.endswith(image_files.SUFFIXES) else name
    return stem.lstrip("0") or "0" if stem.isdigit() else stem


def _sheet_rows(file: File) -> Iterator[Row]:
    with open_sheet(file) as sheet:
        width = max(len(sheet.cells(line)) for _, line in sheet.head)
        if width > 1 or not file.name.endswith(".txt"):
            yield from sheet.rows(width)
        else:  # "path label", as Caffe lists them
            yield from ((at, [*line.rsplit(None, 1), ""][:2]) for at, line in sheet.lines)


def _json_rows(file: File) -> Iterator[Row]:
    with open_text(file) as lines:
        records = [(number, _record(line, f"Line {number} of {file}")) for number, line in lines]
    keys = list(dict.fromkeys(key for _, record in records for key in record))
    yield 0, keys or [""]
    for number, record in records:
        yield number, [label_text(record.get(key)) for key in keys]


def _record(line: str, place: str) -> dict:
    try:
        return dict(json.loads(line))
    except (ValueError, TypeError) as error:
        raise DataError(f"{place} is no JSON object. Mend or remove it.") from error
