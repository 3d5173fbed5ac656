"""A study's trials as arrays. This is only a cache: rebuilt from storage, it is the same."""

from __future__ import annotations

from contextlib import suppress

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial

from ..space import Array, Observations, Space
from ..surrogate import KernelFit
from . import encoding, optuna_private, outcomes, record
from .table import Table

VALUE, LOW, HIGH, PLAN = range(4)
RECENT = 10  # A range that changes is searched as the hull of its last so many uses.


class StudyCache:
    """Reads each finished trial once, and the unfinished ones at every `update`."""

    def __init__(self, study: Study) -> None:
        self.trials: list[FrozenTrial] = []
        self._study = optuna_private.identity(study)
        self._params = Table(4)
        self._outcomes = outcomes.Outcomes(study.directions)
        self._unfinished: list[int] = []
        self._witness: FrozenTrial | None = None
        self._latest: dict[str, tuple[int, BaseDistribution]] = {}
        self._reranged: set[str] = set()
        self._twinned: set[str] = set()
        self._fit: tuple[int, record.Record] | None = None
        self._space: tuple[dict[str, BaseDistribution], Space] = {}, encoding.to_space([])

    @property
    def names(self) -> list[str]:
        """Every parameter seen, sorted."""
        return self._params.names

    def continues(self, study: Study, trials: list[FrozenTrial]) -> bool:
        """Say whether ``trials`` extend those read, which a deleted study's successor does not."""
        if self._study != optuna_private.identity(study) or len(trials) < len(self.trials):
            return False
        witness = self._witness
        return witness is not None and witness in trials[witness.number : witness.number + 1]

    def update(self, trials: list[FrozenTrial]) -> None:
        """Catch up with all the study's trials."""
        changed = [*self._unfinished, *range(len(self.trials), len(trials))]
        self.trials, self._unfinished = trials, []
        for number in changed:
            trial = trials[number]
            self._write_params(trial)
            self._outcomes.write(trial)
            if trial.state.is_finished():
                self._witness = trial
            else:
                self._unfinished.append(number)
        for number in changed:  # Afterwards, so that every name that a plan may hold is known.
            self._write_plan(trials[number])

    def distributions(self) -> dict[str, BaseDistribution]:
        """Return what to search, in the order of `names`."""
        distributions = {name: self._latest[name][1] for name in self.names}
        for name in self._reranged:
            low, high = self._used(name)[[LOW, HIGH], -RECENT:]
            distributions[name] = encoding.widen(distributions[name], low.min(), high.max())
        return distributions

    def latest_value(self, name: str) -> float:
        """Return the internal value that a parameter took last."""
        return float(self._used(name)[VALUE, -1])

    def enqueued(self, trial: FrozenTrial) -> dict[str, float]:
        """Return the internal values that were fixed for a trial, where the names are known."""
        values = {}
        for name, value in trial.system_attrs.get("fixed_params", {}).items():
            with suppress(KeyError, ValueError):  # Optuna reports a bad value to that trial.
                values[name] = self._latest[name][1].to_internal_repr(value)
        return values

    def fit(self) -> KernelFit | None:
        """Return the latest kernel parameters, if they were fitted to today's parameters."""
        return self._fit[1].fit if self._fit and self._fit[1].names == self.names else None

    def observations(
        self, distributions: dict[str, BaseDistribution], without: int
    ) -> Observations:
        """Return what all trials but one say about a space."""
        if distributions != self._space[0]:
            self._space = distributions, encoding.to_space(distributions.values())
        space, count = self._space[1], len(self.trials)
        cells = self._params.cells[:, :count]
        asked, planned = space.to_unit(cells[VALUE]), space.to_unit(cells[PLAN])
        asked[without] = planned[without] = np.nan
        floored, capped = np.zeros((2, *asked.shape), bool)
        for name in self._reranged:
            column = self._params.column[name]
            value, low, high, _ = cells[:, :, column]
            # A range that keeps changing follows another parameter. One that was merely widened
            # says nothing about the values beyond its old ends.
            follows = np.diff(self._used(name)[[LOW, HIGH]]).any(axis=0).sum() > 2
            floor = np.nanmin(low) if follows else np.fmin.accumulate(low)
            cap = np.nanmax(high) if follows else np.fmax.accumulate(high)
            floored[:, column] = (value == low) & (low > floor)
            capped[:, column] = (value == high) & (high < cap)
        states = self._outcomes.states(count)
        return Observations(
            space,
            np.arange(count),
            asked,
            planned,
            floored,
            capped,
            self._outcomes.losses(count),
            self._outcomes.curves(count),
            self._outcomes.costs(count),
            self._outcomes.constraints(count),
            complete=states == outcomes.COMPLETE,
            failed=states == outcomes.FAILED,
            running=states == outcomes.RUNNING,
        )

    def _used(self, name: str) -> Array:
        cells = self._params.cells[:, : len(self.trials), self._params.column[name]]
        return cells[:, ~np.isnan(cells[VALUE])]

    def _write_params(self, trial: FrozenTrial) -> None:
        self._params.clear_row(trial.number)
        rows = []
        # In memory, another thread may be adding to these dicts.
        distributions = {n: d for n, d in list(trial.distributions.items()) if n in trial.params}
        for name, distribution in distributions.items():
            value = distribution.to_internal_repr(trial.params[name])
            rows.append((value, *encoding.bounds(distribution)))
            number, latest = self._latest.get(name, (-1, distribution))
            if number < 0 and encoding.has_twins(distribution):
                self._twinned.add(name)
            if latest != distribution:
                self._reranged.add(name)
                latest = distribution if trial.number > number else latest
            self._latest[name] = max(number, trial.number), latest
        if rows:
            columns = self._params.columns(distributions)
            self._params.cells[:PLAN, trial.number, columns] = np.array(rows, float).T

    def _write_plan(self, trial: FrozenTrial) -> None:
        plan = {}
        if stored := record.load(trial):
            plan = dict(zip(stored.names, stored.plan.tolist(), strict=True))
            for name in self._twinned & plan.keys() & trial.params.keys():
                # Optuna stores the first of two equal choices, such as 1 and 1.0, for either.
                if encoding.is_twin(trial.distributions[name], plan[name], trial.params[name]):
                    cell = VALUE, trial.number, self._params.column[name]
                    self._params.cells[cell] = round(plan[name])
            if stored.fit and (not self._fit or trial.number >= self._fit[0]):
                self._fit = trial.number, stored
        if not trial.state.is_finished():
            plan |= self.enqueued(trial)
        plan = {name: value for name, value in plan.items() if name in self._latest}
        self._params.cells[PLAN, trial.number, self._params.columns(plan)] = list(plan.values())
