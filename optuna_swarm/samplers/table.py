"""A table of floats that grows by rows and by named columns."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from ..space import Array


class Table:
    """``cells`` is (layers, rows, columns), NaN until written, with spare rows at the end.

    Columns stay sorted by name, so the layout does not depend on the order of writing.
    """

    def __init__(self, layers: int, names: Iterable[Any] = ()) -> None:
        self.names: list[Any] = []
        self.column: dict[Any, int] = {}
        self.cells: Array = np.empty((layers, 0, 0))
        self.set_columns(names)

    def clear_row(self, row: int) -> None:
        """Blank a row, adding it if need be."""
        if row >= self.cells.shape[1]:
            more = row + 64 + row // 2 - self.cells.shape[1]
            self.cells = np.pad(self.cells, ((0, 0), (0, more), (0, 0)), constant_values=np.nan)
        self.cells[:, row] = np.nan

    def set_columns(self, names: Iterable[Any]) -> None:
        """Keep these columns and no others. New ones are blank."""
        names = sorted(names)
        if names != self.names:
            padded = np.pad(self.cells, ((0, 0), (0, 0), (0, 1)), constant_values=np.nan)
            self.cells = padded.take([self.column.get(name, -1) for name in names], axis=2)
            self.names, self.column = names, {name: i for i, name in enumerate(names)}

    def write(self, layer: int | slice, row: int, names: Collection[Any], values: Any) -> None:
        """Fill some columns of a row, adding those that are new."""
        if any(name not in self.column for name in names):
            self.set_columns({*self.names, *names})
        if names:
            self.cells[layer, row, [self.column[name] for name in names]] = values
