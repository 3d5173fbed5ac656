"""Optuna's sampler protocol, on top of a strategy."""

from __future__ import annotations

import threading
import zlib
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial

from ..space import Array
from ..swarm import Guided, Plain, Published, Request, Strategy
from ..swarm.rules import Rule
from . import encoding, optuna_private, record
from .blas import one_thread
from .cache import StudyCache

ATTEMPTS = 4  # At a point of one's own, when other workers keep taking it first.


class SwarmSampler(BaseSampler):
    """What all swarm samplers share. A subclass names its rules.

    The study is the only memory: a proposal depends on the seed, the trial's number and the stored
    trials. So a sampler can resume or join any study, and any number of workers form one swarm.

    Args:
        seed: Makes a single worker's run repeatable. Workers may share one.
        population_size: The number of members, 3 or more. Trial n moves member n mod this.
        surrogate: Let a Gaussian process pick among a member's moves, which saves most of the
            trials. False runs the swarm alone.
        n_trials: How many trials the study will have in all, if known. It only paces schedules.
    """

    rule: ClassVar[Rule]
    paper_rule: ClassVar[Rule]
    paper_budget: ClassVar[tuple[int, int]]  # Members and generations.

    _cache: StudyCache | None
    _offer: _Offer | None  # The last space offered, while the cache is still as it was then.

    def __init__(
        self,
        *,
        seed: int | None = None,
        population_size: int = 6,
        surrogate: bool = True,
        n_trials: int | None = None,
    ) -> None:
        if not isinstance(surrogate, bool | np.bool_):
            raise TypeError(f"surrogate={surrogate!r} is not a bool. Pass True or False.")
        entropy = np.random.SeedSequence().entropy if seed is None else seed
        self._seed = _whole("seed", entropy, least=0)
        self._strategy: Strategy = (Guided if surrogate else Plain)(
            self.rule,
            size=_whole("population_size", population_size, least=3),
            n_trials=None if n_trials is None else _whole("n_trials", n_trials, least=1),
        )
        self._forget()

    @classmethod
    def from_paper(
        cls,
        *,
        seed: int | None = None,
        population_size: int | None = None,
        n_trials: int | None = None,
    ) -> Self:
        """Return the method as published: its constants, whole generations, and no surrogate.

        ``population_size`` defaults to the paper's. Schedules run over ``n_trials``, or else the
        paper's number of generations, and then hold. As in the paper, points may repeat.
        """
        members, generations = cls.paper_budget
        size = members if population_size is None else population_size
        sampler = cls(seed=seed, population_size=size, surrogate=False, n_trials=n_trials)
        n_trials = n_trials or size * generations
        sampler._strategy = Published(cls.paper_rule, size, n_trials)
        return sampler

    def before_trial(self, study: Study, trial: FrozenTrial) -> None:
        # Enqueued and retried trials may never reach the sampling methods.
        if trial.params or "fixed_params" in trial.system_attrs:
            optuna_private.write_attrs(study, trial, {}, self._labels(trial))

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        with self._lock:
            self._offer = _Offer(self._read(study).distributions())
            return self._offer

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        with self._lock:
            cache = self._cache
            if cache is None or search_space is not self._offer:
                cache = self._read(study)
            known, withheld = cache.distributions(), {}
            if isinstance(search_space, _Offer):
                withheld = {n: cache.latest_value(n) for n in search_space.names - {*search_space}}
            params = self._propose(study, trial, cache, known | search_space, withheld)
        return {
            name: params[name] if name in params else self._first_value(trial, name, distribution)
            for name, distribution in search_space.items()
        }

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        """Place a parameter that is new to the study, or whose range excludes the proposal."""
        with self._lock:
            cache = self._read(study)
            if param_name not in cache.names:
                return self._first_value(trial, param_name, param_distribution)
            stored = record.load(cache.trials[trial.number])
            plan = dict(zip(stored.names, stored.plan.tolist(), strict=True)) if stored else {}
            plan.pop(param_name, None)
            distributions = cache.distributions() | {param_name: param_distribution}
            return self._propose(study, trial, cache, distributions, plan)[param_name]

    def reseed_rng(self) -> None:
        """Do nothing: each trial has a random stream of its own already."""

    def _read(self, study: Study) -> StudyCache:
        trials = optuna_private.all_trials(study)
        if self._cache is None or not self._cache.continues(study, trials):
            self._cache = StudyCache(study)
        cache, self._cache, self._offer = self._cache, None, None
        cache.update(trials)  # If this is interrupted, the half-updated cache is gone.
        self._cache = cache
        return cache

    def _propose(
        self,
        study: Study,
        trial: FrozenTrial,
        cache: StudyCache,
        distributions: dict[str, BaseDistribution],
        held: dict[str, float],
    ) -> dict[str, Any]:
        """Move the trial's member, keeping the ``held`` internal values, and store the record."""
        self._offer = None
        names, number, rule = cache.names, trial.number, self._strategy.rule
        if not names:
            optuna_private.write_attrs(study, trial, {}, self._labels(trial))
            return {}
        distributions = {name: distributions[name] for name in names}
        seen = cache.observations(distributions, without=number)
        space = seen.space
        held = held | cache.enqueued(cache.trials[number])
        held |= {n: trial.distributions[n].to_internal_repr(v) for n, v in trial.params.items()}
        pinned = space.to_unit(np.array([held.get(name, np.nan) for name in names], float))
        pinned = pinned.clip(-1, 2)  # An enqueued value can be anything, infinity included.
        memory = self._memory(cache, number, rule.widths(space))
        fit, rng = cache.fit(), np.random.default_rng([self._seed, number])
        earlier = record.load(cache.trials[number])
        for _ in range(ATTEMPTS):
            with one_thread():
                proposal = self._strategy.propose(Request(number, seen, pinned, memory, fit, rng))
            if earlier and earlier.names == names:  # Replacing a record must not lose its fit.
                proposal = replace(proposal, fit=proposal.fit or earlier.fit)
            stored = record.dump(number, names, space, rule, proposal)
            optuna_private.write_attrs(study, trial, {record.KEY: stored}, self._labels(trial))
            # Storages cannot compare and set, so check that no other worker took the same point.
            if not (proposal.unvisited and space.discrete and seen.running.sum() > 1):
                break
            cache = self._read(study)
            if cache.names != names:
                break
            seen = cache.observations(distributions, without=number)
            if list(seen.visited.unvisited(proposal.position[None])):
                break
        values = space.round(space.to_values(proposal.position)).tolist()
        return {
            name: encoding.to_param(distributions[name], value)
            for name, value in zip(names, values, strict=True)
        }

    def _memory(self, cache: StudyCache, number: int, widths: Array) -> Array:
        """Return what the member remembered after its last move."""
        rule, last = self._strategy.rule, number - self._strategy.size
        if last >= 0 and widths.any() and (stored := record.load(cache.trials[last])):
            return stored.memory_for(rule, cache.names, widths)
        return np.full(widths.sum(), rule.initial_memory)

    def _first_value(self, trial: FrozenTrial, name: str, distribution: BaseDistribution) -> Any:
        space = encoding.to_space([distribution])
        rng = np.random.default_rng([self._seed, trial.number, zlib.crc32(name.encode())])
        value = space.round(space.to_values(self._strategy.start(trial.number, space, 1, rng)[0]))
        return encoding.to_param(distribution, value[0])

    def _labels(self, trial: FrozenTrial) -> dict[str, int]:
        generation, member = divmod(trial.number, self._strategy.size)
        return {"member": member, "generation": generation}

    def _forget(self) -> None:
        self._lock = threading.Lock()
        self._cache = self._offer = None

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k not in ("_lock", "_cache", "_offer")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._forget()


class _Offer(dict[str, BaseDistribution]):
    """A search space that remembers its names, since `PartialFixedSampler` deletes some."""

    def __init__(self, distributions: dict[str, BaseDistribution]) -> None:
        super().__init__(distributions)
        self.names = frozenset(distributions)


def _whole(name: str, value: Any, least: int) -> int:
    cure = f"Pass a whole number, {least} or more."
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name}={value!r} is not an integer. {cure}")
    if int(value) < least:
        raise ValueError(f"{name}={value!r} is too small. {cure}")
    return int(value)
