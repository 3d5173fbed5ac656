"""The one JSON record that a sampler stores with each trial, and how it is read back.

    format           2
    number           The trial that it was written for. Retries and copies carry another trial's.
    population_size  The number of members at that time.
    names            The parameters, in the order of the lists below.
    plan             The value proposed for each, whether or not the objective asked for it.
    relative         The names whose plan is a position within their range, if any.
    rule, memory     For each parameter, the member's velocity or angles under that rule.
    notes            What later proposals carry on from, by kind: named lists of numbers.

Format 1 has no ``population_size``, ``relative`` or ``notes``. A record only steers later
proposals, so one that is foreign, newer or damaged is read as absent.
"""

from collections.abc import Container
from dataclasses import dataclass
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial

from ..space import Array, Space
from ..swarm import Notes, Proposal, Strategy
from ..swarm.rules import Rule
from .encoding import RELATIVE

KEY = "optuna_swarm"
FORMAT = 2


@dataclass(frozen=True)
class Record:
    """A record that has been checked."""

    names: list[str]
    plan: Array
    relative: set[str]
    rule: str
    sizes: list[int]
    memory: Array
    notes: Notes

    def plans(self, wanted: Container[str]) -> tuple[dict[str, float], dict[str, float]]:
        """Return the planned values of the ``wanted`` names, and then their planned positions."""
        plans: tuple[dict[str, float], dict[str, float]] = {}, {}
        for name, value in zip(self.names, self.plan.tolist(), strict=True):
            if name in wanted:
                plans[name in self.relative][name] = value
        return plans

    def memory_for(self, rule: Rule, names: list[str], widths: Array) -> Array:
        """Return the memory laid out for today's parameters; new ones start afresh."""
        if self.rule == rule.name and self.names == names and self.sizes == widths.tolist():
            return self.memory
        memory = np.full(widths.sum(), rule.initial_memory)
        if self.rule == rule.name:
            stored = dict(zip(self.names, _split(self.memory, self.sizes), strict=True))
            for name, field in zip(names, _split(memory, widths.tolist()), strict=True):
                if name in stored and len(stored[name]) == len(field):
                    field[:] = stored[name]
        return memory


def header(number: int, strategy: Strategy) -> dict[str, Any]:
    """Return the record of a trial that was drawn before any parameter was known."""
    return {"format": FORMAT, "number": number, "population_size": strategy.size}


def dump(
    number: int,
    strategy: Strategy,
    distributions: dict[str, BaseDistribution],
    space: Space,
    proposal: Proposal,
) -> dict[str, Any]:
    """Return the record of a proposal, as plain JSON values."""
    record = header(number, strategy)
    record["names"] = list(distributions)
    record["plan"] = space.to_values(proposal.position.clip(0, 1)).tolist()
    if relative := [name for name, d in distributions.items() if d is RELATIVE]:
        record["relative"] = relative
    if len(proposal.memory):
        record["rule"], widths = strategy.rule.name, strategy.rule.widths(space)
        record["memory"] = _split(proposal.memory.round(6).tolist(), widths.tolist())
    if proposal.notes:
        record["notes"] = {
            kind: {name: values.tolist() for name, values in note.items()}
            for kind, note in proposal.notes.items()
        }
    return record


def load(trial: FrozenTrial) -> Record | None:
    """Return the trial's own record, if it has a sound one."""
    try:
        stored = trial.system_attrs[KEY]
        if stored["format"] not in (1, FORMAT) or stored["number"] != trial.number:
            return None
        names = [str(name) for name in stored["names"]]
        fields = stored.get("memory", [[]] * len(names))
        plan, memory = _numbers(stored["plan"]), _numbers([x for field in fields for x in field])
        notes = {
            kind: {name: _numbers(values) for name, values in note.items()}
            for kind, note in stored.get("notes", {}).items()
        }
        relative, sizes = set(stored.get("relative", ())), [len(field) for field in fields]
    except AttributeError, KeyError, OverflowError, TypeError, ValueError:
        return None
    if not len(names) == len(plan) == len(fields):
        return None
    return Record(names, plan, relative, stored.get("rule", ""), sizes, memory, notes)


def population_size(trial: FrozenTrial) -> int | None:
    """Return the size of the swarm that drew a trial, if one did."""
    stored = trial.system_attrs.get(KEY)
    if not isinstance(stored, dict) or stored.get("number") != trial.number:
        return None
    size = stored.get("population_size")
    if stored.get("format") == 1:  # It left the size to the user attrs.
        member, generation = map(trial.user_attrs.get, ("member", "generation"))
        if isinstance(member, int) and isinstance(generation, int) and generation > 0:
            size = (trial.number - member) // generation
    return size if isinstance(size, int) and size > 0 else None


def labels(trial: FrozenTrial, size: int) -> dict[str, int]:
    """Return the user attrs ``member`` and ``generation``, unless the user has set their own."""

    def of(number: int) -> dict[str, int]:
        return {"member": number % size, "generation": number // size}

    taken = {key: trial.user_attrs[key] for key in of(0) if key in trial.user_attrs}
    if taken and (retried := trial.system_attrs.get("retry_history")):  # It inherits their labels.
        taken = {key: value for key, value in taken.items() if value != of(retried[-1])[key]}
    return {key: value for key, value in of(trial.number).items() if key not in taken}


def _numbers(values: Any) -> Array:
    numbers = np.array(values, float)
    if numbers.ndim != 1 or not np.isfinite(numbers).all():
        raise ValueError("expected a list of finite numbers")
    return numbers


def _split(flat: Any, sizes: list[int]) -> list[Any]:
    fields, start = [], 0
    for size in sizes:
        fields.append(flat[start : start + size])
        start += size
    return fields
