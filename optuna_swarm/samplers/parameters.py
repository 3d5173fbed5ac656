"""Which parameters a study has, and the point of each trial."""

import heapq
from contextlib import suppress
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial

from ..space import Array, Space
from . import encoding
from .encoding import RELATIVE
from .record import Record
from .table import Table

VALUE, LOW, HIGH, STEP, PLAN, RELATIVE_PLAN = range(6)
BRIEF = 5  # A range that twice lasts for fewer uses than this depends on another parameter.
# So that an objective that keeps inventing names costs no more as it goes, a name is left out of
# the search if it has few uses, none of them recent, and many such names have come since.
FEW_USES, RECENT, RARE_NAMES = 3, 10, 32


class Parameters:
    """What each trial asked for, within which range, and what was planned for it."""

    def __init__(self) -> None:
        self._table = Table(6)
        self._latest: dict[str, tuple[int, BaseDistribution]] = {}
        self._rare: dict[str, set[int]] = {}  # The trials that used each rare name.
        self._common: set[str] = set()
        self._reranged: set[str] = set()
        self._lossy: set[str] = set()

    @property
    def names(self) -> list[str]:
        """The names that are searched, sorted."""
        return self._table.names

    def knows(self, name: str) -> bool:
        """Say whether a name is searched."""
        return name in self._table.column

    def meet(self, trials: list[FrozenTrial], count: int) -> bool:
        """Note the names that ``trials`` use. Say whether one that had been left out is back."""
        left_out = self._rare.keys() - self._table.column.keys()
        for trial in trials:
            for name, distribution in _distributions(trial).items():
                self._meet(name, distribution, trial.number)
        last = {name: (max(numbers), name) for name, numbers in self._rare.items()}
        kept = {name for _, name in heapq.nlargest(RARE_NAMES, last.values())}
        kept |= {name for number, name in last.values() if number >= count - RECENT}
        self._table.set_columns(self._common | kept)
        return not left_out.isdisjoint(self.names)

    def write(self, trial: FrozenTrial, record: Record | None) -> None:
        """Take in a trial whose names have been met."""
        table, row = self._table, trial.number
        table.clear_row(row)
        plan, relative_plan = record.plans(table.column) if record else ({}, {})
        used = {n: d for n, d in _distributions(trial).items() if n in table.column}
        values = {name: encoding.to_value(d, trial.params[name]) for name, d in used.items()}
        for name in self._lossy & plan.keys() & used.keys():
            if encoding.is_stored_as(used[name], round(plan[name]), trial.params[name]):
                values[name] = round(plan[name])
        cells = [(values[name], *encoding.grid(d)) for name, d in used.items()]
        table.write(slice(PLAN), row, used, np.array(cells, float).T)
        if not trial.state.is_finished():
            plan |= self.enqueued(trial)
        table.write(PLAN, row, plan, list(plan.values()))
        table.write(RELATIVE_PLAN, row, relative_plan, list(relative_plan.values()))

    def distributions(self) -> dict[str, BaseDistribution]:
        """Return what to search, in the order of `names`: each latest range, or `RELATIVE`."""
        distributions = {name: self._latest[name][1] for name in self.names}
        for name in self._reranged.intersection(distributions):
            changes = np.flatnonzero(np.diff(self._used(name)[LOW:PLAN]).any(axis=0))
            if (np.diff(changes, prepend=-1) < BRIEF).sum() >= 2:
                distributions[name] = RELATIVE
        return distributions

    def hulls(self) -> dict[str, BaseDistribution]:
        """Return, for each number whose range has changed, one that spans all of them."""
        hulls: dict[str, BaseDistribution] = {}
        for name in self._reranged.intersection(self.names):
            latest, (low, high) = self._latest[name][1], self._used(name)[LOW:STEP]
            if not encoding.origin(latest):
                kind: Any = type(latest)
                hulls[name] = kind(low.min(), high.max(), log=getattr(latest, "log", False))
        return hulls

    def latest_value(self, name: str) -> float:
        """Return the value that a parameter took last."""
        return float(self._used(name)[VALUE, -1])

    def uses(self, name: str, count: int) -> Array:
        """Say which of the first ``count`` trials asked for a parameter."""
        return ~np.isnan(self._table.cells[VALUE, :count, self._table.column[name]])

    def enqueued(self, trial: FrozenTrial) -> dict[str, float]:
        """Return the values that were fixed for a trial, where the names are searched."""
        values = {}
        for name, param in trial.system_attrs.get("fixed_params", {}).items():
            with suppress(TypeError, ValueError):  # Optuna reports a bad value to that trial.
                if name in self._table.column:
                    values[name] = encoding.to_value(self._latest[name][1], param)
        return values

    def points(self, rows: Array, space: Space, relative: Array) -> tuple[Array, Array, Array]:
        """Return some trials' asked and planned points, and the margins of the asked ones."""
        cells = self._table.cells
        asked, planned = (space.to_unit(cells[layer].take(rows, 0)) for layer in (VALUE, PLAN))
        margins = np.zeros_like(asked)
        for column in np.flatnonzero(relative):
            value, low, high, step, _, planned[:, column] = cells[:, rows, column]
            log = getattr(self._latest[self.names[column]][1], "log", False) & (low < high)
            own = Space(low, high, step, log, np.zeros_like(log))  # One dimension a trial.
            below, above = own.to_unit(value - step / 2), own.to_unit(value + step / 2)
            asked[:, column], margins[:, column] = (below + above) / 2, (above - below) / 2
        return asked, planned, margins

    def _meet(self, name: str, distribution: BaseDistribution, number: int) -> None:
        last, latest = self._latest.get(name, (-1, distribution))
        if last < 0 and encoding.is_lossy(distribution):
            self._lossy.add(name)
        if latest != distribution:
            self._reranged.add(name)
        if number > last:
            self._latest[name] = number, distribution
        if name not in self._common:
            self._rare.setdefault(name, set()).add(number)
            if len(self._rare[name]) >= FEW_USES:
                del self._rare[name]
                self._common.add(name)

    def _used(self, name: str) -> Array:
        cells = self._table.cells[:, :, self._table.column[name]]
        return cells[:, ~np.isnan(cells[VALUE])]


def _distributions(trial: FrozenTrial) -> dict[str, BaseDistribution]:
    # In memory, another thread may be adding to these dicts.
    return {n: d for n, d in list(trial.distributions.items()) if n in trial.params}
