"""Find the label and the train or test part among the columns of a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

from ..errors import DataError
from ..labels import label_text, listed
from .roles import CONTAINERS, Role, is_role, role_of, words

LABEL_WORDS = {"label", "labels", "class", "target", "category"}
LABEL_WORDS |= {"character", "letter", "digit", "emotion"}
NAME_WORDS = {"id", "index", "file", "filename", "path", "image", "unnamed"}

_SPLIT_WORDS = {"split", "set", "subset", "usage", "partition", "part", "phase", "dataset"}
_FLAGS = {"0": False, "": False, "false": False, "1": True, "true": True}


@dataclass(frozen=True)
class LabelColumns:
    """Where a table keeps its labels.

    Attributes:
        header: The names of all the columns; empty names where the table has no header.
        labels: The label column, several one-hot columns, or none.
        split: The column that says train or test, if there is one.
        certain: The header or the one-hot form marks the labels, and no guess was needed.
    """

    header: Sequence[str]
    labels: list[int]
    split: int | None
    certain: bool

    @classmethod
    def find(cls, header: Sequence[str], rows: Sequence[Sequence[str]], images: int) -> Self:
        """Look among the filled columns other than ``images``, the one that gives the image."""
        cells = {at: set(map(label_text, {row[at] for row in rows})) for at in range(len(header))}
        said = {at: set(words(header[at])) for at in cells}
        others = [at for at in cells if at != images and cells[at] != {""}]
        split = next((at for at in others if _is_split(said[at], cells[at])), None)
        others = [at for at in others if at != split]
        flags = [at for at in others if header[at] and _mostly_flags([row[at] for row in rows])]
        named = [at for at in others if said[at] & LABEL_WORDS]
        if _is_one_hot(flags, rows) and set(named) <= set(flags):
            return cls(header, flags, split, certain=True)
        if named:  # "label" before "class_id", and names before their numbers
            best = min(named, key=lambda at: (len(said[at]), _is_numeric(cells[at])))
            return cls(header, [best], split, certain=True)
        if any(header):
            others = [at for at in others if header[at] and not said[at] & NAME_WORDS]
        elif len(others) > 1:  # the numbers beside a text label are usually its box
            others = [at for at in others if not _is_numeric(cells[at])]
        return cls(header, others if len(others) == 1 else [], split, certain=False)

    def label(self, row: Sequence[str], place: str) -> str:
        """Return a row's label, or an empty string. ``place`` names the row in errors."""
        if len(self.labels) == 1:
            return label_text(row[self.labels[0]])
        flags = {at: _flag(row[at]) for at in self.labels}
        if odd := [row[at] for at, flag in flags.items() if flag is None]:
            raise DataError(f"{place} holds {odd[0]!r} where a class is marked by 0 or 1.")
        marked = [self.header[at] for at, flag in flags.items() if flag]
        if len(marked) > 1:
            raise DataError(f"{place} marks the classes {listed(marked)}. Keep one for an image.")
        return label_text(marked[0]) if marked and marked[0].lower() not in CONTAINERS else ""

    def role(self, row: Sequence[str]) -> Role | None:
        """Return the part that a row belongs to, if the table says."""
        if self.split is None:
            return None
        # FER2013 calls its validation part PublicTest.
        return "validation" if row[self.split] == "PublicTest" else role_of(row[self.split])


def _is_split(said: set[str], cells: set[str]) -> bool:
    roles = [is_role(cell) for cell in cells if cell]
    return any(roles) if said & _SPLIT_WORDS else all(roles) and not said & LABEL_WORDS


@lru_cache(maxsize=64)
def _flag(cell: str) -> bool | None:
    return _FLAGS.get(label_text(cell).lower())


def _mostly_flags(cells: list[str]) -> bool:
    return sum(_flag(cell) is not None for cell in cells) > 0.7 * len(cells)


def _is_one_hot(columns: list[int], rows: Sequence[Sequence[str]]) -> bool:
    marks = [sum(bool(_flag(row[at])) for at in columns) for row in rows]
    return len(columns) > 1 and marks.count(1) > len(rows) / 2


def _is_numeric(cells: set[str]) -> bool:
    return all(cell.lstrip("-").replace(".", "", 1).isdigit() for cell in cells if cell)
