"""The one JSON record that a sampler stores with each trial, and how it is read back.

    format    1
    number    The trial that it was written for. Retries and copies carry another trial's.
    names     The parameters, in the order of the lists below.
    plan      The internal value proposed for each, whether or not the objective asked for it.
    rule      Whose memory this is.
    memory    For each parameter, the member's velocity or angles.
    fitted    Only when the surrogate was refitted: on how many trials, and each model's settings.

A record only steers later proposals. One that is foreign, newer or damaged is read as absent.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from optuna.trial import FrozenTrial

from ..space import Array, Space
from ..surrogate import KernelFit, gp
from ..swarm import Proposal
from ..swarm.rules import Rule

KEY = "optuna_swarm"
FORMAT = 1


@dataclass(frozen=True)
class Record:
    """A record that has been checked."""

    names: list[str]
    plan: Array
    rule: str
    sizes: list[int]
    memory: Array
    fit: KernelFit | None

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


def dump(
    number: int, names: list[str], space: Space, rule: Rule, proposal: Proposal
) -> dict[str, Any]:
    """Return the record of a proposal, as plain JSON values."""
    record = {
        "format": FORMAT,
        "number": number,
        "names": list(names),
        "plan": space.to_values(proposal.position).tolist(),
    }
    if len(proposal.memory):
        record["rule"] = rule.name
        record["memory"] = _split(proposal.memory.round(6).tolist(), rule.widths(space).tolist())
    if proposal.fit:
        settings = {model: s.tolist() for model, s in proposal.fit.theta.items()}
        record["fitted"] = {"trials": proposal.fit.trials, "settings": settings}
    return record


def load(trial: FrozenTrial) -> Record | None:
    """Return the trial's own record, if it has a sound one."""
    try:
        stored = trial.system_attrs[KEY]
        if stored["format"] != FORMAT or stored["number"] != trial.number:
            return None
        names = [str(name) for name in stored["names"]]
        fields = stored.get("memory", [[]] * len(names))
        if len(fields) != len(names):
            return None
        sizes = [len(field) for field in fields]
        memory = _numbers([number for field in fields for number in field], sum(sizes))
        plan = _numbers(stored["plan"], len(names))
        return Record(names, plan, stored.get("rule", ""), sizes, memory, _fitted(stored))
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError):
        return None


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


def _fitted(stored: dict[str, Any]) -> KernelFit | None:
    if "fitted" not in stored:
        return None
    size = len(stored["names"]) + 1
    settings = stored["fitted"]["settings"].items()
    return KernelFit(
        int(stored["fitted"]["trials"]),
        {model: _numbers(values, size).clip(*gp.LIMITS) for model, values in settings},
    )


def _numbers(values: Any, size: int) -> Array:
    numbers = np.array(values, float)
    if numbers.shape != (size,) or not np.isfinite(numbers).all():
        raise ValueError(f"expected {size} finite numbers")
    return numbers


def _split(flat: Any, sizes: list[int]) -> list[Any]:
    fields, start = [], 0
    for size in sizes:
        fields.append(flat[start : start + size])
        start += size
    return fields
