"""A table of floats that grows by rows and by named columns."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..space import Array


class Table:
    """``cells`` is (layers, rows, columns), NaN until written, with spare rows at the end.

    Columns stay sorted by name, so the layout does not depend on the order of writing.
    """

    def __init__(self, layers: int, names: Iterable[Any] = ()) -> None:
        self.names = sorted(names)
        self.column = {name: i for i, name in enumerate(self.names)}
        self.cells: Array = np.full((layers, 0, len(self.names)), np.nan)

    def clear_row(self, row: int) -> None:
        """Blank a row, adding it if need be."""
        if row >= self.cells.shape[1]:
            more = row + 64 + row // 2 - self.cells.shape[1]
            self.cells = np.pad(self.cells, ((0, 0), (0, more), (0, 0)), constant_values=np.nan)
        self.cells[:, row] = np.nan

    def columns(self, names: Iterable[Any]) -> list[int]:
        """Return the columns of some names, adding those that are new."""
        names = list(names)
        for name in names:
            if name not in self.column:
                at = bisect_left(self.names, name)
                self.names = [*self.names[:at], name, *self.names[at:]]
                self.column = {name: i for i, name in enumerate(self.names)}
                self.cells = np.insert(self.cells, at, np.nan, axis=2)
        return [self.column[name] for name in names]
